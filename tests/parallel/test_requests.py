"""Collectives that are started, and waited for later."""

import gc
import time
import weakref

import numpy as np
import pytest
from harness import (
    ME,
    NPES,
    PATIENCE,
    WORLD,
    case,
    eventually,
    in_threads,
    initialized,
    needs_peer,
    needs_threads,
    seeded,
)

import pyshmem
from pyshmem import TEAM_WORLD, errors, start

PES = range(NPES)


def data(pe, count):
    return (np.arange(count) * (pe + 1) + pe) % 251


def calls(count, team):
    """Yield each collective with its arguments, its target or None, and the right answer."""
    every, root = np.array([data(pe, count * NPES) for pe in PES]), NPES - 1
    own, uneven = every[ME], [every[pe, : count * pe] for pe in PES]
    blocks = every.reshape(NPES, NPES, count)[:, ME].ravel()
    for function, arguments, answer in [
        (pyshmem.broadcast, [own, root], every[root]),
        (pyshmem.sum_reduce, [own], every.sum(0)),
        (pyshmem.reduce, [own[::-1], "max"], every.max(0)[::-1]),
        (pyshmem.sum_inscan, [own], every[: ME + 1].sum(0)),
        (pyshmem.sum_exscan, [own], every[:ME].sum(0)),
        (pyshmem.collect, [uneven[ME]], np.concatenate(uneven)),
        (pyshmem.fcollect, [own], every.ravel()),
        (pyshmem.alltoall, [own], blocks),
        (pyshmem.alltoalls, [own.repeat(2), 1, 2], blocks),
    ]:
        target = np.full(len(answer), -1)
        yield function, [target, *arguments], {"team": team}, target, answer
    for function, arguments, answer in [
        (pyshmem.allreduce, [own], every.sum(0)),
        (pyshmem.allreduce, [ME + 0.5], NPES * NPES / 2),
        (pyshmem.allreduce, [0.5 if ME else 0], (NPES - 1) / 2),
        (pyshmem.allreduce, [2**62], NPES * 2**62),
        (pyshmem.bcast, [own.reshape(NPES, count), root], every[root].reshape(NPES, count)),
        (pyshmem.bcast, [f"from {ME}", root], f"from {root}"),
        (pyshmem.allgather, [uneven[ME]], np.concatenate(uneven)),
        (pyshmem.allgather, ["x" * (1 + ME)], ["x" * (1 + pe) for pe in PES]),
        (pyshmem.sync, [], None),
    ]:
        yield function, arguments, {"team": team}, None, answer
    yield pyshmem.barrier_all, [], {}, None, None


@pytest.mark.parametrize("count", [3, 20_000])
def test_many_under_way_mixed_with_blocking_calls_and_awaited_in_any_order(setup, count):
    """Each PE chooses what it starts. The team is new, so requests enable its modules."""
    rng = seeded(ME, count)
    with TEAM_WORLD.split_strided() as team:
        pending = []
        for function, arguments, options, target, answer in calls(count, team):
            if rng.random() < 0.8:
                finish = start(function, *arguments, **options).wait
            else:
                finish = [function(*arguments, **options)].pop
            pending.append((function.__name__, finish, target, answer))
        rng.shuffle(pending)
        for name, finish, target, answer in pending:
            with case(name):
                result = finish()
                assert np.array_equal(result if target is None else target, answer)


def test_the_result_is_that_of_the_blocking_call_and_can_be_had_twice():
    request = start(pyshmem.alltoallv, np.full(NPES, ME), [1] * NPES)
    eventually(request.test)
    rows, counts = request.wait(0)
    assert (rows.tolist(), counts.tolist()) == (list(PES), [1] * NPES)
    assert request.wait()[0] is rows and request.test()
    assert type(start(pyshmem.allreduce, np.float32(1)).wait()) is np.float32
    assert start(TEAM_WORLD.sync).wait() is None


def test_more_requests_than_the_call_log_remembers():
    requests = [start(pyshmem.bcast, ME + turn, 0) for turn in range(300)]
    assert [request.wait() for request in reversed(requests)] == list(range(299, -1, -1))


@needs_peer
def test_a_time_out_harms_nothing_even_in_a_teams_first_call(setup):
    with TEAM_WORLD.split_strided() as team:
        if ME == 0:
            request = start(team.sync)
            assert not request.test()
            with pytest.raises(TimeoutError, match=r"sync waited 0.01 s for PE \d"):
                request.wait(0.01)
        WORLD.Barrier()
        assert (request if ME == 0 else start(team.sync)).wait(PATIENCE) is None


@needs_peer
def test_teams_whose_first_calls_are_started_in_different_orders(setup):
    with TEAM_WORLD.split_strided() as one, TEAM_WORLD.split_strided() as other:
        order = [(one, 1), (other, 5)][:: 1 if ME % 2 else -1]
        requests = [(start(pyshmem.allreduce, x, team=team), x) for team, x in order]
        for request, x in requests:
            assert request.wait() == x * NPES


@needs_threads
@pytest.mark.parametrize("count", [1, 300_000])
def test_a_request_ends_while_its_caller_makes_no_call(count):
    target = np.zeros(count)
    time.sleep(0.002 * ME)
    request = start(pyshmem.sum_reduce, target, np.ones(count))
    eventually(lambda: (target == NPES).all())
    request.wait()


@needs_peer
@pytest.mark.usefixtures("stopped")
def test_without_the_progress_thread_any_wait_advances_a_request():
    with initialized(PYSHMEM_PROGRESS_THREAD="0"):
        flag = pyshmem.zeros(1, "i8")
        request = start(pyshmem.allgather, np.ones(100_000))
        if ME == 0:
            pyshmem.wait_until(flag, "eq", NPES - 1, timeout=PATIENCE)
        assert request.wait().sum() == 100_000 * NPES
        if ME:
            pyshmem.atomic_inc(flag, 0)


@needs_threads
def test_threads_wait_for_requests_of_one_team():
    requests = [start(pyshmem.allreduce, np.full(5000, turn)) for turn in range(6)]

    def check(turns):
        for turn in turns:
            assert (requests[turn].wait() == turn * NPES).all()

    in_threads(lambda: check([5, 0, 3]), lambda: check([1, 4, 2, 5]))


@needs_peer
@pytest.mark.usefixtures("stopped")
def test_a_dropped_request_keeps_its_arrays_and_finalize_completes_it():
    target = np.zeros(50_000)
    with initialized():
        team = TEAM_WORLD.split_strided()
        if ME:
            WORLD.Barrier()
        source = np.ones(50_000)
        alive = weakref.ref(source)
        start(pyshmem.sum_reduce, target, source, team=team)
        del source
        if ME == 0:
            gc.collect()
            assert alive() is not None
            WORLD.Barrier()
    assert (target == NPES).all() and alive() is None


@needs_peer
def test_a_call_from_inside_a_request_of_its_team_is_refused_and_changes_nothing():
    refusals = []

    def add(left, right):
        try:
            pyshmem.sync_all()
        except errors.StateError as error:
            refusals.append(error)
        return left + right

    assert start(pyshmem.allreduce, np.ones(3), add).wait().tolist() == [NPES] * 3
    assert pyshmem.allreduce(len(refusals)) > 0


def test_bad_arguments_raise_at_the_start_and_leave_no_trace():
    with pytest.raises(errors.SizeError):
        start(pyshmem.sum_reduce, np.zeros(1), np.zeros(2))
    with pytest.raises(TypeError):
        start(pyshmem.allreduce)
    for other in (pyshmem.zeros, lambda: pyshmem.allreduce(1), 3, [], np.zeros(2)):
        with pytest.raises(errors.ArgumentTypeError, match=r"start\(allreduce, x\)"):
            start(other)
    with pytest.raises(errors.InvalidHandleError):
        pyshmem.Request().wait()
    request = start(pyshmem.allreduce, 1)
    with pytest.raises(errors.ArgumentError):
        request.wait(-1)
    assert (pyshmem.allreduce(2), request.wait()) == (2 * NPES, NPES)


def test_an_error_that_all_members_have_comes_from_the_request_and_spares_the_rest():
    failing = start(pyshmem.collect, np.zeros(NPES - 1), np.ones(1))
    assert start(pyshmem.allreduce, 1).wait() == NPES
    for call in (failing.test, failing.wait):
        with pytest.raises(errors.SizeError, match="the target of PE 0"):
            call()


def test_finalize_raises_the_error_of_a_request_that_nobody_waited_for(stopped):
    pyshmem.init()
    start(pyshmem.collect, np.zeros(NPES - 1), np.ones(1))
    with pytest.raises(errors.SizeError, match="never waited for"):
        pyshmem.finalize()
