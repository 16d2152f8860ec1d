"""``redistribute`` and ``Halo`` on a cube, beside mpi4py with subarray datatypes.

A size is the bytes of the whole cube: 16³ to 256³ of complex128 for ``redistribute``, and of
float64 for ``Halo``. The datatypes and persistent requests are made once, outside the clock.

``redistribute:S,J`` has ``split=S, join=J``. ``halo:A`` spreads the cube along axis A, and all its
axes are periodic. ``halo:A:faces`` has ghost cells on that axis only, so that every face goes to
another PE. ``:ordinary`` gives pyshmem ordinary arrays, as mpi4py always has.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np
from mpi4py import MPI
from mpi4py.util.dtlib import from_numpy_dtype

import pyshmem
from benchmarks.harness import ME, PES, WORLD, Action, Run, Side
from benchmarks.peers import allocator
from benchmarks.results import OURS, Row

EDGES = [16, 32, 64, 128, 256]


def edge_of(size: int, itemsize: int) -> int:
    """Return the edge of the cube that is nearest to a size, and that the PEs share equally."""
    return PES * max(1, round((size / itemsize) ** (1 / 3) / PES))


def _subarray(array: np.ndarray, box: Sequence[range], stack: ExitStack) -> MPI.Datatype:
    element = from_numpy_dtype(array.dtype)
    lengths, starts = [len(each) for each in box], [each.start for each in box]
    datatype = element.Create_subarray(array.shape, lengths, starts).Commit()
    element.Free()
    stack.callback(datatype.Free)
    return datatype


def mpi_redistribute(
    target: np.ndarray, source: np.ndarray, split: int, join: int, comm: MPI.Comm, stack: ExitStack
) -> Action:
    """Plan one ``Alltoallw``, as mpi4py-fft does."""

    def message(array: np.ndarray, axis: int) -> list[object]:
        types, box, start = [], list(map(range, array.shape)), 0
        for part in np.array_split(box[axis], comm.size):
            box[axis], start = range(start, start + len(part)), start + len(part)
            types.append(_subarray(array, box, stack))
        return [array, ([1] * comm.size, [0] * comm.size), types]

    return partial(comm.Alltoallw, message(source, split), message(target, join))


class MpiHalo:
    """A periodic exchange of faces by persistent requests.

    With ``assign``, NumPy copies the faces for which a PE is its own neighbour.
    """

    def __init__(
        self,
        array: np.ndarray,
        grid: Sequence[int],
        widths: Sequence[int],
        stack: ExitStack,
        assign: bool,
    ) -> None:
        comm = WORLD.Create_cart(grid, [True] * len(grid))
        stack.callback(comm.Free)
        inside = [range(w, n - w) for w, n in zip(widths, array.shape, strict=True)]
        receives, sends, self.copies = [], [], []
        for axis in np.flatnonzero(widths).tolist():
            last = array.shape[axis] - 1
            for tag, (step, edge, ghost) in enumerate([(-1, 1, last), (1, last - 1, 0)], 2 * axis):
                sent, filled = list(inside), list(inside)
                sent[axis], filled[axis] = range(edge, edge + 1), range(ghost, ghost + 1)
                sender, receiver = comm.Shift(axis, step)
                if assign and grid[axis] == 1:
                    views = (tuple(slice(r.start, r.stop) for r in box) for box in (filled, sent))
                    self.copies.append([array[view] for view in views])
                    continue
                incoming, outgoing = _subarray(array, filled, stack), _subarray(array, sent, stack)
                receives.append(comm.Recv_init([array, 1, incoming], sender, tag))
                sends.append(comm.Send_init([array, 1, outgoing], receiver, tag))
        self.requests = receives + sends
        for request in self.requests:
            stack.callback(request.Free)

    def exchange(self) -> None:
        MPI.Prequest.Startall(self.requests)
        for ghosts, edge in self.copies:
            ghosts[...] = edge
        MPI.Request.Waitall(self.requests)


def _zeros(op: str, stack: ExitStack) -> Callable[..., np.ndarray]:
    return np.zeros if op.endswith(":ordinary") else allocator(pyshmem, stack)


def _redistribute_sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    split, join = map(int, op.split(":")[1].split(","))
    edge = edge_of(size, 16)
    given, taken = (
        [edge // PES if at == axis else edge for at in range(3)] for axis in (join, split)
    )
    values = np.arange(np.prod(given)).reshape(given) * 1j + ME

    def side(zeros: Callable[..., np.ndarray], plan: Callable[..., Action]) -> Side:
        target, source = zeros(taken, complex), zeros(given, complex)
        call = plan(target, source, split, join)
        return Side(call, partial(np.copyto, source, values), target.view(int).max, lambda: target)

    return {
        OURS: side(_zeros(op, stack), partial(partial, pyshmem.redistribute)),
        "mpi4py": side(np.zeros, partial(mpi_redistribute, comm=WORLD, stack=stack)),
    }


def _halo_sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    axis, edge = int(op.split(":")[1]), edge_of(size, 8)
    grid = [PES if at == axis else 1 for at in range(3)]
    widths = [int(at == axis or ":faces" not in op) for at in range(3)]
    values = np.arange(edge**3 / PES).reshape([edge // pes for pes in grid]) + ME / PES
    shape = np.add(values.shape, 2 * np.array(widths)).tolist()
    inside = tuple(slice(w, n - w) for w, n in zip(widths, shape, strict=True))

    def side(zeros: Callable[..., np.ndarray], plan: Callable[..., object]) -> Side:
        array = zeros(shape)
        call = plan(array, grid, widths).exchange
        rewrite = partial(np.copyto, array[inside], values)
        return Side(call, rewrite, array.view(int).max, lambda: array)

    sides = {OURS: side(_zeros(op, stack), pyshmem.Halo)}
    sides["mpi4py"] = side(np.zeros, partial(MpiHalo, stack=stack, assign=False))
    if ":faces" not in op:
        sides["mpi4py and NumPy"] = side(np.zeros, partial(MpiHalo, stack=stack, assign=True))
    return sides


def grids(run: Run) -> Iterator[Row]:
    ops = [f"redistribute:{axes}" for axes in ("1,0", "2,1", "1,0:ordinary")]
    yield from run.timed(_redistribute_sides, ops, [16 * edge**3 for edge in EDGES])
    ops = [f"halo:{how}" for how in ("0", "2", "0:faces", "2:faces", "0:ordinary")]
    yield from run.timed(_halo_sides, ops, [8 * edge**3 for edge in EDGES])
