# cython: language_level=3
"""Reducing with NumPy's own inner loops, which are vectorised and define the right answer."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t, cast, declare, p_char
from cython.cimports import numpy as cnp
from cython.cimports.libc.string import memset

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
        index: Py_ssize_t = ufunc.types.index(signature)
        self.loop = cast(cnp.ufunc, ufunc).functions[index]
        self.data = cast(cnp.ufunc, ufunc).data[index]
        self.ufunc = ufunc
        self.itemsize = dtype.itemsize
        self.padded = dtype.char in "gG" and np.finfo(dtype).nmant == 63

    def apply(self, out: p_char, left: p_char, right: p_char, nbytes: Py_ssize_t) -> cython.void:
        """Combine ``left`` and ``right`` into ``out``, which may be either of them."""
        arrays = declare(p_char[3], [left, right, out])
        steps = declare(cnp.npy_intp[3], [self.itemsize, self.itemsize, self.itemsize])
        count: cnp.npy_intp = nbytes // self.itemsize
        self.loop(arrays, cython.address(count), steps, self.data)
        at: Py_ssize_t
        if self.padded:  # the loops leave anything there, and every PE must get the same bits
            for at in range(0, nbytes, 16):
                memset(out + at + _X87_BYTES, 0, 16 - _X87_BYTES)
