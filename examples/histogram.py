"""A histogram in a table that is spread over the PEs, and reading it back by index.

One call updates or reads any number of entries on any PEs, and their owners take no part.
"""

import numpy as np

import pyshmem

BINS, SAMPLES = 1000, 100_000  # on each PE


def random_bins(pe: int, pes: int) -> np.ndarray:
    return np.random.default_rng(pe).integers(BINS * pes, size=SAMPLES)


def main() -> None:
    pyshmem.init()
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    table = pyshmem.zeros(BINS, np.int64)
    bins = random_bins(me, pes)
    owner, index = np.divmod(bins, BINS)

    pyshmem.atomic_add_at(table, index, 1, owner)  # as in np.add.at, repeated indices all count
    pyshmem.barrier_all()  # everybody has counted
    counts = pyshmem.get_at(table, index, owner)  # how full the bin of each of my samples is

    everything = np.concatenate([random_bins(pe, pes) for pe in range(pes)])
    expected = np.bincount(everything, minlength=BINS * pes)
    np.testing.assert_array_equal(table, expected[BINS * me : BINS * (me + 1)])
    np.testing.assert_array_equal(counts, expected[bins])
    if me == 0:
        last = pyshmem.remote(table, pes - 1)[-3:]  # slices of another PE's array read as in NumPy
        print(f"histogram: {everything.size} samples; the last three bins hold {last}")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
