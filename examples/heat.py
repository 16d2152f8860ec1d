"""Heat spreading through a periodic box: a three-dimensional stencil with a ``Halo``.

Each PE owns a block of the box, inside a layer of ghost cells. There is no barrier in the loop:
an exchange waits only for the PE's neighbours.
"""

import numpy as np

import pyshmem

SHAPE, STEPS = (24, 30, 34), 50
INSIDE = np.s_[1:-1, 1:-1, 1:-1]


def grid_of(pes: int) -> list[int]:
    """Arrange the PEs in three dimensions, as nearly a cube as their number allows."""
    grid = [1, 1, 1]
    for factor in range(2, pes + 1):
        while pes % factor == 0:
            grid[grid.index(min(grid))] *= factor
            pes //= factor
    return grid


def block_of(box: np.ndarray, grid: list[int], pe: int) -> np.ndarray:
    """Cut a PE's block out of the box. The blocks need not be equal."""
    for axis, place in enumerate(np.unravel_index(pe, grid)):
        box = np.array_split(box, grid[axis], axis)[place]
    return box


def relax(new: np.ndarray, old: np.ndarray) -> None:
    """Give each cell the mean of the six around it."""
    total = old[:-2, 1:-1, 1:-1] + old[2:, 1:-1, 1:-1]
    total += old[1:-1, :-2, 1:-1]
    total += old[1:-1, 2:, 1:-1]
    total += old[1:-1, 1:-1, :-2]
    total += old[1:-1, 1:-1, 2:]
    np.multiply(total, 1 / 6, out=new[INSIDE])


def diffuse(copies: list[np.ndarray], halos: list[pyshmem.Halo], steps: int) -> np.ndarray:
    """Advance the first of two copies of a block, which take turns. Return the latest."""
    for step in range(steps):
        halos[step % 2].exchange()
        relax(copies[1 - step % 2], copies[step % 2])
    return copies[steps % 2][INSIDE]


def main() -> None:
    pyshmem.init()
    me, grid = pyshmem.my_pe(), grid_of(pyshmem.n_pes())
    box = np.random.default_rng(0).uniform(0, 100, SHAPE)
    padded = np.pad(block_of(box, grid, me), 1)
    copies = [pyshmem.array(padded.ravel(), uneven=True).reshape(padded.shape) for _ in range(2)]
    block = diffuse(copies, [pyshmem.Halo(copy, grid) for copy in copies], STEPS)

    for _ in range(STEPS):  # the same on one processor
        box = sum(np.roll(box, shift, axis) for axis in range(3) for shift in (-1, 1)) / 6
    np.testing.assert_allclose(block, block_of(box, grid, me))
    hottest = pyshmem.allreduce(block.max(), "max")
    if me == 0:
        print(f"heat: after {STEPS} steps the hottest point is at {hottest:.1f} degrees")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
