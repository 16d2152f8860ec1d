"""A mistake raises under Numba what it raises in Python, or stops the compilation."""

import sys
import threading

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

import pyshmem as sh
from pyshmem import errors


@numba.njit(cache=True)
def mistake(which, a, floats, whole, real, text, ctx, team, lock):
    if which == "pe":
        sh.atomic_add(a[:1], 1, whole, ctx)
    elif which == "array":
        sh.put(a, a, 0, whole)
    elif which == "single":
        sh.g(a[:whole], 0)
    elif which == "integer":
        sh.p(a[:1], whole, 0)
    elif which == "real":
        sh.atomic_compare_swap(a[:1], real, 0, 0)
    elif which == "narrow":
        sh.atomic_add(floats, real, 0)
    elif which == "complex":
        sh.p(floats, real * 1j, 0)
    elif which == "op":
        sh.atomic_op(a[:1], whole, text, 0)
    elif which == "float op":
        sh.atomic_op(floats, 1, text, 0)
    elif which == "cmp":
        sh.test(a[:1], whole, 0)
    elif which == "timeout":
        sh.wait_until(a[:1], "eq", 7, timeout=real)
    elif which == "values":
        sh.test_all_vector(a, "eq", np.full(whole, real))
    elif which == "quiet":
        sh.quiet(ctx)
    elif which == "lock":
        sh.clear_lock(lock)
    elif which == "root":
        sh.broadcast(a, a, whole, team=team)
    elif which == "ptr":
        sh.ptr(a, whole)


def freed():
    array = sh.zeros(4, np.int32)
    sh.free(array)
    return array


def orphan():
    with sh.TEAM_WORLD.split_strided() as team:
        return team.create_ctx()


CASES = [
    (errors.PEError, "pe", {"whole": -1}),
    (errors.PEError, "pe", {"whole": 99}),
    (errors.NotSymmetricError, "pe", {"a": np.zeros(4, np.int32)}),
    (errors.FreedError, "pe", {"a": freed}),
    (errors.InvalidHandleError, "pe", {"ctx": sh.CTX_INVALID}),
    (errors.InvalidHandleError, "pe", {"ctx": orphan}),
    (errors.InvalidHandleError, "quiet", {"ctx": orphan}),
    (errors.NotSymmetricError, "array", {"a": np.zeros(4, np.int32)}),
    (errors.SizeError, "array", {"whole": 5}),
    (errors.SizeError, "single", {"whole": 0}),
    (errors.SizeError, "single", {"whole": 2}),
    (errors.ValueRangeError, "integer", {"whole": 2**31}),
    (errors.ValueRangeError, "integer", {"whole": -(2**31) - 1}),
    (errors.ValueRangeError, "real", {"real": 0.5}),
    (errors.ValueRangeError, "real", {"real": 2.0**31}),
    (errors.ValueRangeError, "real", {"real": np.nan}),
    (errors.ValueRangeError, "narrow", {"real": -1e39}),
    (errors.ValueRangeError, "complex", {"real": 1.0}),
    (errors.ArgumentError, "op", {"text": "plüs€"}),
    (errors.ArgumentError, "op", {"text": "inc", "whole": 2}),
    (errors.DTypeError, "float op", {"text": "or"}),
    (errors.ArgumentError, "cmp", {"whole": 6}),
    (errors.ArgumentError, "timeout", {"real": -1.0}),
    (errors.SizeError, "values", {"whole": 3}),
    (errors.LockError, "lock", {}),
    (errors.PEError, "root", {"whole": 99}),
    (errors.InvalidHandleError, "root", {"team": sh.TEAM_INVALID}),
    (errors.PEError, "ptr", {"whole": 99}),
]


@pytest.fixture(scope="module")
def usual():
    arrays = {"a": sh.zeros(4, np.int32), "floats": sh.zeros(1, np.float32)}
    handles = {"ctx": sh.CTX_DEFAULT, "team": sh.TEAM_WORLD, "lock": sh.new_lock()}
    return arrays | handles | {"whole": 0, "real": 0.0, "text": "add"}


@pytest.mark.parametrize(("error", "which", "changes"), CASES)
def test_the_exception_is_pythons(usual, error, which, changes):
    arguments = usual | {key: made() if callable(made) else made for key, made in changes.items()}
    with pytest.raises(error) as interpreted:
        mistake.py_func(which, **arguments)
    with pytest.raises(error) as compiled:
        mistake(which, **arguments)
    assert (compiled.type, str(compiled.value)) == (interpreted.type, str(interpreted.value))
    assert f"{__file__}:" in compiled.value.__notes__[0]
    assert not usual["a"].any() and not usual["floats"].any()


def test_values_at_the_limits(usual, me):
    with pytest.raises(TimeoutError):
        mistake("timeout", **usual | {"real": 0.01})
    with pytest.raises(errors.ValueRangeError, match="values"):
        mistake("values", **usual | {"whole": 4, "real": 0.5})
    a, floats = sh.zeros(1, np.int32), sh.zeros(1, np.float32)
    if me == 0:
        mistake("integer", **usual | {"a": a, "whole": -(2**31)})
        assert a[0] == -(2**31)
        mistake("real", **usual | {"a": a, "real": -(2.0**31)})
        mistake("narrow", **usual | {"floats": floats, "real": np.inf})
        assert (a[0], floats[0]) == (0, np.inf)


@numba.njit(cache=True)
def try_each(a, pes):
    failed = 0
    for pe in pes:
        try:
            sh.atomic_inc(a, pe)
        except Exception:
            failed += 1
    sh.barrier_all()
    return failed


def test_compiled_code_can_catch_an_exception(me, n):
    a = sh.zeros(1, int)
    references = sys.getrefcount(a)
    assert (try_each(a, (n, me, -1)), a[0]) == (2, 1)
    assert sys.getrefcount(a) == references


@numba.njit(cache=True, nogil=True)
def add_along(a, starts, pes, ctx, turn):
    """Add to words by one call in a loop. Before each, wait until ``turn`` allows it."""
    for i, start in enumerate(starts):
        sh.wait_until(turn, "ge", i)
        sh.atomic_add(a[start : start + 8].view(np.int64), 1, pes[i], ctx)


@pytest.mark.parametrize(
    ("error", "start", "pe"),
    [
        (errors.PEError, 0, 99),
        (errors.PEError, 0, -1),
        (errors.AlignmentError, 4, None),
        (errors.NotSymmetricError, 1 << 20, None),
    ],
)
def test_a_good_access_does_not_let_a_bad_one_through(me, error, start, pe):
    a, turn = sh.zeros(64, np.uint8), sh.full(1, 9)
    beyond = np.lib.stride_tricks.as_strided(a, (2 << 20,))
    with pytest.raises(error):
        add_along(beyond, (0, start), (me, me if pe is None else pe), sh.CTX_DEFAULT, turn)
    assert a.tolist() == [1] + [0] * 63


@pytest.mark.parametrize("error", [errors.FreedError, errors.InvalidHandleError])
def test_a_running_loop_notices_what_another_thread_ends(me, error):
    a, turn, ctx = sh.zeros(8, np.uint8), sh.zeros(1, int), sh.Ctx.create()

    def end():
        sh.wait_until(a[:1], "eq", 1)
        sh.free(a) if error is errors.FreedError else ctx.destroy()
        turn[0] = 1

    thread = threading.Thread(target=end)
    thread.start()
    with pytest.raises(error):
        add_along(a, (0, 0), (me, me), ctx, turn)
    thread.join()
    assert a[0] == 1


def test_a_context_numbers_the_pes_of_a_loop(me, n):
    a, turn = sh.zeros(8, np.uint8), sh.full(1, 9)
    for start, stride in ((n - 1, -1), (n - 1, 1)):  # all PEs backwards, and the last alone
        with sh.TEAM_WORLD.split_strided(start, stride) as team:
            if team:
                with team.create_ctx() as ctx:
                    add_along(a, (0, 0), (0, 0), ctx, turn)
    sh.barrier_all()
    assert a[0] == (2 * n + 2 if me == n - 1 else 0)


GLOBAL = np.zeros(1)
OWN_TEAM = sh.Team(sh.TEAM_WORLD)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda a: sh.put(a, np.zeros(1), 0),
            "target has dtype int16 but source has dtype float64",
        ),
        (lambda a: sh.atomic_add(a, 1, 0), "integers or floats, not int16"),
        (lambda a: sh.atomic_or(np.zeros(1), 1, 0), "64-bit integers, not float64"),
        (lambda a: sh.signal_set(a, 1, 0), "uint64, not int16"),
        (lambda a: sh.test(np.zeros(1), "eq", 0), "must hold integers, not float64"),
        (lambda a: sh.allreduce(1.5, "xor"), "xor takes integers and bools, not float64"),
        (lambda a: sh.allreduce(a), "for arrays use reduce"),
        (lambda a: sh.p(a[0], 1, 0), "target must be an array, not int16"),
        (lambda a: sh.p(a, 1, 0.0), "pe must be an integer, not float64"),
        (lambda a: sh.p(a, 1), "missing a required argument: 'pe'"),
        (lambda a: sh.p(GLOBAL, 1, 0), "read-only copy of a global array"),
        (lambda a: sh.sync(OWN_TEAM), "as an argument, not as a global"),
        (lambda a: sh.zeros(3), "pyshmem.zeros cannot be called from compiled code"),
    ],
)
def test_the_compiler_names_the_mistake(function, message, n):
    if n > 1:
        pytest.skip("the job of one PE does this")
    with pytest.raises(TypingError, match=message):
        numba.njit(function)(np.zeros(1, np.int16))
