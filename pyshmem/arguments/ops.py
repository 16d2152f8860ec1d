# cython: language_level=3
"""The ``op`` of a collective on values: a name, a ufunc or a function.

``task.op`` is its place in ``UFUNCS``, where the operands may come in any order, or else a hash of
its name. ``task.function`` is the ufunc or function, if one was given.
"""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, declare, pointer
from cython.cimports import numpy as cnp
from cython.cimports.pyshmem.arguments.collectives import op_index
from cython.cimports.pyshmem.core.operators import OP_COUNT, OP_PROD, OP_SUM, loop_for
from cython.cimports.scoll.checking.codes import dtype_code
from cython.cimports.scoll.platform.status import raise_held

from pyshmem import call_kinds, errors
from pyshmem.core.operators import UFUNCS

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.ops import DType, ReduceLoop, Task

cnp.import_array()

_BOOL = declare(cnp.dtype, np.dtype(np.bool_))
_INT64 = declare(cnp.dtype, np.dtype(np.int64))
_HASHED = declare(cython.int, 1 << 30)
_PLACES = declare(dict, {ufunc: place for place, ufunc in enumerate(UFUNCS)})
_LOGICAL = declare(tuple, (np.logical_and, np.logical_or, np.logical_xor))
_ufunc = declare(type, np.ufunc)
_codes = declare(dict, {})

for _place in range(OP_COUNT, len(UFUNCS)):
    call_kinds.OP_NAMES[_place] = UFUNCS[_place].__name__


def choose(task: Task, op: Any) -> cython.int:
    """Take an ``op`` argument."""
    if not callable(op):
        task.op = op_index(op)
        return 0
    task.function = op
    if type(op) is _ufunc:
        if op in _PLACES:
            task.op = _PLACES[op]
            return 0
        if op.nin != 2 or op.nout != 1:
            raise errors.ArgumentError(f"op must make one array of two, unlike {op.__name__}")
    name = getattr(op, "__name__", None) or type(op).__name__
    if name not in _codes:
        code = _HASHED | zlib.crc32(name.encode(errors="replace")) % _HASHED
        call_kinds.OP_NAMES[code] = name
        _codes[name] = code
    task.op = _codes[name]
    return 0


def loop_of(task: Task, dtype: DType) -> pointer[ReduceLoop]:
    """Return the compiled loop of the op, or NULL if ``task.function`` has to be called."""
    if task.op >= _HASHED:
        return NULL
    loop: pointer[ReduceLoop] = loop_for(task.op, dtype.type_num, dtype_code(dtype))
    if not loop:
        try:
            raise_held()
        except errors.DTypeError:
            if task.function is None:
                raise
    return loop


def operand_dtype(task: Task, dtype: DType) -> DType:
    """Return the dtype in which the op takes elements, which is that of NumPy's ``reduce``."""
    if dtype.type_num == cnp.NPY_BOOL and task.op in (OP_SUM, OP_PROD):
        return _INT64
    if OP_COUNT <= task.op < _HASHED and task.function in _LOGICAL:
        return _BOOL
    return dtype


def identity(task: Task, dtype: DType) -> Any:
    """Return the op's result for no operands, as an array without axes, or None if it has none."""
    ufunc = UFUNCS[task.op] if task.op < _HASHED else task.function
    if ufunc in (np.maximum, np.fmax, np.minimum, np.fmin):
        return _extreme(dtype, ufunc in (np.minimum, np.fmin))
    value = ufunc.identity if type(ufunc) is _ufunc else None
    if value is None or dtype.kind in b"SUM":
        return None
    return np.array(value).astype(dtype)  # which wraps the -1 of bitwise_and


@cython.cfunc
def _extreme(dtype: Any, greatest: cython.bint) -> object:
    """Return the least or the greatest value of a dtype, or None if that is not known."""
    if dtype.kind in "iu":
        return np.array(np.iinfo(dtype).max if greatest else np.iinfo(dtype).min, dtype)
    if dtype.kind in "mM":  # the least int64 is NaT
        return np.array(2**63 - 1 if greatest else 1 - 2**63).astype(dtype)
    if dtype.kind == "b":
        return np.array(greatest, dtype)
    bound = np.inf if greatest else -np.inf
    with np.errstate(invalid="ignore"):
        value = np.array(complex(bound, bound) if dtype.kind == "c" else bound).astype(dtype)
    return value if dtype.kind == "c" or value.astype(float) == bound else None
