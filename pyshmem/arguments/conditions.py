# cython: language_level=3
"""The one routine behind every wait and test."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.pyshmem.arguments import checks, numbers
from cython.cimports.pyshmem.job import job
from cython.cimports.pyshmem.transport.atomic import INT64, UINT64
from cython.cimports.pyshmem.transport.view import run_at, view_of
from cython.cimports.scoll.checking.call_log import mix
from cython.cimports.scoll.platform import waiting
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, load
from cython.cimports.scoll.platform.status import checked

from pyshmem import errors
from pyshmem.constants import CMP

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.conditions import ALL, ANY, ONE, SOME, VALUE, Condition

cnp.import_array()

# A comparison is the outcomes that it accepts: 1 for less, 2 for equal, 4 for greater.
_SYMBOLS = {2: "==", 5: "!=", 4: ">", 3: "<=", 1: "<", 6: ">="}
_OUTCOMES = declare(
    dict,
    {
        key: outcomes
        for member, (outcomes, symbol) in zip(CMP, _SYMBOLS.items(), strict=True)
        for key in (member, member.name.lower(), symbol)
    },
)
_TOP = declare(uint64_t, 1 << 63)
_turn = declare(uint64_t, 1)


class Waiting:
    """A wait that is taking long, for the messages about it."""

    def __init__(self, call: str, ivars: Any, outcomes: int, value: Any) -> None:
        self.call, self._ivars, self._outcomes, self._value = call, ivars, outcomes, value

    def __str__(self) -> str:
        now = np.array2string(self._ivars.ravel(), threshold=8, max_line_width=200)
        value = np.array2string(np.asarray(self._value), threshold=8, max_line_width=200)
        return f"{now} to become {_SYMBOLS[self._outcomes]} {value}"


def seconds(timeout: Any) -> cython.double:
    """Return a ``timeout`` argument as a number, which is negative for none."""
    if timeout is None:
        return -1
    if isinstance(timeout, str) or not hasattr(timeout, "__float__"):
        raise errors.ArgumentTypeError(f"timeout must be seconds or None, not {timeout!r}")
    if not float(timeout) >= 0:
        raise errors.ArgumentError(f"timeout must be 0 or more seconds, not {timeout}")
    return float(timeout)


def poll(
    call: str | None,
    mode: cython.int,
    ivars: object,
    cmp: object,
    value: object,
    vector: cython.bint,
    status: object,
    timeout: object,
) -> object:
    """Test a condition, or if ``call`` names the caller, wait for it."""
    job.check()
    name: str = "ivars" if mode >= ALL else "ivar"
    array: cnp.ndarray = checks.readable(ivars, name)
    checks.symmetric(array, name)
    dtype: cnp.dtype = array.descr
    if dtype.kind not in b"iub" or not cnp.PyArray_ISNOTSWAPPED(array):
        raise errors.DTypeError(f"{name} must hold integers in native byte order, not {dtype}")
    checks.aligned(array if mode >= ALL else checks.single(array, name), name)
    count: Py_ssize_t = checks.size_of(array)
    condition = declare(Condition)
    view_of(address(condition.view), array, count)
    condition.is_signed = dtype.kind == b"i"
    condition.outcomes = checks.named(_OUTCOMES, cmp, "cmp")
    condition.keys, condition.skipped = NULL, NULL
    if vector:
        keys: cnp.ndarray = _keys(value, array, condition.is_signed)
        condition.keys = cast(pointer[uint64_t], cnp.PyArray_DATA(keys))
    else:
        condition.key = _key(value, dtype, condition.is_signed)
    if status is not None:
        skipped: cnp.ndarray = _per_element(status, cnp.NPY_BOOL, count, "status")
        condition.skipped = cnp.PyArray_BYTES(skipped)
    limit: cython.double = seconds(timeout)

    # For ALL this is the first element not yet seen to compare; else the element's last value.
    state: uint64_t = 0
    answer = _look(address(condition), mode, address(state))
    if answer is None and call is None:
        job.transport.progress()
        answer = _look(address(condition), mode, address(state))
    if call is None:
        return answer is not None if mode in (ONE, ALL) else _final(answer, mode, state)
    if answer is None:
        wait: waiting.Wait = waiting.begin(cython.NULL, -1)
        wait.timeout = limit
        subject = None
        while (answer := _look(address(condition), mode, address(state))) is None:
            if subject is None and wait.serial:  # only a wait past its spinning pays for this
                subject = Waiting(call, array, condition.outcomes, value)
                wait.subject = cast(cython.p_void, subject)
            if checked(waiting.pause(address(wait))):
                subject = Waiting(call, array, condition.outcomes, value)
                raise TimeoutError(f"{call} waited {timeout} s for {subject}")
    return _final(answer, mode, state)


@cython.cfunc
def _final(answer: object, mode: cython.int, state: uint64_t) -> object:
    if mode == VALUE:
        return state
    if mode == SOME:
        return [] if answer is None else answer
    return None if answer is True else answer


@cython.cfunc
def _look(condition: pointer[Condition], mode: cython.int, state: pointer[uint64_t]) -> object:
    """Return None if the wait has to go on, and else True, an index or a list of them."""
    global _turn
    count: Py_ssize_t = condition.view.count
    key: uint64_t = 0
    if mode < ALL:
        return True if _compares(condition, 0, state) else None
    if mode == ALL:
        while cast(Py_ssize_t, state[0]) < count:
            skip: cython.bint = condition.skipped and condition.skipped[state[0]]
            if not skip and not _compares(condition, state[0], address(key)):
                return None
            state[0] += 1
        return True
    first: Py_ssize_t = 0
    if mode == ANY and count > 1:  # a fixed start, or one that steps on, could starve an element
        _turn += 1
        first = mix(mix(_turn, 0), 0) % count
    found: Any = None
    watched: cython.bint = False
    index: Py_ssize_t
    for index in range(first, first + count):
        at: Py_ssize_t = index - count if index >= count else index
        if condition.skipped and condition.skipped[at]:
            continue
        watched = True
        if _compares(condition, at, address(key)):
            if mode == ANY:
                return at
            found = found or []
            cast(list, found).append(at)
    return found if watched else True if mode == ANY else []


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _compares(condition: pointer[Condition], at: Py_ssize_t, key: pointer[uint64_t]) -> cython.bint:
    offset: Py_ssize_t = at * condition.view.step
    if condition.view.ndim:
        offset = run_at(address(condition.view), at).offset
    element: p_char = condition.view.data + offset
    size: Py_ssize_t = condition.view.itemsize
    bits: uint64_t
    if size == 8:
        bits = load(cast(pointer[uint64_t], element), ACQUIRE)
    elif size == 4:
        bits = load(cast(pointer[uint32_t], element), ACQUIRE)
    elif size == 2:
        bits = load(cast(pointer[uint16_t], element), ACQUIRE)
    else:
        bits = load(cast(pointer[uint8_t], element), ACQUIRE)
    key[0] = _widen(bits, size) ^ _TOP if condition.is_signed else bits
    wanted: uint64_t = condition.keys[at] if condition.keys else condition.key
    return condition.outcomes & (1 if key[0] < wanted else 2 if key[0] == wanted else 4)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _widen(bits: uint64_t, size: Py_ssize_t) -> uint64_t:
    """Extend the sign of an integer of ``size`` bytes."""
    return cast(int64_t, bits << (64 - 8 * size)) >> (64 - 8 * size)


@cython.cfunc
def _key(value: object, dtype: cnp.dtype, is_signed: cython.bint) -> uint64_t:
    bits: uint64_t = numbers.to_bits(value, INT64 if is_signed else UINT64, "value")
    size: Py_ssize_t = dtype.itemsize
    if size < 8 and (_widen(bits, size) != bits if is_signed else bits >> 8 * size):
        raise errors.ValueRangeError(f"value ({value!r}) does not fit dtype {dtype}")
    return bits ^ _TOP if is_signed else bits


@cython.cfunc
def _keys(values: object, array: cnp.ndarray, is_signed: cython.bint) -> cnp.ndarray:
    count: Py_ssize_t = checks.size_of(array)
    exact = numbers.exactly(values, array.descr, "values")
    keys: cnp.ndarray = _per_element(exact, cnp.NPY_UINT64, count, "values")
    words: pointer[uint64_t] = cast(pointer[uint64_t], cnp.PyArray_DATA(keys))
    at: Py_ssize_t
    for at in range(count if is_signed else 0):
        words[at] ^= _TOP
    return keys


@cython.cfunc
def _per_element(entries: object, type: cython.int, count: Py_ssize_t, name: str) -> cnp.ndarray:
    """Return a contiguous copy with an entry for each of ``count`` elements."""
    flags: cython.int = cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_FORCECAST | cnp.NPY_ARRAY_ENSURECOPY
    array: cnp.ndarray = cnp.PyArray_FROM_OTF(entries, type, flags)
    if checks.size_of(array) < count:
        raise errors.SizeError(f"{name} has {checks.size_of(array)} entries for {count} elements")
    return array
