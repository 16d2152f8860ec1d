"""A three-dimensional Fourier transform of any size, with ``redistribute`` as the transpose.

The PEs form a table of rows and columns. Each holds a pencil: a block that is whole along one axis,
which it can transform by itself. Between two transforms, the PEs of a row or of a column trade
pieces, so that their pencils point along the next axis.
"""

import math
from collections.abc import Callable

import numpy as np

import pyshmem


def share(length: int, team: pyshmem.Team) -> np.ndarray:
    """Return this PE's indices along an axis that is spread over a team."""
    return np.array_split(np.arange(length), team.n_pes())[team.my_pe()]


def symmetric(shape: tuple[int, ...]) -> np.ndarray:
    """Allocate a pencil, whose shape may differ between the PEs."""
    return pyshmem.empty(math.prod(shape), complex, uneven=True).reshape(shape)


def transform(target: np.ndarray, source: np.ndarray, axis: int) -> None:
    np.fft.fft(source, axis=axis, out=target)


class Pencils:
    """This PE's pencils along the axes x, y and z, and the teams that trade them."""

    def __init__(
        self, shape: tuple[int, int, int], empty: Callable[..., np.ndarray] = symmetric
    ) -> None:
        pes = pyshmem.n_pes()
        columns = max(n for n in range(1, math.isqrt(pes) + 1) if pes % n == 0)
        self.row, self.column = row, column = pyshmem.TEAM_WORLD.split_2d(columns)
        nx, ny, nz = shape
        self.given = np.ix_(share(nx, column), share(ny, row), range(nz))
        self.taken = np.ix_(range(nx), share(ny, column), share(nz, row))
        self.z = empty(tuple(index.size for index in self.given))
        self.x = empty(tuple(index.size for index in self.taken))
        # With one column, a pencil along z is whole along y too.
        self.y = self.z if columns == 1 else empty((len(self.z), ny, self.x.shape[2]))

    def fft(self, block: np.ndarray) -> np.ndarray:
        """From the ``given`` part of a box, return the ``taken`` part of its spectrum."""
        transform(self.z, block, 2)
        if self.y is not self.z:
            pyshmem.redistribute(self.y, self.z, split=2, join=1, team=self.row)
        transform(self.y, self.y, 1)
        pyshmem.redistribute(self.x, self.y, split=1, join=0, team=self.column)
        transform(self.x, self.x, 0)
        return self.x


def main(shape: tuple[int, int, int] = (30, 37, 48)) -> None:
    pyshmem.init()
    box = np.random.default_rng(0).random(shape)
    pencils = Pencils(shape)
    spectrum = pencils.fft(box[pencils.given])

    np.testing.assert_allclose(spectrum, np.fft.fftn(box)[pencils.taken], atol=1e-8)
    if pyshmem.my_pe() == 0:
        print(f"fft: the spectrum of {box.size} points matches NumPy's")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
