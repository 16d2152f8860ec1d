# cython: language_level=3
"""The named operations of reductions, and their loops for NumPy's own dtypes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np
from cython import NULL, address, cast, declare, pointer, size_t
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.scoll.checking.codes import dtype_of
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, RELEASE, load, store
from cython.cimports.scoll.platform.reduce import Reducer
from cython.cimports.scoll.platform.status import hold

from pyshmem import errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.operators import LOOP_COUNT, TYPE_COUNT, ReduceLoop

UFUNCS = (
    np.bitwise_and,
    np.bitwise_or,
    np.bitwise_xor,
    np.maximum,
    np.minimum,
    np.add,
    np.multiply,
)

_loops = declare(size_t[LOOP_COUNT])
_reducers = declare(list, [])  # which own the loops


def loop_for(op: cython.int, type_number: cython.int, dtype: uint64_t) -> pointer[ReduceLoop]:
    """Return the loop for a dtype, given by number and by code, or NULL with the error held."""
    found: size_t = 0
    if 0 <= type_number < TYPE_COUNT:
        found = load(address(_loops[op * TYPE_COUNT + type_number]), ACQUIRE)
    return cast(pointer[ReduceLoop], found) if found else _make_loop(op, type_number, dtype)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _make_loop(op: cython.int, type_number: cython.int, code: uint64_t) -> pointer[ReduceLoop]:
    try:
        dtype = dtype_of(code)
        if not 0 <= type_number < TYPE_COUNT:  # its character may be that of one of NumPy's loops
            raise errors.DTypeError(f"reductions take only NumPy's own dtypes; convert the {dtype}")
        reducer: Reducer = Reducer(UFUNCS[op], dtype)
    except BaseException as error:
        hold(error)
        return NULL
    _reducers.append(reducer)
    loop: pointer[ReduceLoop] = address(reducer.loop)
    store(address(_loops[op * TYPE_COUNT + type_number]), cast(size_t, loop), RELEASE)
    return loop
