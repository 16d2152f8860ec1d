"""Counting the k-mers of a genome in a hash table that is spread over the PEs. Needs Numba.

A PE claims a slot for a k-mer with compare-and-swap, wherever the slot is, and tries the next one
if another k-mer has it. The owners take no part.
"""

import numba
import numpy as np

import pyshmem

K, READS, READ_LENGTH, GENOME_LENGTH = 15, 40, 60, 1500  # the reads of each PE
EMPTY = -1


@numba.njit(cache=True)
def count_kmers(keys, counts, reads):
    slots = len(keys) * pyshmem.n_pes()
    for read in reads:
        kmer = 0
        for position, base in enumerate(read):
            kmer = (kmer << 2 | base) & (4**K - 1)  # two bits for each base
            if position < K - 1:
                continue
            slot = (kmer * 2654435761 >> 16) % slots
            while True:
                pe, at = divmod(slot, len(keys))
                found = pyshmem.atomic_compare_swap(keys[at : at + 1], EMPTY, kmer, pe)
                if found in (EMPTY, kmer):
                    break
                slot = (slot + 1) % slots
            pyshmem.atomic_inc(counts[at : at + 1], pe)
    pyshmem.barrier_all()


def reads_of(pe: int) -> np.ndarray:
    genome = np.random.default_rng(0).integers(4, size=GENOME_LENGTH)
    starts = np.random.default_rng(pe + 1).integers(GENOME_LENGTH - READ_LENGTH, size=READS)
    return genome[starts[:, None] + np.arange(READ_LENGTH)]


def main() -> None:
    pyshmem.init()
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    keys = pyshmem.full(2 * GENOME_LENGTH // pes + 1, EMPTY, np.int64)  # never over half full
    counts = pyshmem.zeros_like(keys)

    count_kmers(keys, counts, reads_of(me))

    found = pyshmem.allgather(np.column_stack([keys, counts])[keys != EMPTY])
    reads = np.concatenate([reads_of(pe) for pe in range(pes)])
    kmers = np.lib.stride_tricks.sliding_window_view(reads, K, axis=1) @ 4 ** np.arange(K)[::-1]
    expected = np.column_stack(np.unique(kmers, return_counts=True))
    np.testing.assert_array_equal(found[found[:, 0].argsort()], expected)
    if me == 0:
        print(f"kmer_count: {kmers.size} {K}-mers, of which {len(found)} differ")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
