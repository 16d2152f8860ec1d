"""Collectives that take a value and return the result."""

import ml_dtypes
import numpy as np
import pytest
from harness import LIBRARY, ME, NPES, case, needs_peer, seeded
from samples import DTYPES, ODD_DTYPES, REDUCTIONS, UFUNCS, assert_equal, fold, values

import pyshmem
from pyshmem import errors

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
            counted = dtype == "bool" and op in ("sum", "prod")
            expected = fold(op, [each.astype(int) if counted else each for each in operands])
            assert_result(pyshmem.allreduce(x, op, team), expected, x)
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
        (pyshmem.allreduce(kind(ME + 1)), NPES if kind is bool else fold("sum", everyone)),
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


@pytest.mark.parametrize("flag", [bool, np.bool_, np.array, lambda b: [b], lambda b: np.array([b])])
def test_a_sum_of_bools_counts_them(flag):
    assert np.ravel(pyshmem.allreduce(flag(True))).tolist() == [NPES]
    assert np.ravel(pyshmem.allreduce(flag(ME == 0))).tolist() == [1]
    for op, expected in {"or": True, "max": True, "and": NPES == 1, "xor": True}.items():
        assert np.ravel(pyshmem.allreduce(flag(ME == 0), op))[0].item() is expected


def test_sum_reduce_keeps_the_dtype_of_its_target():
    target = np.zeros(1, bool)
    pyshmem.sum_reduce(target, np.ones(1, bool))
    assert target.view("u1").tolist() == [1]


def test_python_integers_are_exact_at_any_size(setup):
    sizes = [0, 1, 2**31, 2**52, 2**53 + 1, 2**62, 2**63 - 1, 2**63, 2**64, 3**700]
    for rng, team, n, rank in draws(setup, "integers", 100):
        op, pool = rng.choice(list(UFUNCS)), rng.sample(sizes, 2)
        given = [rng.choice(pool) * rng.choice([1, 1, -1]) for _ in range(n)]
        exact = UFUNCS[op].reduce(np.array(given, object))
        with case(op, given):
            got = pyshmem.allreduce(given[rank], op, team)
            assert (type(got), got) == (int, exact)
            if -(2**63) <= exact < 2**63:
                assert pyshmem.allreduce([given[rank]], op, team).tolist() == [exact]
            else:
                with pytest.raises(errors.ValueRangeError):
                    pyshmem.allreduce([given[rank]], op, team)
            assert pyshmem.bcast(given[rank], n - 1, team) == given[-1]
            assert pyshmem.bcast([1, given[rank]], 0, team).tolist() == [1, given[0]]
            assert pyshmem.allgather(given[rank], team).tolist() == given
            assert pyshmem.alltoallv([given[rank]] * n, [1] * n, team)[0].tolist() == given


def test_numbers_may_differ_in_type_between_pes(setup):
    pool = [0, 3, True, 0.5, 2 + 1j, np.float32(1.5), np.int64(-2), np.uint8(2), np.float64(0)]
    for rng, team, n, rank in draws(setup, "mixed", 100):
        op, given = rng.choice(["sum", "prod", "max", "min"]), rng.choices(pool, k=n)
        expected = UFUNCS[op].reduce(np.array(given))
        with case(op, given):
            got = pyshmem.allreduce(given[rank], op, team)
            assert got == expected
            assert isinstance(got, np.generic) == isinstance(given[rank], np.generic)
            assert pyshmem.allreduce([given[rank]] * 2, op, team).tolist() == [expected] * 2
            assert_equal(pyshmem.allgather(given[rank], team), np.array(given))


def test_the_sum_of_nothing_takes_the_type_of_the_others():
    got = pyshmem.allreduce(sum([] if ME else [np.float32(0.5)]))
    assert (got, type(got)) == (0.5, float if ME else np.float32)


@needs_peer
def test_what_one_pe_makes_impossible_is_refused_on_all():
    with pytest.raises(errors.ValueRangeError):
        pyshmem.allreduce(0.5 if ME else 10**400)
    with pytest.raises(errors.DTypeError):
        pyshmem.allreduce(1 if ME else 0.5, "or")
    assert pyshmem.allreduce(1) == NPES


@pytest.mark.parametrize(
    "text", [b"", b"key\0", b"\0" * 9, "", "é\0", "\ud800", "plain"], ids=ascii
)
def test_strings_arrive_whole(text):
    got = pyshmem.bcast(text if ME == 0 else None, 0)
    assert (type(got), got) == (type(text), text)
    given = [text * (pe % 3) for pe in range(NPES)]
    assert pyshmem.bcast(given, 0).tolist() == given
    assert pyshmem.allgather(given[ME]).tolist() == given
    assert pyshmem.alltoallv([given[ME]] * NPES, [1] * NPES)[0].tolist() == given


@pytest.mark.parametrize("form", [list, np.array])
def test_strings_of_different_lengths_are_joined(form):
    names = [f"node{9 + pe}" for pe in range(NPES)]
    assert_equal(pyshmem.allgather(form([names[ME]])), np.array(names))


@pytest.mark.parametrize("row", [1, 2**62 + 1, "word", [1, 2], np.float32(2)], ids=repr)
@pytest.mark.parametrize("form", [list, np.array])
def test_an_empty_list_suits_any_rows(form, row):
    last = ME == NPES - 1
    assert_equal(pyshmem.allgather(form([row] * last)), np.array([row]))
    got, _ = pyshmem.alltoallv(form([row] * NPES * last), [last] * NPES)
    assert_equal(got, np.array([row]))


@pytest.mark.parametrize("dtype", ODD_DTYPES, ids=str)
def test_the_dtype_arrives_whatever_it_is(dtype):
    for shape in [(), (2,), (2, 3)]:
        x = np.ones(shape, dtype)
        got = pyshmem.bcast(x if ME == 0 else None, 0)
        assert (got.dtype, got.shape) == (x.dtype, shape)
        assert (got == x).all()
    got = pyshmem.allgather(x)
    assert (got.dtype, got.shape) == (x.dtype, (2 * NPES, 3))
    assert (got == x[0]).all()


@pytest.mark.parametrize("dtype", [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3b11fnuz])
def test_reductions_use_the_loops_of_other_packages(dtype):
    x, total = np.ones(8, dtype), np.zeros(8, dtype)
    pyshmem.sum_reduce(total, x)
    assert (total == NPES).all() and (pyshmem.allreduce(x) == NPES).all()
    with pytest.raises(errors.DTypeError):  # the second has the character of NumPy's uint64
        pyshmem.allreduce(x, "xor")
