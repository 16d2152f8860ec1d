"""What every component promises beyond one right answer, and cases that other libraries missed."""

import time

import numpy as np
import pytest
from harness import ME, NPES, RIGHT, case, my_shapes, needs_peer, seeded, seeded_numpy
from samples import assert_equal, fold

import pyshmem

EVERYONE = np.arange(NPES)


def test_the_chosen_component_serves(setup):
    serving = pyshmem.TEAM_WORLD.components()
    operations = "sync broadcast reduce scan collect fcollect alltoall alltoalls alltoallv"
    operations += " reduce_scatter reduce_to gather scatter"
    assert set(serving) == set(operations.split())
    assert serving["reduce"] == setup.component
    if setup.component != "hier":
        assert set(serving.values()) == {setup.component}


def test_sync_waits_for_the_last_member(setup):
    entered = pyshmem.zeros(1, "i8")
    calls = [pyshmem.barrier_all, pyshmem.sync_all, pyshmem.sync, pyshmem.TEAM_WORLD.sync]
    for turn in range(1, setup.scaled(24) + 1):
        if turn % NPES == ME:
            time.sleep(0.001)
        pyshmem.atomic_fetch_inc(entered, 0)
        calls[turn % len(calls)]()
        assert pyshmem.atomic_fetch(entered, 0) >= turn * NPES


def test_sync_of_a_team_waits_for_its_last_member(setup):
    stage = pyshmem.zeros(1, "i8")
    shapes = list(my_shapes())
    for team, members, rank in shapes:
        stage[0] = 0
        pyshmem.sync(team)
        if rank == len(members) // 2:
            time.sleep(0.001)
        stage[0] = 1
        pyshmem.sync(team)
        with case(members):
            assert pyshmem.g(stage, members[len(members) // 2]) == 1
        pyshmem.sync(team)


def test_back_to_back_calls_with_reused_buffers(setup):
    rng = seeded("back to back", setup.name)
    sources, targets = pyshmem.empty((2, 600 * NPES), "i8")
    for turn in range(setup.scaled(600)):
        if turn % 8 == 0:  # runs of one call let a root or a first PE get far ahead
            name = rng.choice(["broadcast", "sum_reduce", "fcollect", "alltoall", "sum_inscan"])
            count, root = rng.choice([1, 1, 5, 40, 600]), rng.randrange(NPES)
        source = sources[: count * (NPES if name == "alltoall" else 1)]
        target = targets[: count * (NPES if name in ("alltoall", "fcollect") else 1)]
        source[:] = turn + ME
        getattr(pyshmem, name)(target, source, *([root] if name == "broadcast" else []))
        source[:] = -2
        got = target.copy()
        target[:] = -1
        expected = {
            "broadcast": turn + root,
            "sum_reduce": (turn + EVERYONE).sum(),
            "sum_inscan": (turn + EVERYONE[: ME + 1]).sum(),
        }.get(name, np.repeat(turn + EVERYONE, count))
        assert (got == expected).all(), (turn, name, count)


@pytest.mark.parametrize("count", [1, 300])
def test_a_root_that_runs_far_ahead_overwrites_nothing(setup, count):
    rounds = setup.scaled(200)
    got, source = np.full((rounds, count), -1), np.empty(count, int)
    if ME == NPES - 1:
        time.sleep(0.005)
    for turn in range(rounds):
        source[:] = turn
        pyshmem.broadcast(got[turn], source, 0)
    assert (np.arange(rounds) == got.T).all()


def test_skewed_reductions_need_no_barrier(setup):
    source, target = pyshmem.array(np.arange(10000) + ME), pyshmem.empty(10000, int)
    rng = seeded("skew", ME)
    for _ in range(setup.scaled(12)):
        target[:] = -1
        time.sleep(rng.random() / 1000)
        assert (target == -1).all()
        pyshmem.sum_reduce(target, source)
        assert_equal(target, NPES * np.arange(10000) + EVERYONE.sum())


@needs_peer
@pytest.mark.parametrize("op", ["sum", "prod", "max", "min"])
def test_float16_rounds_as_in_numpy_for_every_value(op):
    every = np.arange(2**16 + 3).astype("u2").view("f2")
    operands = [every, seeded_numpy("halves", op).permutation(every)]
    with pyshmem.TEAM_WORLD.split_strided(0, 1, 2) as pair:
        if pair:
            assert_equal(pyshmem.allreduce(operands[ME], op, pair), fold(op, operands))


def test_every_pe_and_every_rerun_gets_the_same_bits(setup):
    rng = seeded_numpy("bits")
    cases = [(d, n) for d in ("f2", "f4", "f8", "c16") for n in (3, 500, 40001)]
    for dtype, count in seeded("bits", setup.name).sample(cases, min(12, setup.scaled(12))):
        # Rounding makes these sums depend on their order, and the sign of max(0, -0) does too.
        operands = rng.normal(size=(NPES, count)).astype(dtype)
        zeros = np.where(operands.real < 0, -0.0, 0.0).astype(dtype)
        results = np.empty((3, count), dtype)
        with case(dtype, count):
            pyshmem.sum_reduce(results[0], operands[ME])
            time.sleep(0.0005 * (ME == 0))
            pyshmem.sum_reduce(results[1], operands[ME])
            pyshmem.max_reduce(results[2], zeros[ME])
            assert results[0].tobytes() == results[1].tobytes()
            tolerance = 8 * NPES * np.finfo(dtype).eps
            np.testing.assert_allclose(results[0], operands.sum(0, "c16"), 0, tolerance)
            first = np.empty_like(results)
            pyshmem.broadcast(first, results, 0)
            assert results.tobytes() == first.tobytes()


def test_small_integers_wrap_and_large_unsigned_ones_compare(setup):
    for dtype, value in [("i1", 100), ("u1", 200), ("i2", 30000), ("u2", 60000)]:
        target = np.empty(5000, dtype)
        pyshmem.sum_reduce(target, np.full(5000, value, dtype))
        assert (target == np.array(value * NPES).astype(dtype)).all(), dtype
    operands = np.array([2**63 + 5, *range(1, NPES)], "u8")
    target = np.empty(100, "u8")
    pyshmem.max_reduce(target, np.full(100, operands[ME]))
    assert (target == 2**63 + 5).all()
    pyshmem.min_reduce(target, np.full(100, operands[ME]))
    assert (target == operands.min()).all()


def test_nan_propagates_from_any_pe(setup):
    source = np.where(EVERYONE == ME, np.nan, 1.0)
    for op in ("max", "min"):
        target = np.zeros(NPES)
        pyshmem.reduce(target, source, op)
        assert np.isnan(target).all(), op


def test_known_answers(setup):
    target = pyshmem.full(NPES * NPES, -1)
    pyshmem.collect(target, np.full(ME, ME))
    gathered = [pe for pe in range(NPES) for _ in range(pe)]
    assert target.tolist() == gathered + [-1] * (NPES * NPES - len(gathered))

    pyshmem.alltoall(target[:NPES], 10 * ME + EVERYONE)
    assert target[:NPES].tolist() == [10 * pe + ME for pe in range(NPES)]

    pyshmem.sum_exscan(target[:1], np.array([ME + 1]))
    assert target[0] == ME * (ME + 1) // 2

    half = np.array(-1, "f2")
    pyshmem.sum_reduce(half, np.array(0.5 * (ME + 1), "f2"))
    assert half == NPES * (NPES + 1) / 4


def test_a_broadcast_source_that_is_also_the_target(setup):
    both = pyshmem.full(1 << 20, ME, "u1")
    pyshmem.broadcast(both, both, NPES - 1)
    assert (both == NPES - 1).all()


def test_barrier_all_completes_puts(setup):
    inbox = pyshmem.zeros((2, 5000), "i8")
    for turn in range(1, setup.scaled(10) + 1):
        pyshmem.put_nbi(inbox[turn % 2], np.full(5000, turn), RIGHT)
        pyshmem.barrier_all()
        assert (inbox[turn % 2] == turn).all()
