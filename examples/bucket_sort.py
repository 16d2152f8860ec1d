"""Sorting keys that are spread over the PEs.

Each PE is the bucket for one range of keys. ``alltoallv`` sends every key to its bucket, and
returns what arrived in an array of the right length.
"""

import functools

import numpy as np

import pyshmem

KEY_LIMIT = 1 << 30


def random_keys(count: int, pe: int) -> np.ndarray:
    return np.random.default_rng(pe).integers(KEY_LIMIT, size=count, dtype=np.int32)


@functools.cache
def edges(pes: int) -> np.ndarray:
    """Return the keys at which the buckets start and end."""
    return np.linspace(0, KEY_LIMIT, pes + 1, dtype=np.int32)


def split(keys: np.ndarray, pes: int) -> tuple[np.ndarray, np.ndarray]:
    """Put the keys in the order of their buckets, and count those of each bucket."""
    keys = np.sort(keys)
    places = keys.searchsorted(edges(pes))
    return keys, places[1:] - places[:-1]


def sort(keys: np.ndarray) -> np.ndarray:
    """Return this PE's stretch of all the keys in order."""
    keys, counts = split(keys, pyshmem.n_pes())
    bucket, _ = pyshmem.alltoallv(keys, counts)
    bucket.sort()
    return bucket


def main(count: int = 100_000) -> None:
    pyshmem.init()
    me, pes = pyshmem.my_pe(), pyshmem.n_pes()
    bucket = sort(random_keys(count, me))

    everything = np.concatenate([random_keys(count, pe) for pe in range(pes)])
    np.testing.assert_array_equal(pyshmem.allgather(bucket), np.sort(everything))
    fullest = pyshmem.allreduce(bucket.size, "max")
    if me == 0:
        print(f"bucket_sort: {everything.size} keys in order, at most {fullest} on a PE")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
