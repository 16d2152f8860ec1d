# cython: language_level=3
"""The reduction that returns a value.

An array has a dtype, on which the members must agree. A number or a list has only contents: the
sum of nothing is the integer 0 where other PEs have floats, and an integer may have any size. So
the members first find the dtype that holds all their values. For one number that rides along
with the reduction itself, which is all that is needed if they turn out to have the same.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_double, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.arguments import checks, exchange, staging
from cython.cimports.pyshmem.arguments.staging import Plan
from cython.cimports.scoll.checking.call_log import Kind
from cython.cimports.scoll.core.call import REDUCE, Call

from pyshmem import call_kinds, errors
from pyshmem.arguments import dtypes
from pyshmem.constants import OP

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.allreduce import PyArray_Scalar, TeamCore

cnp.import_array()

_ALLREDUCE = declare(Kind, call_kinds.ALLREDUCE)
_NUMBERS = declare(Kind, call_kinds.ALLREDUCE_NUMBERS)
_AND = declare(cython.int, staging.op_index(OP.AND))
_OR = declare(cython.int, staging.op_index(OP.OR))
_XOR = declare(cython.int, staging.op_index(OP.XOR))
_SUM = declare(cython.int, staging.op_index(OP.SUM))
_PROD = declare(cython.int, staging.op_index(OP.PROD))
_BOOL = declare(cnp.dtype, np.dtype(np.bool_))
_INT64 = declare(cnp.dtype, np.dtype(np.int64))
_UINT64 = declare(cnp.dtype, np.dtype(np.uint64))
_FLOAT32 = declare(cnp.dtype, np.dtype(np.float32))
_FLOAT64 = declare(cnp.dtype, np.dtype(np.float64))
_EXACT = declare(int64_t, 2**53)  # float64 holds every integer up to this
_OVERSIZED = declare(int64_t, 255)  # in place of a type number: an integer too large to ride along

# The bits of the word that tells what the members' numbers are. Those below 24 are type numbers.
_PYTHON_INTEGER = declare(uint64_t, 1 << 24)
_BEYOND_FLOATS = declare(uint64_t, 1 << 25)
_ZEROS = declare(cython.int, 32)  # added to the type number of Python integers that are all 0
_BY_NUMBER = {np.dtype(char).num: np.dtype(char) for char in "?bBhHiIlLqQefdgFDGO"}
_OF_SCALAR = declare(dict, {np.dtype(char).type: np.dtype(char) for char in "?bBhHiIlLqQefdgFDG"})


def allreduce(team: TeamCore, x: Any, op: cython.int) -> object:
    """Return the reduction of every member's ``x``."""
    if type(x) is float:
        return _number(team, x, op, _FLOAT64)
    if type(x) is int or type(x) is bool:
        return _number(team, x, op, _INT64 if type(x) is int else _BOOL)
    if cnp.PyArray_CheckExact(x) and cnp.PyArray_NDIM(x):
        return _reduced(team, x, op)
    dtype: cnp.dtype = _OF_SCALAR.get(type(x))
    if dtype is not None:
        return _number(team, x, op, dtype)
    source: cnp.ndarray = exchange.array_of(x)
    if _is_number(source.descr) or source.descr.type_num == cnp.NPY_OBJECT:
        if cnp.PyArray_NDIM(source) == 0 and not isinstance(x, (str, bytes)):
            if exchange.is_inferred(x):  # such as a complex number or a member of an IntEnum
                return _number(team, source.item(), op, source.descr)
            return np.asarray(_number(team, source[()], op, source.descr))
        if exchange.is_inferred(x):
            return _inferred(team, source, op, True)
    return exchange.in_form(exchange.form_of(x, source), _reduced(team, source, op))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_number(dtype: cnp.dtype) -> cython.bint:
    return 0 <= dtype.type_num < cnp.NPY_OBJECT or dtype.type_num == cnp.NPY_FLOAT16


@cython.cfunc
def _reduced(team: TeamCore, source: cnp.ndarray, op: cython.int) -> cnp.ndarray:
    """Reduce arrays that have to agree in dtype and shape."""
    if source.descr.type_num >= cnp.NPY_OBJECT:
        checks.movable(source.descr)
    elif source.descr.type_num == cnp.NPY_BOOL and op in (_SUM, _PROD):
        source = cnp.PyArray_Cast(source, cnp.NPY_INT64)
    reducer = staging.reducer_for(op, source.descr)
    count: Py_ssize_t = checks.size_of(source)
    target: cnp.ndarray = exchange.rows_like(source, -1)
    plan = declare(Plan)
    staging.plan(address(plan), REDUCE, target, count, source, count, count)
    plan.first, plan.second = op, _shape_code(source)
    staging.run(team, _ALLREDUCE, address(plan), source.descr, reducer, target, source)
    return target


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _shape_code(array: cnp.ndarray) -> int64_t:
    return exchange.shape_code(array, 0) if cnp.PyArray_NDIM(array) > 1 else 0


@cython.cfunc
def _number(team: TeamCore, x: Any, op: cython.int, dtype: cnp.dtype) -> object:
    """Reduce one number, beside two words that come out telling whether all had its dtype.

    For a sum they are the type number and its square, and otherwise the type number and its
    complement. No such words exist for a product or an exclusive OR.
    """
    if op in (_XOR, _PROD):
        return _scalar(x, _inferred(team, exchange.array_of(x), op, not isinstance(x, cnp.generic)))
    if dtype.kind == b"b" and op == _SUM:
        x, dtype = np.int64(x) if isinstance(x, cnp.generic) else int(x), _INT64
    bitwise: cython.bint = op in (_AND, _OR)
    integer: cython.bint = dtype.kind in b"biuO"
    real: cython.bint = dtype.kind == b"f" and dtype.itemsize <= 8 and not bitwise
    code: int64_t = dtype.type_num
    whole: int64_t = 0
    if integer:
        overflow: cython.int = 0
        whole = PyLong_AsLongLongAndOverflow(int(x), address(overflow))
        limit: int64_t = _EXACT // team.size if op == _SUM else _EXACT
        if overflow or not (bitwise or -limit <= whole <= limit):
            code = _OVERSIZED

    room: bytes = PyBytes_FromStringAndSize(NULL, 24)
    reals: p_double = cast(p_double, cast(p_char, room))
    words: pointer[int64_t] = cast(pointer[int64_t], cast(p_char, room))
    alike: cython.bint
    if bitwise:
        words[0], words[1], words[2] = whole, code, ~code
        _reduce_words(team, room, op, _INT64, 1, op, 0)
        alike, whole = words[1] == ~words[2], words[0]
    else:
        reals[0] = cast(cython.double, x) if real else whole
        reals[1], reals[2] = code, code * code if op == _SUM else -code
        _reduce_words(team, room, op, _FLOAT64, 1, op, 0)
        if op == _SUM:
            alike = reals[1] == team.size * code and reals[2] == team.size * code * code
        else:
            alike = reals[1] == -reals[2]
    if not alike or code == _OVERSIZED:
        return _scalar(x, _inferred(team, exchange.array_of(x), op, not isinstance(x, cnp.generic)))
    if not (integer or real):
        return _scalar(x, _reduced(team, exchange.array_of(x), op))

    team.router.recount(_ALLREDUCE, dtype.itemsize)
    if integer and not bitwise:
        whole = cast(int64_t, reals[0])
    if type(x) is float:
        return reals[0]
    if type(x) is int:
        return whole
    if type(x) is bool:
        return whole != 0
    if dtype is _FLOAT64 or dtype is _INT64 or dtype is _FLOAT32:
        if dtype is _INT64:
            words[0] = whole
        elif dtype is _FLOAT32:
            single: cython.float = reals[0]
            memcpy(words, address(single), 4)
        return PyArray_Scalar(words, dtype, NULL)
    result: cnp.ndarray = cnp.PyArray_EMPTY(0, NULL, cnp.NPY_FLOAT64 if real else cnp.NPY_INT64, 0)
    cast(pointer[int64_t], cnp.PyArray_DATA(result))[0] = words[0] if real else whole
    return _scalar(x, cnp.PyArray_Cast(result, dtype.type_num))


@cython.cfunc
def _scalar(x: object, result: cnp.ndarray) -> object:
    """Return the element of ``result`` as a scalar of NumPy or of Python, as ``x`` is."""
    numpy: cython.bint = isinstance(x, cnp.generic)
    return exchange.in_form(exchange.NUMPY_SCALAR if numpy else exchange.PYTHON_SCALAR, result)


@cython.cfunc
@cython.exceptval(-1)
def _reduce_words(
    team: TeamCore,
    room: bytes,
    op: cython.int,
    dtype: cnp.dtype,
    count: int64_t,
    called: cython.int,
    shape: int64_t,
) -> cython.int:
    """Reduce ``room`` in place. The last three arguments are what the members must agree on."""
    reducer = staging.reducer_for(op, dtype)
    call: Call = team.router.open(_NUMBERS, None, count, called, shape)
    call.aim(REDUCE, room, room, len(room))
    call.dtype, call.reducer = dtype, reducer
    return team.router.run(room, None)


@cython.cfunc
def _inferred(team: TeamCore, source: cnp.ndarray, op: cython.int, python: cython.bint) -> Any:
    """Reduce numbers in the dtype that holds those of all members. ``python`` ones never wrap."""
    room: bytes = PyBytes_FromStringAndSize(NULL, 16)
    words: pointer[uint64_t] = cast(pointer[uint64_t], cast(p_char, room))
    _survey(source, python, words)
    _reduce_words(team, room, _OR, _UINT64, checks.size_of(source), op, _shape_code(source))
    common: cnp.dtype = _common(words[0] & 0xFFFFFF or words[0] >> _ZEROS)
    if common.kind in b"fc" and words[0] & _BEYOND_FLOATS:
        raise errors.ValueRangeError(f"the x of some PE is an integer too large for {common}")
    if common.kind == b"O" or (common.kind in b"iu" and words[0] & _PYTHON_INTEGER):
        largest: Any = words[1]
        if op == _SUM:
            largest *= team.size
        elif op == _PROD:
            largest **= min(team.size, 64)
        if common.kind == b"O" or largest >> 63:
            return _unbounded(team, source, op)
    if source.descr is not common:
        source = cast(object, source).astype(common)
    return _reduced(team, source, op)


@cython.cfunc
@cython.exceptval(-1)
def _survey(source: cnp.ndarray, python: cython.bint, words: pointer[uint64_t]) -> cython.int:
    """Fill one word with what the numbers are, and one with the OR of integers' magnitudes."""
    number: cython.int = source.descr.type_num
    words[0] = words[1] = 0
    if source.descr.kind in b"biuO":
        largest: Any = 0
        for item in cast(object, source).ravel().tolist():
            if isinstance(item, int):
                largest |= abs(item)
            elif isinstance(item, float):
                number = cnp.NPY_FLOAT64
            else:
                raise errors.DTypeError("x must hold numbers, not strings")
        words[1] = min(largest, 2**64 - 1)
        if largest.bit_length() > 1023:
            words[0] |= _BEYOND_FLOATS
        if python and largest and number != cnp.NPY_BOOL:
            words[0] |= _PYTHON_INTEGER
        elif python and not largest:
            number += _ZEROS
    words[0] |= cast(uint64_t, 1) << number
    return 0


@functools.cache
def _common(numbers: Any) -> Any:
    """Return the dtype for numbers whose type numbers are the bits that are set."""
    found = [dtype for number, dtype in _BY_NUMBER.items() if numbers >> number & 1]
    if any([dtype.kind in "fc" for dtype in found]):
        found = [_FLOAT64 if dtype.kind == "O" else dtype for dtype in found]
    return dtypes.promoted(found)


@cython.cfunc
def _unbounded(team: TeamCore, source: Any, op: cython.int) -> Any:
    """Reduce integers whose result may not fit int64: every member gets all, and uses Python's."""
    everyone: Any = exchange.allgather(team, source[np.newaxis], True)
    result = np.asarray(staging.ufunc_of(op).reduce(everyone.astype(object)), object)
    if result.ndim == 0:
        return result
    try:
        return result.astype(_INT64)
    except OverflowError:
        raise errors.ValueRangeError(
            "the result does not fit int64; reduce the integers one by one, or as floats"
        ) from None
