"""reduce_scatter, reduce_to, scan, argmin and argmax, and every sort of op, against NumPy."""

import functools
import itertools

import ml_dtypes
import numpy as np
import pytest
from harness import ME, NPES, case, my_shapes, needs_peer, seeded, seeded_numpy, teams_for
from samples import REDUCTIONS, UFUNCS, assert_equal, values

import pyshmem
from pyshmem import errors

SHAPES = [(0,), (1,), (3,), (7, 0), (5, 3), (1200,), (333, 2, 3), (41_000,)]


def started(function, *args, **kwargs):
    return pyshmem.start(function, *args, **kwargs).wait()


def blocking(function, *args, **kwargs):
    return function(*args, **kwargs)


def check_all(rng, team, rank, operands, op, combine):
    """Make each reduction of one operand for each member, each in a way that is drawn."""
    n, own = len(operands), operands[rank]
    with np.errstate(all="ignore"):
        sums = [each.astype(own.dtype) for each in itertools.accumulate(operands, combine)]
    cuts = sorted(rng.randint(0, len(own)) for _ in range(n - 1))
    counts, root = np.diff([0, *cuts, len(own)]), rng.randrange(n)
    calls = [
        (pyshmem.allreduce, {}, sums[-1]),
        (pyshmem.reduce_to, {"root": root}, sums[-1] if rank == root else None),
        (pyshmem.reduce_scatter, {}, np.array_split(sums[-1], n)[rank]),
        (pyshmem.reduce_scatter, {"counts": counts}, np.split(sums[-1], cuts)[rank]),
        (pyshmem.scan, {}, sums[rank]),
        (pyshmem.scan, {"exclusive": True}, sums[rank - 1] if rank else ...),
    ]
    for function, more, expected in calls:
        ways = [(rng.choice([blocking, started]), rng.randrange(4)) for _ in range(n)]
        call, layout = ways[rank]
        given, out = own.copy(), None
        if layout == 1:
            given = np.repeat(own, 2, axis=0)[::2]
        if layout and isinstance(expected, np.ndarray):
            out = np.zeros((2, *expected.shape), expected.dtype, "F" if layout == 1 else "C")[1]
            if layout == 3 and given.dtype == out.dtype:
                out = given[: len(out)]
        with case(function.__name__, more, call.__name__, layout):
            result = call(function, given, op=op, team=team, out=out, **more)
            if expected is None:
                assert result is None
            elif expected is not ...:
                assert_equal(result, expected)
                assert out is None or result is out


def test_named_ops_on_every_team(setup):
    rng = seeded("named", setup.name)
    drawn = [(*rng.choice(REDUCTIONS), rng.choice(SHAPES)) for _ in range(setup.scaled(3))]
    for team, members, rank in teams_for(setup):
        for op, dtype, shape in drawn:
            operands = [values(dtype, np.prod(shape), pe, op).reshape(shape) for pe in members]
            if dtype == "bool" and op in ("sum", "prod"):
                continue
            with case(members, op, dtype, shape):
                check_all(seeded(members, op), team, rank, operands, op, UFUNCS[op])


def test_arrays_longer_than_any_scratch(setup):
    operands = [values("i8", 280_001 if NPES == 2 else 70_001, pe) for pe in range(NPES)]
    check_all(seeded("long"), None, ME, operands, "sum", np.add)


def compose(first, second):
    """Compose affine maps, which does not commute."""
    return np.stack([first[:, 0] * second[:, 0], first[:, 1] * second[:, 0] + second[:, 1]], 1)


OPS = [
    (np.add, "i4"),
    (np.add, ml_dtypes.bfloat16),
    (np.maximum, ml_dtypes.float8_e5m2),
    (np.add, ">f8"),
    (np.fmax, "f4"),
    (np.gcd, "i2"),
    (np.minimum, "M8[s]"),
    (np.subtract, "i8"),
    (np.copysign, ml_dtypes.bfloat16),
    (compose, "u8"),
    (lambda first, second: second, "U2"),
]


def test_ufuncs_and_functions(setup):
    for op, dtype in seeded("ops", setup.name).sample(OPS, min(len(OPS), setup.scaled(11))):
        for rows in (2, 700):
            numbers = seeded_numpy(rows).integers(-9, 10, (NPES, rows, 2))
            with case(op, dtype, rows):
                check_all(seeded(rows), None, ME, list(numbers.astype(dtype)), op, op)


def test_a_function_gets_whole_arrays_in_the_order_of_the_team():
    matrices = seeded_numpy("matrices").integers(-3, 4, (NPES, 4, 4))
    for team, members, rank in my_shapes():
        check_all(seeded(members), team, rank, list(matrices[members]), np.matmul, np.matmul)
    lengths = []

    def subtract(first, second):
        lengths.append(len(first))
        return first - second

    long = np.full(300_000, ME + 1)  # of which only one is gathered at a time
    assert (pyshmem.allreduce(long, subtract) == 2 - sum(range(NPES + 1))).all()
    assert lengths == [len(long)] * (NPES - 1)
    result = pyshmem.reduce_to(long, NPES - 1, subtract)
    assert (result == 2 - sum(range(NPES + 1))).all() if ME == NPES - 1 else result is None


@needs_peer
def test_a_function_that_raises_leaves_the_team_in_step():
    def refuse(first, second):
        raise ZeroDivisionError

    for call, x in itertools.product((blocking, started), (np.ones(300_000), 1.5)):
        if ME:
            with pytest.raises(ZeroDivisionError):
                call(pyshmem.scan, x, refuse)
        else:
            assert np.array_equal(call(pyshmem.scan, x, refuse), x)
    assert pyshmem.allreduce(1) == NPES


def test_bools_count_and_logical_ops_give_bools():
    flags = np.arange(NPES + 1) > np.arange(NPES)[:, None]
    assert_equal(pyshmem.scan(flags[ME]), flags.cumsum(0)[ME])
    assert_equal(pyshmem.reduce_scatter(flags[ME]), np.array_split(flags.sum(0), NPES)[ME])
    assert_equal(pyshmem.allreduce(flags[ME] * 0.5, np.logical_and), flags.all(0))
    assert pyshmem.scan(True) == ME + 1
    assert pyshmem.allreduce(ME, np.logical_or) is (NPES > 1)


@pytest.mark.parametrize("call", [blocking, started])
def test_scalars_and_lists(call):
    last = NPES - 1
    for x, op, expected in [
        (ME + 1, "prod", functools.reduce(int.__mul__, range(1, ME + 2))),
        (2**62, "sum", 2**62 * (ME + 1)),
        (2**70 + ME, "max", 2**70 + ME),
        (0.5 if last == ME else 1, "sum", ME + 1 - 0.5 * (last == ME)),
        (np.float32(ME), np.fmax, np.float32(ME)),
        (np.uint8(200), "sum", np.uint8(200 * (ME + 1) % 256)),
        (1j, "sum", 1j * (ME + 1)),
        (ME, np.subtract, -sum(range(ME + 1))),
        (
            "x" * ME,
            lambda first, second: f"{first},{second}",
            ",".join("x" * pe for pe in range(ME + 1)),
        ),
    ]:
        with case(x, op):
            result = call(pyshmem.scan, x, op)
            assert (type(result), result) == (type(expected), expected)
    assert call(pyshmem.scan, 3, exclusive=True) == 3 * ME
    assert call(pyshmem.reduce_to, 2**63, last) == (2**63 * NPES if last == ME else None)
    assert_equal(call(pyshmem.scan, np.array(2, ">i2")), np.array(2 * ME + 2, ">i2"))
    assert_equal(call(pyshmem.reduce_scatter, range(NPES)), np.array([ME * NPES]))
    assert_equal(
        call(pyshmem.scan, [[1, 0.5 if ME else 0]]),
        np.array([[ME + 1, ME / 2]]) if NPES > 1 else np.array([[1, 0]]),
    )
    for x in (1.5, 2**40, [1.0, 2.0], np.array(1.0), 1j):
        out = np.zeros_like(x)
        assert call(pyshmem.allreduce, x, out=out) is out and (out == np.multiply(x, NPES)).all()
    if ME:
        with pytest.raises(errors.ValueRangeError):
            call(pyshmem.scan, [2**62])
    else:
        assert call(pyshmem.scan, [2**62]).tolist() == [2**62]


def test_the_first_pe_of_an_exclusive_scan_gets_the_identity():
    for op, dtype, identity in [
        ("sum", "f4", 0),
        ("prod", "i2", 1),
        ("and", "u1", 255),
        ("and", "bool", True),
        ("max", "i1", -128),
        ("min", "f2", np.inf),
        ("max", ml_dtypes.bfloat16, -np.inf),
        (np.logaddexp, "f8", -np.inf),
        (np.subtract, "f8", None),
        (max, "f8", None),
    ]:
        for x in (np.ones(1, dtype), np.ones(1, dtype)[0]):
            result = pyshmem.scan(x, op, exclusive=True)
            if ME == 0:
                with case(op, dtype):
                    assert result is None if identity is None else result.dtype == dtype
                    assert result == identity


def test_argmin_and_argmax(setup):
    special = [0.0, -0.0, 1, -1, 2.5, -2.5, np.inf, -np.inf, np.nan, 5e-324]
    dtypes = ["f8", "f4", "f2", ">f8", "i8", "u8", "i1", "u2", "bool", "g", "c16", "M8[s]"]
    dtypes = seeded(setup.name).sample([*dtypes, ml_dtypes.bfloat16], min(13, setup.scaled(13)))
    for (team, members, rank), dtype in itertools.product(teams_for(setup), map(np.dtype, dtypes)):
        rng = seeded_numpy(members, str(dtype))
        shape = (len(members), *[(0,), (5,), (40, 3), (1500,)][rng.integers(4)])
        pool = special if dtype.kind in "fcV" else [0, 1, -1, 2**63 - 1, -(2**63)]
        everyone = rng.choice(pool, shape).astype(dtype)
        for function, find in ((pyshmem.argmin, np.argmin), (pyshmem.argmax, np.argmax)):
            expected = find(everyone.astype("f8") if dtype.kind == "V" else everyone, axis=0)
            best = np.take_along_axis(everyone, expected[None], 0)[0]
            out = (np.empty_like(best), np.empty_like(expected)) if rank % 2 else None
            with case(members, dtype, shape, function.__name__):
                call = started if rank % 3 == 1 else blocking
                found, pes = call(function, everyone[rank], team, out=out)
                assert_equal(pes, expected)
                assert_equal(found, best)
                assert out is None or (found is out[0] and pes is out[1])
                if dtype == "f8":
                    assert (np.signbit(found) == np.signbit(best)).all()


def test_argmin_and_argmax_of_scalars_and_lists():
    last = NPES - 1
    assert pyshmem.argmin(7) == (7, 0)
    assert pyshmem.argmax(2**70 + ME) == (2**70 + last, last)
    assert pyshmem.argmin(-0.5 if last == ME else 0) == (-0.5, last)
    value, pe = pyshmem.argmax(np.float32(ME // 2))
    assert (type(value), type(pe), value, pe) == (np.float32, int, last // 2, last // 2 * 2)
    assert pyshmem.argmin(np.nan if last == ME else 0.0)[1] == last
    found, pes = pyshmem.argmax([ME, -ME])
    assert (found.tolist(), pes.tolist()) == ([last, 0], [last, 0])


def test_bad_arguments_are_refused_before_anything_is_sent():
    x, frozen = np.ones(2 * NPES), np.broadcast_to(0.0, 2 * NPES)
    for error, function, args, more in [
        (errors.PEError, pyshmem.reduce_to, (x, NPES), {}),
        (errors.ArgumentError, pyshmem.scan, (x, "mean"), {}),
        (errors.ArgumentError, pyshmem.scan, (x, np.negative), {}),
        (errors.ArgumentError, pyshmem.allreduce, (x, np.divmod), {}),
        (errors.DTypeError, pyshmem.scan, (x, "xor"), {}),
        (errors.DTypeError, pyshmem.argmin, (x.astype("S3"),), {}),
        (errors.SizeError, pyshmem.reduce_scatter, (1.5,), {}),
        (errors.SizeError, pyshmem.reduce_scatter, (x,), {"counts": [1] * NPES}),
        (errors.SizeError, pyshmem.reduce_scatter, (x,), {"out": np.empty(3)}),
        (errors.SizeError, pyshmem.allreduce, (x,), {"out": x[:, None]}),
        (errors.DTypeError, pyshmem.scan, (x,), {"out": x.astype("f4")}),
        (errors.ArgumentError, pyshmem.allreduce, (x,), {"out": frozen}),
        (errors.ArgumentTypeError, pyshmem.argmax, (x,), {"out": x}),
    ]:
        for call in (blocking, pyshmem.start) if ME == 0 else ():
            with case(function.__name__, more), pytest.raises(error):
                call(function, *args, **more)
    assert pyshmem.allreduce(1) == NPES
