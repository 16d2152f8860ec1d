"""Breadth-first search on a random graph.

Vertex v lives on PE ``v % pes``, at index ``v // pes``. At each level a PE follows the edges of its
part of the frontier, and lowers the distances at their far ends with one ``atomic_min_at``.
"""

import numpy as np

import pyshmem

VERTICES, DEGREE = 2000, 3  # vertices on each PE, and edges that leave each vertex
UNREACHED = np.iinfo(np.int64).max


def search(edges: np.ndarray) -> np.ndarray:
    """Return the distances of this PE's vertices from vertex 0. `edges` has a row for each."""
    distance = pyshmem.full(len(edges), UNREACHED, np.int64)
    if pyshmem.my_pe() == 0:
        distance[0] = 0
    level = 0
    while pyshmem.allreduce(np.count_nonzero(distance == level)):
        index, owner = np.divmod(edges[distance == level].ravel(), pyshmem.n_pes())
        level += 1
        pyshmem.atomic_min_at(distance, index, level, owner)
        pyshmem.barrier_all()  # the next frontier is complete
    return distance


def search_alone(graph: np.ndarray) -> np.ndarray:
    distance = np.full(len(graph), UNREACHED)
    distance[0] = 0
    queue = [0]
    for vertex in queue:
        for neighbour in graph[vertex]:
            if distance[neighbour] == UNREACHED:
                distance[neighbour] = distance[vertex] + 1
                queue.append(neighbour)
    return distance


def main() -> None:
    pyshmem.init()
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    graph = np.random.default_rng(0).integers(VERTICES * pes, size=(VERTICES * pes, DEGREE))
    distance = search(graph[me::pes])

    np.testing.assert_array_equal(distance, search_alone(graph)[me::pes])
    reached = pyshmem.allgather(distance[distance != UNREACHED])
    if me == 0:
        print(f"breadth_first_search: {reached.size} vertices within {reached.max()} steps")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
