"""Counting the k-mers of a genome in a hash table that is spread over the PEs. Needs Numba.

Each k-mer has an owner. A PE gathers k-mers in a small bucket for each owner. When one is full, it
reserves room in the owner's inbox with an atomic and puts the bucket there, while the owner goes on
reading. In the end each PE counts its inbox, and then any PE can look any k-mer up.
"""

import numba
import numpy as np

import pyshmem

K, READ_LENGTH = 15, 60
READS, BASES = 40, 500  # of the genome, for each PE
BUCKET = 1000  # k-mers
EMPTY = -1


@numba.njit(cache=True)
def home(kmer, pes, slots):
    """Hash a k-mer to a PE, and to the first slot to try there."""
    mixed = kmer * 0x5851F42D4C957F2D
    return (mixed >> 48 & 0xFFFF) * pes >> 16, (mixed >> 18 & 0x3FFFFFFF) * slots >> 30


@numba.njit(cache=True)
def deliver(inbox, filled, kmers, pe):
    start = pyshmem.atomic_fetch_add(filled, len(kmers), pe)
    pyshmem.put(inbox[start:], kmers, pe)  # an inbox that is too short raises SizeError


@numba.njit(cache=True)
def insert(table, kmers):
    """Count k-mers in this PE's table, whose rows hold a k-mer and its count."""
    for kmer in kmers:
        _, at = home(kmer, 1, len(table))
        while table[at, 0] not in (EMPTY, kmer):
            at = at + 1 if at + 1 < len(table) else 0
        table[at, 0] = kmer
        table[at, 1] += 1


@numba.njit(cache=True)
def send_kmers(inbox, filled, reads):
    """Bring all k-mers to their owners. ``filled`` says how much of an inbox is taken."""
    pes = pyshmem.n_pes()
    buckets, lengths = np.empty((pes, BUCKET), np.int64), np.zeros(pes, np.int64)
    for read in reads:
        kmer = 0
        for position, base in enumerate(read):
            kmer = (kmer << 2 | base) & (4**K - 1)  # two bits for each base
            if position >= K - 1:
                pe, _ = home(kmer, pes, 1)
                buckets[pe, lengths[pe]] = kmer
                lengths[pe] += 1
                if lengths[pe] == BUCKET:
                    deliver(inbox, filled, buckets[pe], pe)
                    lengths[pe] = 0
    for pe in range(pes):
        deliver(inbox, filled, buckets[pe, : lengths[pe]], pe)
    pyshmem.barrier_all()


@numba.njit(cache=True)
def count_inbox(table, inbox, filled):
    table[:, 0], table[:, 1] = EMPTY, 0
    insert(table, inbox[: filled[0]])
    filled[0] = 0
    pyshmem.barrier_all()


@numba.njit(cache=True)
def count_of(table, kmer):
    """Look a k-mer up in its owner's table. The owner takes no part."""
    pe, at = home(kmer, pyshmem.n_pes(), len(table))
    while pyshmem.g(table[at, :1], pe) not in (EMPTY, kmer):
        at = at + 1 if at + 1 < len(table) else 0
    return pyshmem.g(table[at, 1:], pe)


def room_for(reads: np.ndarray) -> int:
    """Return the length of an inbox: twice a PE's share of the k-mers."""
    return 2 * len(reads) * (READ_LENGTH - K + 1) + BUCKET


def slots_for(genome_length: int, pes: int) -> int:
    """Return the rows of each PE's table, which is then about half full at most."""
    return 2 * genome_length // pes + 64


def reads_of(pe: int, count: int, genome_length: int) -> np.ndarray:
    genome = np.random.default_rng(0).integers(4, size=genome_length, dtype=np.int8)
    starts = np.random.default_rng(pe + 1).integers(genome_length - READ_LENGTH, size=count)
    return genome[starts[:, None] + np.arange(READ_LENGTH)]


def main() -> None:
    pyshmem.init()
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    reads = reads_of(me, READS, BASES * pes)
    table = pyshmem.empty((slots_for(BASES * pes, pes), 2), np.int64)
    inbox, filled = pyshmem.empty(room_for(reads), np.int64), pyshmem.zeros(1, np.int64)

    send_kmers(inbox, filled, reads)
    count_inbox(table, inbox, filled)

    found = pyshmem.allgather(table[table[:, 0] != EMPTY])
    reads = np.concatenate([reads_of(pe, READS, BASES * pes) for pe in range(pes)])
    kmers = np.lib.stride_tricks.sliding_window_view(reads, K, axis=1) @ 4 ** np.arange(K)[::-1]
    expected = np.column_stack(np.unique(kmers, return_counts=True))
    np.testing.assert_array_equal(found[found[:, 0].argsort()], expected)
    for kmer in [*kmers[me, :20], 0]:
        assert count_of(table, kmer) == np.count_nonzero(kmers == kmer)
    if me == 0:
        print(f"kmer_count: {kmers.size} {K}-mers, of which {len(found)} differ")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
