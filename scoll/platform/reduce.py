# cython: language_level=3
"""Reducing with NumPy's own inner loops, which are vectorised and define the right answer."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, cast, declare, p_char, p_float
from cython.cimports import numpy as cnp
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.scoll.platform.intrinsics import (
    converts_halves,
    end_converting,
    narrow8,
    widen8,
)

from scoll.errors import DTypeError

_X87_BYTES = declare(Py_ssize_t, 10)


class Reducer:
    """A binary ufunc on aligned elements of one native dtype."""

    def __init__(self, ufunc: Any, dtype: Any) -> None:
        signature = f"{dtype.char}{dtype.char}->{dtype.char}"
        if signature not in ufunc.types or dtype.hasobject:
            raise DTypeError(
                f"numpy.{ufunc.__name__} is not defined for {dtype}; convert the array"
            )
        # NumPy's own float16 loops also work in float32, but convert one element at a time.
        self.halves = dtype.char == "e" and converts_halves()
        index: Py_ssize_t = ufunc.types.index("ff->f" if self.halves else signature)
        self.loop = cast(cnp.ufunc, ufunc).functions[index]
        self.data = cast(cnp.ufunc, ufunc).data[index]
        self.ufunc = ufunc
        self.itemsize = dtype.itemsize
        self.padded = dtype.char in "gG" and np.finfo(dtype).nmant == 63

    def apply(self, out: p_char, left: p_char, right: p_char, nbytes: Py_ssize_t) -> cython.void:
        """Combine ``left`` and ``right`` into ``out``, which may be either of them."""
        at: Py_ssize_t
        if self.halves:
            for at in range(0, nbytes, 1024):
                self.apply_halves(out + at, left + at, right + at, min(1024, nbytes - at))
            return
        self.run(out, left, right, nbytes // self.itemsize, self.itemsize)
        if self.padded:  # the loops leave anything there, and every PE must get the same bits
            for at in range(0, nbytes, 16):
                memset(out + at + _X87_BYTES, 0, 16 - _X87_BYTES)

    def apply_halves(
        self, out: p_char, left: p_char, right: p_char, nbytes: Py_ssize_t
    ) -> cython.void:
        """Combine up to 512 elements of float16."""
        first = declare(cython.float[512])
        second = declare(cython.float[512])
        _widen(first, left, nbytes)
        _widen(second, right, nbytes)
        self.run(cast(p_char, first), cast(p_char, first), cast(p_char, second), nbytes // 2, 4)
        _narrow(out, first, nbytes)

    def run(
        self, out: p_char, left: p_char, right: p_char, count: cnp.npy_intp, step: cnp.npy_intp
    ) -> cython.void:
        arrays = declare(p_char[3], [left, right, out])
        steps = declare(cnp.npy_intp[3], [step, step, step])
        self.loop(arrays, cython.address(count), steps, self.data)


@cython.cfunc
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
