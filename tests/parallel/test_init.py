"""Init and finalize in a running job: counting, communicators and settings."""

import os
import sys
from unittest import mock

import numpy as np
import pytest
from harness import ME, NEIGHBOURS, NPES, RIGHT, WORLD, initialized, needs_peer, seeded
from mpi4py import MPI

import pyshmem
from pyshmem import TEAM_SHARED, TEAM_WORLD, config, errors

pytestmark = pytest.mark.usefixtures("stopped")


def assert_runs_on(members):
    """Check that PE ``i`` is world rank ``members[i]`` in every kind of call."""
    me, n = members.index(ME), len(members)
    assert (pyshmem.my_pe(), pyshmem.n_pes()) == (me, n)
    name, count = pyshmem.full(1, ME), pyshmem.zeros(1, "i8")
    assert [pyshmem.g(name, pe) for pe in range(n)] == members
    pyshmem.atomic_add(count, ME, (me + 1) % n)
    pyshmem.barrier_all()
    assert count[0] == members[me - 1]
    assert pyshmem.allgather(name).tolist() == members
    assert pyshmem.allgather(name, TEAM_SHARED).tolist() == [r for r in members if r in NEIGHBOURS]
    with TEAM_WORLD.split_strided(n - 1, -1) as backwards:
        assert backwards.comm.allgather(ME) == members[::-1]
        assert pyshmem.bcast(ME, 0, backwards) == members[-1]


def test_init_is_counted_and_an_inner_finalize_is_a_barrier():
    pyshmem.init()
    a, team = pyshmem.zeros(1000, "i8"), TEAM_WORLD.split_strided()
    pyshmem.init()
    pyshmem.init_thread()
    for turn in (1, 2):
        pyshmem.sync_all()
        pyshmem.put_nbi(a, np.full(1000, turn), RIGHT)
        pyshmem.finalize()
        assert pyshmem.query_initialized()
        assert (a == turn).all()
    assert team.n_pes() == NPES
    pyshmem.finalize()


def test_the_last_finalize_ends_arrays_and_handles():
    with initialized():
        a, team, ctx = pyshmem.ones(4), TEAM_WORLD.split_strided(), pyshmem.Ctx.create()
        active = pyshmem.active_set(0, 0, NPES)
    with initialized():
        fresh = pyshmem.zeros(4)
        a[:] = 5
        for use, error in [
            (lambda: pyshmem.put(a, fresh, RIGHT), errors.NotSymmetricError),
            (lambda: pyshmem.free(a), errors.NotSymmetricError),
            (lambda: pyshmem.put(fresh, a, RIGHT, ctx=ctx), errors.InvalidHandleError),
            (team.sync, errors.InvalidHandleError),
            (active.sync, errors.InvalidHandleError),
        ]:
            with pytest.raises(error):
                use()
        team.destroy()
        ctx.destroy()
        pyshmem.active_set(0, 0, NPES).sync()
        assert not fresh.any()


@pytest.mark.parametrize("choice", ["", "mpi,self", "basic"])
def test_a_permuted_communicator(choice):
    members = seeded("permuted", choice).sample(range(NPES), NPES)
    comm = WORLD.Split(0, members.index(ME))
    with initialized(comm, SCOLL=choice):
        comm.Free()  # the library has its own
        assert_runs_on(members)


@needs_peer
def test_two_halves_of_the_world_at_once():
    comm = WORLD.Split(ME % 2, -ME)
    with initialized(comm):
        assert_runs_on(list(range(ME % 2, NPES, 2))[::-1])
    comm.Free()


def test_one_pe_alone():
    if ME == NPES - 1:
        with initialized(MPI.COMM_SELF):
            assert_runs_on([ME])


@needs_peer
def test_communicators_that_cannot_serve():
    half = WORLD.Split(ME % 2)
    between = half.Create_intercomm(0, WORLD, 1 - ME % 2)
    for comm in (between, MPI.COMM_NULL, 0):
        with pytest.raises((errors.ArgumentError, errors.ArgumentTypeError)):
            pyshmem.init(comm)
    with initialized(), pytest.raises(errors.ShmemError):
        pyshmem.init(half)
    between.Free()
    half.Free()


@pytest.mark.parametrize(
    "text, least",
    [("3.1M", 3250586), (".5m", 524288), ("20kk", 20480), (" 1000003 ", 1000003)],
)
def test_symmetric_size(text, least):
    with initialized(SHMEM_SYMMETRIC_SIZE=text):
        a = pyshmem.full(least, ME, "u1")
        assert a.ctypes.data % 64 == 0
        assert pyshmem.g(a[-1:], RIGHT) == RIGHT
        assert all(pyshmem.ptr(a, pe).ctypes.data % 64 == 0 for pe in NEIGHBOURS)
        with pytest.raises(errors.HeapError, match="SHMEM_SYMMETRIC_SIZE"):
            pyshmem.empty(least + (4 << 20), "u1")
        del a
        assert not pyshmem.zeros(least, "u1").any()


@pytest.mark.parametrize(
    "name, text",
    [
        ("SHMEM_SYMMETRIC_SIZE", "lots"),
        ("SHMEM_SYMMETRIC_SIZE", "-1M"),
        ("SHMEM_DEBUG", "perhaps"),
        ("PYSHMEM_MONITER", "traffic.json"),
        ("SCOLL", "sm,mpii"),
        ("SCOLL", "sm,^mpi"),
        ("SCOLL_MPI_PRIORITY", "high"),
        ("SCOLL_MPI_PRIORTY", "95"),
        ("SCOLL_BASIC_REDUCE_ALG", "fastest"),
    ],
)
def test_a_bad_setting_is_named(name, text):
    with mock.patch.dict(os.environ, {name: text}), pytest.raises(errors.ConfigError, match=name):
        pyshmem.init()


@needs_peer
@pytest.mark.parametrize(
    "name, text", [("SCOLL", "^sm"), ("SCOLL_MPI_PRIORITY", "95"), ("SCOLL_SM_RADIX", "2")]
)
def test_a_selection_parameter_that_differs_is_named_on_every_pe(name, text):
    odd = {name: text} if ME == NPES - 1 else {}
    with mock.patch.dict(os.environ, odd), pytest.raises(errors.ConfigError, match=name):
        pyshmem.init()


def test_one_value_spelt_in_two_ways_does_not_differ():
    spelling = {"SCOLL_MPI_PRIORITY": "95"} if ME else {"OMPI_MCA_scoll_mpi_priority": " +95"}
    with initialized(**spelling, SCOLL="MPI, self" if ME else "mpi,self"):
        assert pyshmem.allreduce(1) == NPES


@needs_peer
def test_a_version_that_differs_is_named_on_every_pe(monkeypatch):
    for name, module in list(sys.modules.items()):
        if ME == 1 and name.startswith("pyshmem") and hasattr(module, "__version__"):
            monkeypatch.setattr(module, "__version__", "0.0.1")
    with pytest.raises(errors.ConfigError, match=r"0\.0\.1"):
        pyshmem.init()


@pytest.mark.parametrize("switch", [None, "SHMEM_VERSION", "SHMEM_INFO", "SHMEM_DEBUG"])
def test_what_init_prints(capfd, switch):
    with initialized(**({switch: "1"} if switch else {})):
        serving = TEAM_WORLD.components()["reduce"]
    out, err = capfd.readouterr()
    if switch == "SHMEM_DEBUG":
        assert out == ""
        assert ME != 0 or ("heap" in err and serving in err)
    elif switch is None or ME != 0:
        assert out + err == ""
    elif switch == "SHMEM_VERSION":
        assert pyshmem.__version__ in out + err
    else:
        assert [param.name for param in config.parameters() if param.name not in out + err] == []
