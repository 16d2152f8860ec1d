"""The geometry of a ``Halo``: who a PE's neighbours are, and which cells go to which of them.

A direction has -1, 0 or 1 for each axis. Towards it a PE sends its outermost interior cells, and
they land in the ghost cells that its neighbour has in the opposite direction.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyshmem import errors
from pyshmem.arguments import integers

Direction = tuple[int, ...]


class Region(NamedTuple):
    """A box of elements in memory."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def packed_at(self, address: int, itemsize: int) -> Region:
        """Describe a box of this shape whose elements lie end to end, in C order."""
        strides = [itemsize * math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        return Region(address, self.shape, tuple(strides))

    def run(self, itemsize: int) -> int:
        """Count the bytes that lie together."""
        for stride, length in sorted(zip(self.strides, self.shape, strict=True)):
            itemsize *= length if stride == itemsize else 1
        return itemsize


class Decomposition:
    """The checked arguments of a ``Halo`` that all its PEs share."""

    def __init__(
        self, ndim: int, members: int, grid: Any, width: Any, periodic: Any, corners: Any
    ) -> None:
        lengths = list(grid) if np.iterable(grid) else [grid]
        self.grid = tuple(integers.at_least(1, length, "each entry of grid") for length in lengths)
        if len(self.grid) != ndim or not ndim:
            raise errors.SizeError(
                f"grid is {self.grid}, but must have an entry for each of the array's {ndim} axes; "
                "give an axis that is not divided a 1, and one without ghost cells a width of 0"
            )
        if math.prod(self.grid) != members:
            raise errors.SizeError(
                f"a grid of {self.grid} has {math.prod(self.grid)} PEs, but the team has {members}"
            )
        self.width = tuple(integers.at_least(0, w, "width") for w in _by_axis(width, ndim, "width"))
        self.periodic = tuple(_flag(p, "periodic") for p in _by_axis(periodic, ndim, "periodic"))
        self.corners = _flag(corners, "corners")

    def check(self, shapes: Any) -> None:
        """Refuse the members' shapes, a row for each, unless every face fits its ghost cells."""
        for axis, width in enumerate(self.width):
            lengths = shapes[:, axis]
            exchanged = self.periodic[axis] or self.grid[axis] > 1
            least, pe = width * (2 + exchanged), int(lengths.argmin())
            if int(lengths[pe]) < least:
                raise errors.SizeError(
                    f"the array of PE {pe} has length {lengths[pe]} along axis {axis}, but a width "
                    f"of {width} needs {least}: the ghost cells of both sides"
                    + ", and as many between them as a neighbour takes"
                    * exchanged
                )
            pes = np.moveaxis(np.arange(len(shapes)).reshape(self.grid), axis, 0)
            slabs = pes.reshape(self.grid[axis], -1)
            for slab, other in np.argwhere(lengths[slabs] != lengths[slabs[:, :1]])[:1]:
                first, second = slabs[slab, 0], slabs[slab, other]
                raise errors.SizeError(
                    f"PEs {first} and {second} have the same place along axis {axis} of the grid, "
                    f"but their arrays have lengths {lengths[first]} and {lengths[second]} there"
                )

    def neighbours(self, member: int) -> dict[int, list[Direction]]:
        """Map each neighbour of a member to the directions in which it lies."""
        place = [member // math.prod(self.grid[at + 1 :]) % n for at, n in enumerate(self.grid)]
        steps = [
            [step for step in (-1, 1) if width and (periodic or 0 <= at + step < length)]
            for at, length, width, periodic in zip(
                place, self.grid, self.width, self.periodic, strict=True
            )
        ]
        found: dict[int, list[Direction]] = {}
        for direction in self._directions(steps):
            neighbour = 0
            for at, step, length in zip(place, direction, self.grid, strict=True):
                neighbour = neighbour * length + (at + step) % length
            found.setdefault(neighbour, []).append(direction)
        return found

    def _directions(self, steps: Sequence[list[int]]) -> Iterator[Direction]:
        if self.corners:
            yield from filter(any, itertools.product(*[[0, *each] for each in steps]))
            return
        for axis, each in enumerate(steps):
            for step in each:
                yield tuple(step * (at == axis) for at in range(len(steps)))

    def edge(self, array: Region, direction: Direction) -> Region:
        """Return the cells that go in a direction."""
        return self._face(array, direction, 1)

    def ghosts(self, array: Region, direction: Direction) -> Region:
        """Return the cells that are filled by what a neighbour sends in a direction."""
        return self._face(array, tuple(-step for step in direction), 0)

    def _face(self, array: Region, side: Direction, depth: int) -> Region:
        """Return the cells on one side that lie ``depth`` widths from the outside."""
        address, shape = array.address, []
        for step, width, length, stride in zip(side, self.width, *array[1:], strict=True):
            start = {-1: depth * width, 0: width, 1: length - (depth + 1) * width}[step]
            address += start * stride
            shape.append(width if step else length - 2 * width)
        return Region(address, tuple(shape), array.strides)


def _by_axis(given: Any, ndim: int, name: str) -> list[Any]:
    each = list(given) if np.iterable(given) and not isinstance(given, str) else [given] * ndim
    if len(each) != ndim:
        raise errors.SizeError(
            f"{name} has {len(each)} entries; give one value, or one for each of the {ndim} axes"
        )
    return each


def _flag(given: Any, name: str) -> bool:
    if not isinstance(given, (int, np.bool_, np.integer)) or given not in (0, 1):
        raise errors.ArgumentTypeError(f"{name} must be True or False, not {given!r}")
    return bool(given)
