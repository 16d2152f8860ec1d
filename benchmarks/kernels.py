"""Element loops for Numba. loops.c has the same ones for C OpenSHMEM.

``histogram``, ``gather`` and ``permutation`` are the histogram, index-gather and random-permutation
kernels of the Bale suite, in their plain form with one operation for each element.
"""

import numba
import numpy as np

import pyshmem
from examples.kmer_count import EMPTY, K, home, insert

jit = numba.njit(cache=True)


@jit
def histogram(table, index, owner, result):
    for i, j in enumerate(index):
        pyshmem.atomic_add(table[j : j + 1], 1, owner[i])
    pyshmem.barrier_all()


@jit
def gather(table, index, owner, result):
    for i, j in enumerate(index):
        result[i] = pyshmem.g(table[j : j + 1], owner[i])
    pyshmem.barrier_all()


@jit
def gather_nbi(table, index, owner, result):
    for i, j in enumerate(index):
        pyshmem.get_nbi(result[i : i + 1], table[j : j + 1], owner[i])
    pyshmem.barrier_all()


@jit
def put(table, index, owner, result):
    for i, j in enumerate(index):
        pyshmem.p(table[j : j + 1], j + 1, owner[i])
    pyshmem.barrier_all()


@jit
def compare_swap(table, index, owner, result):
    for i, j in enumerate(index):
        result[i] = pyshmem.atomic_compare_swap(table[j : j + 1], j, j, owner[i])
    pyshmem.barrier_all()


@jit
def permutation(board, order, counts):
    """Spread a random order of all PEs' numbers over ``order``; ``board`` is twice as long.

    Each number is thrown at random places of the board until it hits an empty one. The gaps are
    then closed.
    """
    me, pes, own = pyshmem.my_pe(), pyshmem.n_pes(), len(order)
    board[:] = -1
    pyshmem.barrier_all()
    random = np.uint64(me + 1)
    for number in range(me * own, (me + 1) * own):
        while True:
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            j = np.int64(random >> np.uint64(33)) * len(board) >> 31
            pe = np.int64(random >> np.uint64(17) & np.uint64(0xFFFF)) * pes >> 16
            if pyshmem.atomic_compare_swap(board[j : j + 1], -1, number, pe) == -1:
                break
    pyshmem.barrier_all()
    hits = 0
    for number in board:
        hits += number >= 0
    for pe in range(pes):
        pyshmem.p(counts[me : me + 1], hits, pe)
    pyshmem.barrier_all()
    pe, j = divmod(counts[:me].sum(), own)
    for number in board:
        if number >= 0:
            pyshmem.p(order[j : j + 1], number, pe)
            pe, j = (pe + 1, 0) if j + 1 == own else (pe, j + 1)
    pyshmem.barrier_all()


@jit
def into_buckets(index, owner, pes):
    """Sort the indices by their owners, for a peer that exchanges them in one collective."""
    counts = np.zeros(pes, np.int64)
    for pe in owner:
        counts[pe] += 1
    ends, buckets = np.cumsum(counts) - counts, np.empty_like(index)
    for i, pe in enumerate(owner):
        buckets[ends[pe]] = index[i]
        ends[pe] += 1
    return buckets, counts


@jit
def count(table, index):
    for j in index:
        table[j] += 1


@jit
def kmers_into_buckets(buckets, counts, reads):
    """Write the k-mers of the reads to a row for each owner, for a peer of the k-mer example."""
    counts[:] = 0
    for read in reads:
        kmer = 0
        for position, base in enumerate(read):
            kmer = (kmer << 2 | base) & (4**K - 1)
            if position >= K - 1:
                pe, _ = home(kmer, len(counts), 1)
                buckets[pe, counts[pe]] = kmer
                counts[pe] += 1


@jit
def count_own_kmers(table, buckets, counts):
    table[:, 0], table[:, 1] = EMPTY, 0
    for pe, count in enumerate(counts):
        insert(table, buckets[pe, :count])
