"""Counting the k-mers of a genome in a hash table that is spread over the PEs. Needs Numba.

A PE claims a slot for a k-mer with compare-and-swap, wherever the slot is, and tries the next one
if another k-mer has it. The owners take no part. That suits a table which is read while it grows.
Where all the k-mers are known at once, it is quicker to ``exchange`` them and let the owners count.
"""

import numba
import numpy as np

import pyshmem

K, READS, READ_LENGTH, GENOME_LENGTH = 15, 40, 60, 1500  # the reads of each PE
EMPTY = -1


@numba.njit(cache=True)
def home(kmer, pes, slots):
    """Hash a k-mer to a PE, and to the first slot to try there."""
    mixed = kmer * 0x5851F42D4C957F2D
    return (mixed >> 48 & 0xFFFF) * pes >> 16, (mixed >> 18 & 0x3FFFFFFF) * slots >> 30


@numba.njit(cache=True)
def count_kmers(table, reads):
    """Fill a table whose rows hold a k-mer and its count."""
    pes = pyshmem.n_pes()
    table[:, 0], table[:, 1] = EMPTY, 0
    pyshmem.barrier_all()
    for read in reads:
        kmer = 0
        for position, base in enumerate(read):
            kmer = (kmer << 2 | base) & (4**K - 1)  # two bits for each base
            if position < K - 1:
                continue
            pe, at = home(kmer, pes, len(table))
            while pyshmem.atomic_compare_swap(table[at, :1], EMPTY, kmer, pe) not in (EMPTY, kmer):
                at = at + 1 if at + 1 < len(table) else 0
            pyshmem.atomic_inc(table[at, 1:], pe)
    pyshmem.barrier_all()


def slots_for(genome_length: int, pes: int) -> int:
    """Return the rows of each PE's table, which is then about half full at most."""
    return 2 * genome_length // pes + 64


def reads_of(pe: int, count: int = READS, genome_length: int = GENOME_LENGTH) -> np.ndarray:
    genome = np.random.default_rng(0).integers(4, size=genome_length, dtype=np.int8)
    starts = np.random.default_rng(pe + 1).integers(genome_length - READ_LENGTH, size=count)
    return genome[starts[:, None] + np.arange(READ_LENGTH)]


def main() -> None:
    pyshmem.init()
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    table = pyshmem.empty((slots_for(GENOME_LENGTH, pes), 2), np.int64)

    count_kmers(table, reads_of(me))

    found = pyshmem.allgather(table[table[:, 0] != EMPTY])
    reads = np.concatenate([reads_of(pe) for pe in range(pes)])
    kmers = np.lib.stride_tricks.sliding_window_view(reads, K, axis=1) @ 4 ** np.arange(K)[::-1]
    expected = np.column_stack(np.unique(kmers, return_counts=True))
    np.testing.assert_array_equal(found[found[:, 0].argsort()], expected)
    if me == 0:
        print(f"kmer_count: {kmers.size} {K}-mers, of which {len(found)} differ")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
