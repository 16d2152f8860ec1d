# cython: language_level=3
"""Reducing with NumPy's own inner loops, which are vectorised and define the right answer."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, cast, declare, p_char, p_float, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.pycapsule import PyCapsule_GetPointer, PyCapsule_IsValid
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.scoll.platform.call_info import CallInfo
from cython.cimports.scoll.platform.intrinsics import (
    converts_halves,
    end_converting,
    narrow8,
    widen8,
)

from scoll.errors import DTypeError

if TYPE_CHECKING:
    from cython.cimports.scoll.platform.reduce import InnerLoop, ReduceLoop

_X87_BYTES = declare(Py_ssize_t, 10)
_FIRST_USER_TYPE = 256
_capsules: list[Any] = []  # which own the loops of other packages' dtypes


class Reducer:
    """Owns the ``loop`` of a binary ufunc, for aligned elements of one dtype in native order."""

    def __init__(self, ufunc: Any, dtype: Any) -> None:
        signature = f"{dtype.char}{dtype.char}->{dtype.char}"
        foreign = not 0 <= dtype.num < _FIRST_USER_TYPE  # its character may be one of NumPy's
        info: pointer[CallInfo] = _foreign_loop(ufunc, dtype) if foreign else NULL
        if not (info != NULL if foreign else signature in ufunc.types) or dtype.hasobject:
            raise DTypeError(
                f"numpy.{ufunc.__name__} is not defined for {dtype}; convert the array"
            )
        self.ufunc = ufunc
        loop: pointer[ReduceLoop] = cython.address(self.loop)
        loop.itemsize, loop.alignment, loop.kind = dtype.itemsize, dtype.alignment, ord(dtype.kind)
        loop.ufunc = cast(p_void, ufunc)
        if foreign:
            loop.function, loop.data, loop.kind = _run_foreign, info, ord("V")
            return
        # NumPy's own float16 loops also work in float32, but convert one element at a time.
        loop.halves = dtype.char == "e" and "ff->f" in ufunc.types and converts_halves()
        index: Py_ssize_t = ufunc.types.index("ff->f" if loop.halves else signature)
        loop.function = cast(InnerLoop, cast(p_void, cast(cnp.ufunc, ufunc).functions[index]))
        loop.data = cast(cnp.ufunc, ufunc).data[index]
        loop.padded = dtype.char in "gG" and np.finfo(dtype).nmant == 63


@cython.cfunc
@cython.exceptval(check=True)
def _foreign_loop(ufunc: Any, dtype: Any) -> pointer[CallInfo]:
    """Find the loop that a package has given a ufunc for its dtype, if it runs without the GIL."""
    if 64 % max(1, dtype.itemsize):  # algorithms cut arrays at multiples of 64 bytes
        return NULL
    native = dtype if dtype.isnative else dtype.newbyteorder("=")
    try:
        resolved, capsule = ufunc._resolve_dtypes_and_context((native, native, None))
    except TypeError:
        return NULL
    if resolved != (native,) * 3 or not PyCapsule_IsValid(capsule, b"numpy_1.24_ufunc_call_info"):
        return NULL
    ufunc._get_strided_loop(capsule)
    _capsules.append(capsule)
    info = cast(pointer[CallInfo], PyCapsule_GetPointer(capsule, b"numpy_1.24_ufunc_call_info"))
    # Older versions of ml_dtypes flag all their dtypes, but their arithmetic is plain C++.
    return NULL if info.needs_gil and dtype.type.__module__ != "ml_dtypes" else info


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_foreign(
    arrays: pointer[p_char],
    count: pointer[cnp.npy_intp],
    steps: pointer[cnp.npy_intp],
    data: p_void,
) -> cython.void:
    info: pointer[CallInfo] = cast(pointer[CallInfo], data)
    info.function(info.context, arrays, count, steps, info.data)


def combine(
    loop: pointer[ReduceLoop], out: p_char, left: p_char, right: p_char, nbytes: Py_ssize_t
) -> cython.void:
    """Combine ``left`` and ``right`` into ``out``, which may be either of them."""
    at: Py_ssize_t
    if loop.halves:
        for at in range(0, nbytes, 1024):
            _combine_halves(loop, out + at, left + at, right + at, min(1024, nbytes - at))
        return
    _run(loop, out, left, right, nbytes // loop.itemsize, loop.itemsize)
    if loop.padded:  # the loops leave anything there, and every PE must get the same bits
        for at in range(0, nbytes, 16):
            memset(out + at + _X87_BYTES, 0, 16 - _X87_BYTES)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _combine_halves(
    loop: pointer[ReduceLoop], out: p_char, left: p_char, right: p_char, nbytes: Py_ssize_t
) -> cython.void:
    """Combine up to 512 elements of float16."""
    first = declare(cython.float[512])
    second = declare(cython.float[512])
    _widen(first, left, nbytes)
    _widen(second, right, nbytes)
    _run(loop, cast(p_char, first), cast(p_char, first), cast(p_char, second), nbytes // 2, 4)
    _narrow(out, first, nbytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run(
    loop: pointer[ReduceLoop],
    out: p_char,
    left: p_char,
    right: p_char,
    count: cnp.npy_intp,
    step: cnp.npy_intp,
) -> cython.void:
    arrays = declare(p_char[3])
    steps = declare(cnp.npy_intp[3])
    arrays[0], arrays[1], arrays[2] = left, right, out
    steps[0] = steps[1] = steps[2] = step
    loop.function(arrays, cython.address(count), steps, loop.data)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _widen(target: p_float, source: p_char, nbytes: Py_ssize_t) -> cython.void:
    whole: Py_ssize_t = nbytes // 16
    at: Py_ssize_t
    for at in range(whole):
        widen8(target + 8 * at, source + 16 * at)
    if nbytes % 16:
        rest = declare(cython.char[16])
        memset(rest, 0, 16)
        memcpy(rest, source + 16 * whole, nbytes % 16)
        widen8(target + 8 * whole, rest)
    end_converting()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _narrow(target: p_char, source: p_float, nbytes: Py_ssize_t) -> cython.void:
    whole: Py_ssize_t = nbytes // 16
    at: Py_ssize_t
    for at in range(whole):
        narrow8(target + 16 * at, source + 8 * at)
    if nbytes % 16:
        rest = declare(cython.char[16])
        narrow8(rest, source + 8 * whole)
        memcpy(target + 16 * whole, rest, nbytes % 16)
    end_converting()
