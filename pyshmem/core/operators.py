# cython: language_level=3
"""The operations whose operands may be combined in any order, and their loops."""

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

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.operators import LOOP_COUNT, OP_COUNT, TYPE_COUNT, ReduceLoop

# Those of constants.OP come first.
UFUNCS = (
    np.bitwise_and,
    np.bitwise_or,
    np.bitwise_xor,
    np.maximum,
    np.minimum,
    np.add,
    np.multiply,
    np.fmax,
    np.fmin,
    np.logical_and,
    np.logical_or,
    np.logical_xor,
    np.logaddexp,
    np.logaddexp2,
    np.hypot,
    np.gcd,
)

_loops = declare(size_t[LOOP_COUNT])
_reducers = declare(dict, {})  # which own the loops


def loop_for(op: cython.int, type_number: cython.int, dtype: uint64_t) -> pointer[ReduceLoop]:
    """Return the loop for a dtype, given by number and by code, or NULL with the error held."""
    found: size_t = 0
    if op < OP_COUNT and 0 <= type_number < TYPE_COUNT:
        found = load(address(_loops[op * TYPE_COUNT + type_number]), ACQUIRE)
    return cast(pointer[ReduceLoop], found) if found else _make_loop(op, type_number, dtype)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _make_loop(op: cython.int, type_number: cython.int, code: uint64_t) -> pointer[ReduceLoop]:
    try:
        reducer: Reducer = _reducers.get((op, type_number))
        if reducer is None:
            reducer = _reducers.setdefault((op, type_number), Reducer(UFUNCS[op], dtype_of(code)))
    except BaseException as error:
        hold(error)
        return NULL
    loop: pointer[ReduceLoop] = address(reducer.loop)
    if op < OP_COUNT and 0 <= type_number < TYPE_COUNT:
        store(address(_loops[op * TYPE_COUNT + type_number]), cast(size_t, loop), RELEASE)
    return loop
