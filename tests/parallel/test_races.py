"""Threads of one PE that race for the library's own tables. Without a GIL they truly overlap."""

import functools
import sys
import sysconfig

import numpy as np
import pytest
from harness import ME, NPES, RIGHT, in_threads, initialized, needs_threads, scaled

import pyshmem
from pyshmem import TEAM_WORLD

pytestmark = needs_threads
THREADS = 3


@pytest.fixture(autouse=True)
def _hasty_switches():
    """Where there is a GIL, have it change hands as often as it can."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert not sys._is_gil_enabled()


def each_thread(work):
    in_threads(*[functools.partial(work, thread) for thread in range(THREADS)])


def each_thread_on_a_team(work):
    teams = [TEAM_WORLD.split_strided() for _ in range(THREADS)]
    each_thread(lambda thread: work(thread, teams[thread]))
    for team in teams:
        team.destroy()


def test_scratch_memory_is_never_given_out_twice():
    scratch = pyshmem.job.JOB.teams.world.scratch
    taken = [[] for _ in range(THREADS)]

    def work(thread):
        for turn in range(600):
            taken[thread].append(scratch.reserve(64))
            if turn % 3:
                scratch.release(taken[thread].pop(turn % len(taken[thread])), 64)

    each_thread(work)
    offsets = [offset for own in taken for offset in own]
    assert len(set(offsets)) == len(offsets) == 200 * THREADS
    for offset in offsets:
        scratch.release(offset, 64)


def test_arrays_that_teams_allocate_at_once_are_zero_and_apart(stopped):
    def work(thread, team):
        for turn in range(scaled(20)):
            a = pyshmem.zeros(100 + 37 * turn + thread, "i8", team=team)
            assert not a.any()
            a[:] = thread + 1
            team.sync()
            assert (pyshmem.remote(a, RIGHT)[:] == thread + 1).all()
            team.sync()

    with initialized():
        each_thread_on_a_team(work)


def test_contexts_come_and_go_while_others_count():
    counter, turns = pyshmem.zeros(1, "i8"), scaled(100)

    def work(thread):
        for _ in range(turns):
            with pyshmem.Ctx.create() as ctx:
                pyshmem.atomic_inc(counter, RIGHT, ctx=ctx)
            pyshmem.atomic_add(counter, 2, RIGHT)
            pyshmem.quiet()

    each_thread(work)
    pyshmem.barrier_all()
    assert counter[0] == 3 * turns * THREADS


def test_threads_start_and_finish_collectives_with_dtypes_that_are_new_to_the_process():
    def work(thread, team):
        for turn in range(scaled(20)):
            record = np.array([(ME, turn)], [(f"pe{turn}", "i4"), ("turn", "f8")])
            rows = pyshmem.start(pyshmem.allgather, record, team=team)
            total = pyshmem.start(pyshmem.allreduce, thread + turn, team=team)
            assert total.wait() == NPES * (thread + turn)
            assert rows.wait().ravel().tolist() == [(pe, turn) for pe in range(NPES)]

    each_thread_on_a_team(work)


def test_one_lock_excludes_the_threads_of_all_pes():
    lock, counter, turns = pyshmem.new_lock(), pyshmem.zeros(1, "i8"), scaled(15)

    def work(thread):
        for _ in range(turns):
            pyshmem.set_lock(lock)
            pyshmem.p(counter, pyshmem.g(counter, 0) + 1, 0)
            pyshmem.clear_lock(lock)

    each_thread(work)
    pyshmem.barrier_all()
    assert pyshmem.g(counter, 0) == turns * THREADS * NPES
    pyshmem.del_lock(lock)
