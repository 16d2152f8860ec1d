"""Collectives that take a value and return the result."""

import numpy as np
import pytest
from harness import LIBRARY, ME, NPES, case, seeded
from samples import DTYPES, REDUCTIONS, assert_equal, fold, values

import pyshmem

SHAPES = [(0,), (1,), (5,), (3, 4), (2, 0), (2, 3, 2), (3001,)]


def draws(setup, name, count):
    """Yield a generator that the members share, a team, its size and this PE's rank."""
    for turn in range(setup.scaled(count)):
        rng = seeded(name, setup.name, turn)
        team, members, _ = rng.choice(list(LIBRARY.shapes.values()))
        if ME in members:
            yield rng, team, len(members), members.index(ME)


def operand(dtype, shape, key, op=None):
    """Return an array whose memory order depends on ``key``."""
    a = values(dtype, int(np.prod(shape)), key, op).reshape(shape)
    return [a.copy(), a.copy("F"), a[::-1].copy()[::-1]][key % 3]


def assert_result(got, expected, x):
    assert (type(got), got.shape, got.dtype) == (np.ndarray, expected.shape, expected.dtype)
    for field in got.dtype.names or [...]:
        assert_equal(got[field], expected[field])
    assert got.flags.writeable
    assert not np.shares_memory(got, x)


def test_allreduce(setup):
    for rng, team, n, rank in draws(setup, "allreduce", 60):
        (op, dtype), shape = rng.choice(REDUCTIONS), rng.choice(SHAPES)
        operands = [operand(dtype, shape, member, op) for member in range(n)]
        x = operand(dtype, shape, rank, op)
        with case(op, dtype, shape, n):
            assert_result(pyshmem.allreduce(x, op, team), fold(op, operands), x)
            assert_equal(x, operands[rank])


def test_bcast(setup):
    for rng, team, n, rank in draws(setup, "bcast", 40):
        dtype, shape, root = rng.choice(DTYPES), rng.choice(SHAPES), rng.randrange(n)
        x = operand(dtype, shape, rank)
        with case(dtype, shape, root, n):
            given = x if rank == root else rng.choice([x, None])
            assert_result(pyshmem.bcast(given, root, team), operand(dtype, shape, root), x)


def test_allgather_joins_different_lengths_along_the_first_axis(setup):
    for rng, team, n, rank in draws(setup, "allgather", 40):
        dtype, rest = rng.choice(DTYPES), rng.choice(SHAPES)[1:]
        parts = [operand(dtype, (rng.choice([0, 1, 4, 900]), *rest), m) for m in range(n)]
        with case(dtype, [part.shape for part in parts]):
            expected = np.concatenate(parts, dtype=dtype)
            assert_result(pyshmem.allgather(parts[rank], team), expected, parts[rank])


def test_alltoallv(setup):
    for rng, team, n, rank in draws(setup, "alltoallv", 40):
        dtype, rest = rng.choice(DTYPES), rng.choice([(), (), (3,)])
        lengths = rng.choice([[0], [0, 1, 2], [0, 5, 700], [1, 1, 1, 9000]])
        counts = np.array(rng.choices(lengths, k=n * n)).reshape(n, n)
        sent = [operand(dtype, (counts[m].sum(), *rest), m) for m in range(n)]
        parts = [np.split(sent[m], counts[m].cumsum())[rank] for m in range(n)]
        with case(dtype, rest, counts):
            mine = rng.choice([counts[rank], counts[rank].tolist(), counts[rank].astype("u2")])
            data, received = pyshmem.alltoallv(sent[rank], mine, team)
            assert_result(data, np.concatenate(parts, dtype=dtype), sent[rank])
            assert list(received) == counts[:, rank].tolist()


@pytest.mark.parametrize("kind", [int, float, complex, bool, np.float32, np.uint8, np.int64])
def test_scalars_give_scalars(kind):
    everyone = np.array([kind(pe + 1) for pe in range(NPES)])
    for got, expected in [
        (pyshmem.allreduce(kind(ME + 1)), fold("sum", everyone)),
        (pyshmem.allreduce(kind(ME + 1), pyshmem.OP_MAX), everyone[-1]),
        (pyshmem.bcast(kind(ME + 1), NPES - 1), everyone[-1]),
    ]:
        assert np.isscalar(got)
        assert_equal(got, expected)
    assert_equal(pyshmem.allgather(kind(ME + 1)), everyone)


def test_lists_and_symmetric_arrays():
    for x in ([ME, 1], pyshmem.array([ME, 1])):
        assert pyshmem.allreduce(x).tolist() == [sum(range(NPES)), NPES]
        assert pyshmem.bcast(x, 0).tolist() == [0, 1]
        assert pyshmem.allgather(x)[::2].tolist() == list(range(NPES))


def test_results_do_not_change_with_later_calls():
    calls = [pyshmem.allreduce, pyshmem.allgather, lambda x: pyshmem.bcast(x, 0)]
    results = [call(np.ones(2)) for call in calls]
    for call in calls:
        call(np.zeros(2))
    assert [result.sum() for result in results] == [2 * NPES, 2 * NPES, 2]
