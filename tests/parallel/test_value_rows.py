"""gather, scatter, exchange, ``out=`` and the collectives on objects, against NumPy."""

import pickle
import time

import numpy as np
import pytest
from harness import LIBRARY, ME, NPES, case, seeded, seeded_numpy, teams_for
from samples import DTYPES, ODD_DTYPES, RECORD, assert_equal, values

import pyshmem
from pyshmem import errors

LAST = NPES - 1
ROWS = [(), (), (0,), (3,), (2, 1, 2)]


def bits(array):
    """Return the bytes of each field, and none of the gaps between them."""
    return [bits(array[name]) for name in array.dtype.names or ()] or array.tobytes()


def make(rng, function, *args, expected, **kwargs):
    """Make a call, blocking or started, with or without ``out``. Return all that it returns."""
    out, spare = None, rng.choice([0, 0, 3])
    if expected is not None and rng.random() < 0.5:
        spare *= function is not pyshmem.bcast
        shape = (len(expected) + spare, *expected.shape[1:])
        out = np.zeros(shape, expected.dtype, rng.choice("CF"))
    with case(function.__name__, "out" if out is not None else ""):
        if rng.random() < 0.5:
            result = function(*args, out=out, **kwargs)
        else:
            result = pyshmem.start(function, *args, out=out, **kwargs).wait()
        rows = result[0] if isinstance(result, tuple) else result
        if expected is None:
            assert rows is None
        else:
            assert (rows.shape, rows.dtype) == (expected.shape, expected.dtype)
            assert bits(rows) == bits(expected)
        if out is not None:
            assert rows.base is out if spare else rows is out
    return result


def check_all(team, members, rank, dtype, row, most):
    n, rng, own_way = len(members), seeded_numpy(members, most), seeded(ME, members, most)
    lengths, root = rng.integers(0, most + 1, n), rng.integers(n)
    given = [
        values(dtype, length * np.prod(row, dtype=int), pe).reshape(length, *row)
        for pe, length in zip(members, lengths, strict=True)
    ]
    own = given[rank] if own_way.random() < 0.5 else given[rank][::-1].copy()[::-1]
    joined = np.empty((lengths.sum(), *row), dtype)
    for part, array in zip(np.split(joined, lengths.cumsum()), given, strict=False):
        part[...] = array
    make(own_way, pyshmem.allgather, own, team, expected=joined)
    make(own_way, pyshmem.gather, own, root, team, expected=joined if rank == root else None)
    make(own_way, pyshmem.bcast, own, root, team, expected=given[root])
    whole = own if rank == root else None
    make(own_way, pyshmem.scatter, whole, root, team, expected=np.array_split(given[root], n)[rank])
    counts = lengths if rank == root else None
    make(own_way, pyshmem.scatter, joined, root, team, counts=counts, expected=given[rank])
    owners = [rng.integers(0, n, length) for length in lengths]
    coming = joined[np.concatenate(owners) == rank]
    pes = owners[rank].astype(own_way.choice(["i8", "u1", ">i4"]))
    _, arrived = make(own_way, pyshmem.exchange, own, pes, team, expected=coming)
    assert arrived.tolist() == [(each == rank).sum() for each in owners]
    by_owner, counts = own[np.argsort(pes, kind="stable")], np.bincount(pes, minlength=n)
    make(own_way, pyshmem.alltoallv, by_owner, counts, team, expected=coming)


def test_rows_on_every_team(setup):
    rng = seeded("rows", setup.name)
    dtypes = [rng.choice([*DTYPES, *ODD_DTYPES]) for _ in range(setup.scaled(6))]
    drawn = [(dtype, rng.choice(ROWS), rng.choice([0, 2, 12, 3000])) for dtype in dtypes]
    for team, members, rank in teams_for(setup):
        for dtype, row, most in drawn:
            with case(members, dtype, row, most):
                check_all(team, members, rank, dtype, row, most)


def test_rows_longer_than_any_stage(setup):
    check_all(None, list(range(NPES)), ME, "i8", (), 200_000 if NPES == 2 else 40_000)


def test_a_symmetric_out_which_other_pes_write_directly(setup):
    given = [values("i8", 3000 + 900 * pe, pe) for pe in range(NPES)]
    joined = np.concatenate(given)
    out = LIBRARY.arena[: joined.nbytes].view("i8")
    for root in range(NPES):
        out.fill(-1)
        pyshmem.gather(given[ME], root, out=out)
        assert_equal(out, joined if root == ME else np.full_like(out, -1))
    assert_equal(pyshmem.allgather(given[ME], out=out), joined)


def test_every_length_around_what_fits_the_first_message():
    for length in range(80, 100):
        x = values("u1", length, 1)
        assert_equal(pyshmem.allgather(x[: length - ME % 2])[:length], x)
        assert_equal(pyshmem.scatter(x, 0), np.array_split(x, NPES)[ME])
        assert pyshmem.bcast_object(bytes(x), LAST) == bytes(x)


def test_scalars_and_lists():
    for x, expected in [
        (ME, list(range(NPES))),
        (0.5 if ME else 1, [1] + [0.5] * LAST),
        (["x" * ME] if ME else [], ["x" * pe for pe in range(1, NPES)]),
        (2**70 + ME, [2**70 + pe for pe in range(NPES)]),
    ]:
        result = pyshmem.gather(x, LAST)
        assert result.tolist() == expected if ME == LAST else result is None
    for whole in (["a\0", "b"] * NPES, [2**70, 1] * NPES, [[1.5], [2]] * NPES):
        assert pyshmem.scatter(whole, 0).tolist() == whole[:2]
    rows, counts = pyshmem.exchange([2**70 + ME, 1] if ME else [], [0, LAST] if ME else [])
    assert rows.tolist() == {LAST: [1] * LAST, 0: [2**70 + pe for pe in range(1, NPES)]}.get(ME, [])
    rows, counts = pyshmem.exchange([ME, ME], LAST)
    assert rows.tolist() == sorted([*range(NPES)] * 2) * (ME == LAST)
    assert counts.tolist() == [2 * (ME == LAST)] * NPES


def test_a_call_sees_what_the_requests_before_it_have_written():
    ones, total, flags = np.ones(NPES), np.zeros(NPES), np.zeros(NPES, bool)
    time.sleep(0.02 * (ME == LAST))
    requests = [
        pyshmem.start(pyshmem.allreduce, ones, out=total),
        pyshmem.start(pyshmem.bcast, ones > 0, 0, out=flags),
        pyshmem.start(pyshmem.allgather, total[:1]),
        pyshmem.start(pyshmem.scatter, total, 0),
        pyshmem.start(pyshmem.exchange, total, range(NPES)),
        pyshmem.start(pyshmem.argmax, total),
    ]
    assert (pyshmem.allreduce(flags) == NPES).all()
    for request in requests[2:]:
        result = request.wait()
        assert set(result[0] if isinstance(result, tuple) else result) == {NPES}


@pytest.mark.parametrize("length", [1, 1000])
def test_an_out_that_does_not_fit_is_untouched_and_the_team_goes_on(length):
    x = np.ones(length * NPES)
    calls = [(pyshmem.allgather,), (pyshmem.gather, 0), (pyshmem.bcast, 0), (pyshmem.scatter, 0)]
    for function, *more in [*calls, (pyshmem.exchange, 0)]:
        for error, out in [
            (errors.SizeError, np.zeros(length - 1)),
            (errors.SizeError, np.zeros((len(x) * NPES, 1))),
            (errors.DTypeError, np.zeros(len(x) * NPES, int)),
        ]:
            if ME:
                function(x, *more)
                continue
            with case(function.__name__), pytest.raises(error, match="out has"):
                function(x, *more, out=out)
            assert not out.any()


@pytest.mark.parametrize("length", [1, 1000])
def test_out_keeps_its_other_fields(length):
    source, out = np.ones(length, RECORD), np.zeros(length * NPES, RECORD)
    pyshmem.allgather(source[["x", "y"]], out=out[["x", "y"]])
    assert out["x"].all() and out["y"].all() and not out["id"].any() and not out["w"].any()


def test_objects(setup):
    def of(pe, size):
        return {"pe": pe, "data": [None, "é" * (size + pe)]}

    for team, members, rank in teams_for(setup):
        for size, root in ((0, 0), (9000, len(members) - 1)):
            everyone = [of(pe, size) for pe in members]
            own = everyone[rank]
            assert pyshmem.allgather_object(own, team) == everyone
            request = pyshmem.start(pyshmem.gather_object, own, root, team)
            copy = pyshmem.bcast_object(own, root, team)
            assert copy == everyone[root] and copy is not own
            assert request.wait() == (everyone if rank == root else None)
    assert pyshmem.bcast_object(None, 0) is None
    assert pyshmem.allgather_object(np.arange(3))[LAST].flags.writeable


def test_bad_arguments_are_refused_before_anything_is_sent():
    x = np.ones(3)
    for error, text, function, args, more in [
        (errors.PEError, "root is", pyshmem.gather, (x, -1), {}),
        (errors.PEError, "root is", pyshmem.scatter, (x, NPES), {}),
        (errors.PEError, "root is", pyshmem.bcast_object, (x, NPES), {}),
        (errors.SizeError, "scalar", pyshmem.scatter, (1, 0), {}),
        (errors.SizeError, "add up", pyshmem.scatter, (x, 0), {"counts": [4] * NPES}),
        (errors.DTypeError, "objects", pyshmem.gather, ({"a": 1}, 0), {}),
        (errors.PEError, rf"pe\[1\] is {NPES}", pyshmem.exchange, (x, [0, NPES, 0]), {}),
        (errors.PEError, r"pe\[2\] is -1", pyshmem.exchange, (x, [0, 0, -1]), {}),
        (errors.SizeError, "3 rows", pyshmem.exchange, (x, [0, 0]), {}),
        (errors.DTypeError, "integers", pyshmem.exchange, (x, x), {}),
        (errors.ArgumentTypeError, "out", pyshmem.allgather, (x,), {"out": [0.0]}),
        ((pickle.PicklingError, AttributeError), "", pyshmem.gather_object, (lambda: 0, 0), {}),
    ]:
        if ME == 0:
            with case(function.__name__, more), pytest.raises(error, match=text or None):
                function(*args, **more)
    assert pyshmem.allreduce(1) == NPES
