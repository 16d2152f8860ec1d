"""Counting the triangles of a graph whose vertices are dealt out to the PEs. Needs Numba.

Each vertex lists its neighbours of lower number, in order. For each edge, a PE gets the list of the
far end from its owner, and counts the neighbours that both ends have.
"""

import numba
import numpy as np

import pyshmem

VERTICES, DENSITY = 200, 0.1


@numba.njit(cache=True)
def count_triangles(starts, neighbours, rows):
    pes, triangles = pyshmem.n_pes(), 0
    bounds, theirs = np.empty(2, np.int64), np.empty(VERTICES, np.int64)
    for row in range(rows):
        mine = neighbours[starts[row] : starts[row + 1]]
        for vertex in mine:
            far_row, pe = divmod(vertex, pes)
            pyshmem.get(bounds, starts[far_row : far_row + 2], pe)
            pyshmem.get(theirs, neighbours[bounds[0] : bounds[1]], pe)
            i = j = 0
            while i < len(mine) and j < bounds[1] - bounds[0]:
                triangles += mine[i] == theirs[j]
                i, j = i + (mine[i] <= theirs[j]), j + (mine[i] >= theirs[j])
    return pyshmem.allreduce(triangles)


def symmetric_copy(array: np.ndarray) -> np.ndarray:
    """Copy an array whose length differs between the PEs into one as long as the longest."""
    copy = pyshmem.zeros(pyshmem.allreduce(len(array), "max"), array.dtype)
    copy[: len(array)] = array
    return copy


def main() -> None:
    pyshmem.init()
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    lower = np.tril(np.random.default_rng(0).random((VERTICES, VERTICES)) < DENSITY, -1)
    own = lower[me::pes]
    starts = symmetric_copy(np.concatenate([[0], own.sum(axis=1).cumsum()]))
    neighbours = symmetric_copy(own.nonzero()[1])
    pyshmem.barrier_all()

    triangles = count_triangles(starts, neighbours, len(own))

    adjacency = (lower | lower.T).astype(float)
    assert triangles == np.trace(adjacency @ adjacency @ adjacency) / 6
    if me == 0:
        print(f"triangle_count: {triangles} triangles among {lower.sum()} edges")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
