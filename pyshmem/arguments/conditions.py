# cython: language_level=3
"""The arguments of waits and tests."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_const_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.arguments import checks, integers, numbers
from cython.cimports.pyshmem.core import conditions
from cython.cimports.pyshmem.core.conditions import ALL, ANY, SOME, Condition
from cython.cimports.pyshmem.core.failures import raise_for
from cython.cimports.pyshmem.job import job
from cython.cimports.pyshmem.transport.atomic import INT64, UINT64
from cython.cimports.pyshmem.transport.view import view_of
from cython.cimports.scoll.platform.status import OK, TIMED_OUT

from pyshmem import errors
from pyshmem.constants import CMP
from pyshmem.core.conditions import SYMBOLS

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.conditions import ONE, VALUE

cnp.import_array()

# The outcomes that each way of writing a comparison accepts.
_OUTCOMES = declare(
    dict,
    {
        key: outcomes
        for member, (outcomes, symbol) in zip(CMP, SYMBOLS.items(), strict=True)
        for key in (member, member.name.lower(), symbol)
    },
)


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
    call: p_const_char,
    mode: cython.int,
    ivars: object,
    cmp: object,
    value: object,
    vector: cython.bint,
    status: object,
    timeout: object,
) -> object:
    """Wait for a condition in the name of ``call``, or if that is NULL, test it."""
    job.check()
    single: cython.bint = mode in (ONE, VALUE)
    name: str = "ivar" if single else "ivars"
    array: cnp.ndarray = checks.readable(ivars, name)
    dtype: cnp.dtype = array.descr
    if dtype.kind not in b"iub" or not cnp.PyArray_ISNOTSWAPPED(array):
        raise errors.DTypeError(f"{name} must hold integers in native byte order, not {dtype}")
    count: Py_ssize_t = checks.size_of(checks.single(array, name) if single else array)
    condition = declare(Condition)
    view_of(address(condition.view), array, count)
    condition.call, condition.mode = call, ALL if single else mode
    condition.is_signed = dtype.kind == b"i"
    condition.outcomes = integers.named(_OUTCOMES, cmp, "cmp")
    condition.values, condition.skipped = NULL, NULL
    if vector:
        exact = numbers.exactly(value, dtype, "values")
        values: cnp.ndarray = _per_element(exact, cnp.NPY_UINT64, count, "values")
        condition.values = cast(pointer[uint64_t], cnp.PyArray_DATA(values))
    else:
        condition.value = _value(value, dtype, condition.is_signed)
    if status is not None:
        skipped: cnp.ndarray = _per_element(status, cnp.NPY_BOOL, count, "status")
        condition.skipped = cnp.PyArray_BYTES(skipped)
    index: int64_t = 0
    condition.found = address(index)
    if mode == SOME:
        room: cnp.npy_intp = count
        indices: cnp.ndarray = cnp.PyArray_EMPTY(1, address(room), cnp.NPY_INT64, 0)
        condition.found = cast(pointer[int64_t], cnp.PyArray_DATA(indices))

    outcome: cython.int = (
        conditions.wait(address(condition), seconds(timeout))
        if call
        else conditions.test(address(condition))
    )
    if outcome == TIMED_OUT:
        awaited = conditions.describe(address(condition))
        raise TimeoutError(f"{awaited.call} waited {timeout} s for {awaited}")
    raise_for(outcome)
    if mode == SOME:
        return [condition.found[at] for at in range(condition.count)]
    if mode == ANY:
        return index if condition.count else None
    if mode == VALUE:
        return condition.seen
    return None if call else outcome == OK


@cython.cfunc
def _value(value: object, dtype: cnp.dtype, is_signed: cython.bint) -> uint64_t:
    bits: uint64_t = numbers.to_bits(value, INT64 if is_signed else UINT64, "value")
    spare: cython.int = 64 - 8 * dtype.itemsize
    shifted: uint64_t = bits << spare
    if bits != (cast(uint64_t, cast(int64_t, shifted) >> spare) if is_signed else shifted >> spare):
        raise errors.ValueRangeError(f"value ({value!r}) does not fit dtype {dtype}")
    return bits


@cython.cfunc
def _per_element(entries: object, type: cython.int, count: Py_ssize_t, name: str) -> cnp.ndarray:
    """Return a contiguous copy with an entry for each of ``count`` elements."""
    flags: cython.int = cnp.NPY_ARRAY_CARRAY | cnp.NPY_ARRAY_FORCECAST | cnp.NPY_ARRAY_ENSURECOPY
    array: cnp.ndarray = cnp.PyArray_FROM_OTF(checks.values(entries, name), type, flags)
    if checks.size_of(array) < count:
        raise errors.SizeError(f"{name} has {checks.size_of(array)} entries for {count} elements")
    return array
