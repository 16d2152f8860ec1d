"""Thread levels, and threads that use the library at the same time."""

import functools
import time

import numpy as np
import pytest
from harness import LEFT, ME, NPES, PATIENCE, RIGHT, in_threads, needs_threads, scaled
from mpi4py import MPI

import pyshmem
from pyshmem import TEAM_WORLD, THREAD


def test_levels(stopped):
    assert THREAD.SINGLE < THREAD.FUNNELED < THREAD.SERIALIZED < THREAD.MULTIPLE
    most = THREAD.MULTIPLE if MPI.Query_thread() == MPI.THREAD_MULTIPLE else THREAD.SERIALIZED
    for requested in (THREAD.SINGLE, THREAD.MULTIPLE):
        provided = pyshmem.init_thread(requested)
        assert isinstance(provided, THREAD)
        assert min(requested, most) <= provided <= most
        assert pyshmem.query_thread() == provided
        pyshmem.finalize()


def test_a_thread_other_than_the_main_one_may_call():
    def work():
        a = pyshmem.full(3, ME)
        assert pyshmem.g(a[:1], RIGHT) == RIGHT
        assert pyshmem.allreduce(1) == NPES

    in_threads(work)


@needs_threads
def test_two_threads_run_collectives_on_different_teams(setup):
    def work(team, key):
        rank = team.my_pe()
        time.sleep(0.002 * ((ME + key) % 2))  # the PEs start the two in different orders
        for turn in range(max(3, setup.scaled(45))):
            count = [1, 500, 20_000][turn % 3]
            source, total = np.full(count, key * turn + rank), np.empty(count, int)
            pyshmem.sum_reduce(total, source, team=team)
            assert (total == NPES * key * turn + sum(range(NPES))).all()
            assert pyshmem.bcast(key + rank, turn % NPES, team) == key + turn % NPES

    with TEAM_WORLD.split_strided(NPES - 1, -1) as backwards:
        in_threads(lambda: work(TEAM_WORLD, 1), lambda: work(backwards, 1000))


@needs_threads
def test_two_threads_make_and_destroy_teams_of_different_parents():
    def work(parent, key):
        for _ in range(scaled(12)):
            with parent.split_strided() as team:
                assert pyshmem.allreduce(key, team=team) == key * NPES
                assert team.comm.size == NPES

    with TEAM_WORLD.split_strided() as one, TEAM_WORLD.split_strided() as other:
        in_threads(lambda: work(one, 1), lambda: work(other, 7))


@needs_threads
@pytest.mark.parametrize("blocked", ["wait", "barrier"])
def test_a_blocked_thread_lets_another_run(blocked):
    flag = pyshmem.zeros(1, "i8")

    def wait():
        pyshmem.wait_until(flag, "eq", LEFT + 1, timeout=PATIENCE)

    def block():
        if blocked == "wait" or ME == 0:
            wait()
        pyshmem.barrier_all()

    def release():
        time.sleep(0.01)
        pyshmem.atomic_set(flag, ME + 1, RIGHT)

    in_threads(block, release)
    wait()


@needs_threads
@pytest.mark.parametrize("private", [True, False])
def test_threads_put_and_complete_at_the_same_time(private):
    rows = pyshmem.zeros((3, 5000), "i8")

    def work(row):
        got = np.empty_like(row)
        with pyshmem.Ctx.create(pyshmem.CTX_PRIVATE) if private else pyshmem.CTX_DEFAULT as ctx:
            for turn in range(scaled(60)):
                pyshmem.put_nbi(row, np.full(5000, turn), RIGHT, ctx=ctx)
                ctx.quiet()
                pyshmem.get_nbi(got, row, RIGHT, ctx=ctx)
                ctx.quiet()
                assert (got == turn).all()

    in_threads(*[functools.partial(work, row) for row in rows])
    pyshmem.barrier_all()
