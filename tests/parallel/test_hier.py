"""The ways of the hier component that ordinary sizes do not take."""

import numpy as np
import pytest
from harness import BEST, HOSTS, ME, NPES, initialized

import pyshmem
from tests.hosts import sent_segments

pytestmark = pytest.mark.skipif(BEST != "hier", reason="needs hosts with several PEs")


def values(pe, count):
    return np.arange(count) * (pe + 1) % 1009


@pytest.mark.parametrize("count", [513, 1025, 9001])
@pytest.mark.parametrize("zeros", [np.zeros, pyshmem.zeros], ids=["ordinary", "symmetric"])
def test_long_arrays_go_in_chunks(stopped, zeros, count):
    with initialized(SCOLL_HIER_CHUNK_SIZE="4k", SCOLL_SM_DIRECT_SIZE="2k"):
        data, target = zeros(count, int), zeros(count, int)
        data[:] = values(ME, count)
        for root in range(NPES):
            pyshmem.broadcast(target, data, root)
            assert (target == values(root, count)).all()
            pyshmem.sync_all()
        pyshmem.sum_reduce(data, data)
        assert (data == sum(values(pe, count) for pe in range(NPES))).all()


@pytest.mark.parametrize("count", [3, (5 << 20) // 8 // NPES], ids=["sorted", "in layers"])
def test_a_collect_over_interleaved_nodes(count):
    from mpi4py import MPI

    turn = HOSTS[:ME].count(HOSTS[ME])
    comm = MPI.COMM_WORLD.Split(0, turn)
    members = comm.allgather(ME)
    with pyshmem.Team.from_comm(comm) as team:
        gathered = pyshmem.allgather(values(ME, count + ME), team=team)
    comm.Free()
    assert (gathered == np.concatenate([values(pe, count + pe) for pe in members])).all()


def test_a_small_alltoall_sends_one_message_to_each_other_node():
    source, target = values(ME, 3 * NPES), np.zeros(3 * NPES, int)
    pyshmem.alltoall(target, source)
    before = sent_segments()
    for _ in range(50):
        pyshmem.alltoall(target, source)
    # Of this host, whose PEs may be a call apart. One from each PE to each would be twice as many.
    assert sent_segments() - before <= 1.2 * 50 * (len(set(HOSTS)) - 1)
    assert (
        target == np.concatenate([values(pe, 3 * NPES)[3 * ME :][:3] for pe in range(NPES)])
    ).all()
