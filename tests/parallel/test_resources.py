"""What calls take: memory inside a PE, and bytes on the link between hosts."""

import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from harness import HOSTS, ME, NEIGHBOURS, NPES, WORLD, across_hosts, case, one_node_only

import pyshmem
from tests.hosts import sent_bytes

MEGABYTE = 1 << 20


def kernel_figure(name):
    return 1024 * int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


@one_node_only
@pytest.mark.skipif(NPES not in (2, 3), reason="the arrays are large")
def test_a_collectives_extra_memory_does_not_grow_with_the_message(setup):
    """Each call gets ordinary arrays, so that no peer's array becomes resident here."""
    if setup.name not in ("sm", "basic"):
        pytest.skip("MPI's own memory is not ours to bound")
    source, target = np.ones((2, 24 * MEGABYTE // 8))
    block = len(source) // NPES
    calls = {
        "broadcast": lambda n: pyshmem.broadcast(target, source, 0, n * NPES),
        "reduce": lambda n: pyshmem.sum_reduce(target, source, n * NPES),
        "inscan": lambda n: pyshmem.sum_inscan(target, source, n * NPES),
        "exscan": lambda n: pyshmem.sum_exscan(target, source, n * NPES),
        "collect": lambda n: pyshmem.collect(target, source, n),
        "fcollect": lambda n: pyshmem.fcollect(target, source, n),
        "alltoall": lambda n: pyshmem.alltoall(target, source, n),
    }
    for name, call in calls.items():
        call(block // 4)
        Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
        before = kernel_figure("VmHWM")
        tracemalloc.start()
        call(block)
        allocated = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        with case(name):
            assert max(allocated, kernel_figure("VmHWM") - before) < 4 * MEGABYTE


def bytes_on_the_link(action):
    """Return what all hosts sent while every PE ran ``action``."""
    WORLD.Barrier()
    before = sent_bytes()
    WORLD.Barrier()
    action()
    pyshmem.barrier_all()
    return WORLD.allreduce(sent_bytes() - before if NEIGHBOURS[0] == ME else 0)


@across_hosts
def test_bytes_cross_the_link_only_between_hosts():
    a, local = pyshmem.zeros((NPES, MEGABYTE), "u1"), np.ones(MEGABYTE, "u1")
    far, near = next(pe for pe in range(NPES) if pe not in NEIGHBOURS), NEIGHBOURS[-1]
    for action, megabytes in [
        (lambda: pyshmem.put(a[ME], local, far), NPES),
        (lambda: pyshmem.get(local, a[ME], far), NPES),
        (lambda: pyshmem.get(local, a[ME], near), 0),
        (lambda: pyshmem.put(a[ME], local, near), 0),
        (lambda: pyshmem.broadcast(a[0], local, 0), len(set(HOSTS)) - 1),
    ]:
        assert megabytes <= bytes_on_the_link(action) / MEGABYTE < megabytes + 0.5
