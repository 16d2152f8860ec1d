"""The cache sizes that thresholds follow: how they are read, and that PEs may differ in them."""

import os

import pytest

from scoll.platform import caches
from tests import jobs

K, M = 1 << 10, 1 << 20
FIELDS = ("type", "level", "size", "shared_cpu_map")


@pytest.mark.parametrize(
    ("listed", "sizes"),
    [
        (
            [
                "Data 1 48K 1,00000001",
                "Instruction 1 32K 1,00000001",
                "Unified 2 1024K 1,00000001",
                "Unified 3 32768K ff,000000ff",
            ],
            (48 * K, M, 4 * M),
        ),
        (["Data 1 128K 01", "Unified 2 12288K 0f"], (128 * K, 3 * M, 3 * M)),
        (["Data 1 64K 01", "Unified 2 1024K 01", "Unified 3 4096K ff"], (64 * K, M, M)),
        (["Data 1", "Unified 2"], caches.TYPICAL),
        ([], caches.TYPICAL),
    ],
    ids=["two threads a core", "no third level", "a small third level", "no sizes", "no list"],
)
def test_a_core_gets_its_share_of_each_cache(tmp_path, listed, sizes):
    for index, line in enumerate(listed):
        folder = tmp_path / f"cpu{min(os.sched_getaffinity(0))}/cache/index{index}"
        folder.mkdir(parents=True)
        for name, text in zip(FIELDS, line.split(), strict=False):
            (folder / name).write_text(text + "\n")
    assert caches.measure(str(tmp_path)) == sizes


# Each PE has other caches, and only the last two share a core.
UNLIKE = """
import os
import numpy as np
from mpi4py import MPI
from scoll.platform import caches

me, cores = MPI.COMM_WORLD.rank, sorted(os.sched_getaffinity(0))
os.sched_setaffinity(0, [cores[-1 if me else 0]])
caches.measure = lambda: tuple(size << 2 * me for size in (8192, 24576, 40960))
import pyshmem

pyshmem.init()
for count in (1, 700, 3000, 100_003):
    for zeros in (np.zeros, pyshmem.zeros):
        source, target, values = zeros(6 * count), zeros(6 * count), np.arange(6.0 * count)
        source[:] = values + me
        pyshmem.barrier_all()
        pyshmem.sum_reduce(target, source)
        assert (target == 3 * values + 3).all()
        pyshmem.broadcast(target, source, 2)
        assert (target == values + 2).all()
        pyshmem.alltoalls(target, source, 2, 2, count)
        block = values[::2].reshape(3, count)[me]
        assert (target[::2].reshape(3, count) == block + np.arange(3)[:, None]).all()
if me == 0:
    print("right")
"""


def test_pes_with_unlike_caches_and_shares_of_cores_take_the_same_steps():
    job = jobs.script(UNLIKE, 3, {"SCOLL_SM_RADIX": "2"})
    assert (job.returncode, job.stdout.strip()) == (0, "right"), job.stderr
