# cython: language_level=3
"""The allreduce of numbers and lists by a named op. All else goes on to reductions.py.

An array has a dtype, on which the members must agree. A number or a list has only contents: the
sum of nothing is the integer 0 where other PEs have floats, and an integer may have any size. So
the members first find the dtype that holds all their values. For one number that rides along
with the reduction itself (see core/scalars.py), which is all that is needed if they turn out to
have the same. The generators here are steps of a ``Task``.
"""

from __future__ import annotations

import functools
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, address, cast, declare, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.arguments import checks, reductions, results, values
from cython.cimports.pyshmem.arguments.collectives import op_index
from cython.cimports.pyshmem.arguments.task import starting, task_on
from cython.cimports.pyshmem.core import scalars
from cython.cimports.pyshmem.core.failures import raise_for
from cython.cimports.pyshmem.core.operators import OP_COUNT, OP_OR, OP_PROD, OP_SUM, loop_for
from cython.cimports.pyshmem.core.scalars import ARRAY, NUMPY_SCALAR, PYTHON_SCALAR, Number
from cython.cimports.pyshmem.core.staging import Collective
from cython.cimports.pyshmem.job import TeamCore, job
from cython.cimports.scoll.call import REDUCE, Call
from cython.cimports.scoll.checking.call_log import Kind
from cython.cimports.scoll.checking.codes import dtype_code
from cython.cimports.scoll.core.request import run
from cython.cimports.scoll.platform.status import raise_held

from pyshmem import call_kinds, errors
from pyshmem.arguments import dtypes
from pyshmem.arguments.rows import gathering
from pyshmem.core.collectives import CONTINUATIONS

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.allreduce import PyArray_Scalar, Task

cnp.import_array()

_ALLREDUCE = declare(Kind, call_kinds.ALLREDUCE)
_HEADER = declare(Kind, call_kinds.HEADERS[call_kinds.ALLREDUCE])
_NUMBERS = declare(Kind, call_kinds.ALLREDUCE_NUMBERS)
_BOOL = declare(cnp.dtype, np.dtype(np.bool_))
_INT64 = declare(cnp.dtype, np.dtype(np.int64))
_UINT64 = declare(cnp.dtype, np.dtype(np.uint64))
_FLOAT32 = declare(cnp.dtype, np.dtype(np.float32))
_FLOAT64 = declare(cnp.dtype, np.dtype(np.float64))

# The bits of the word that tells what the members' numbers are. Those below 24 are type numbers.
_PYTHON_INTEGER = declare(uint64_t, 1 << 24)
_BEYOND_FLOATS = declare(uint64_t, 1 << 25)
_ZEROS = declare(cython.int, 32)  # added to the type number of Python integers that are all 0
_BY_NUMBER = {np.dtype(char).num: np.dtype(char) for char in "?bBhHiIlLqQefdgFDGO"}
_OF_SCALAR = declare(dict, {np.dtype(char).type: np.dtype(char) for char in "?bBhHiIlLqQefdgFDG"})


def needs_no_task(x: object, op: object) -> cython.bint:
    """Tell whether this is a blocking allreduce of a float or an int by a named op."""
    return (type(x) is float or type(x) is int) and isinstance(op, str) and not starting()


def allreduce_at_once(x: Any, op: object, team: object) -> object:
    """Make such a call. As a rule one exchange settles it, of which a task would be a sixth."""
    core: TeamCore = job.team(team)
    index: cython.int = op_index(op)
    if not scalars.rides_along(index):
        return _continue(core, x, index, False)
    number = declare(Number)
    _describe_number(address(number), x, _FLOAT64 if type(x) is float else _INT64)
    collective = declare(Collective)
    collective.team = address(core.state)
    raise_for(scalars.plan_number(address(collective), address(number), index))
    raise_for(run(address(collective.request)))
    if not scalars.take_number(address(collective), address(number), index):
        alike: cython.bint = scalars.numbers_alike(address(collective), address(number), index)
        return _continue(core, x, index, alike)
    if type(x) is float:
        return number.real
    return number.whole


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _describe_number(number: pointer[Number], x: Any, dtype: cnp.dtype) -> cython.int:
    number.type_number, number.kind, number.itemsize = dtype.type_num, dtype.kind, dtype.itemsize
    overflow: cython.int = 0
    number.whole, number.real = 0, 0
    if dtype.kind in b"biuO":
        number.whole = PyLong_AsLongLongAndOverflow(int(x), address(overflow))
    elif dtype.kind == b"f" and dtype.itemsize <= 8:
        number.real = x
    number.oversized = overflow
    return 0


def allreduce(task: Task, x: Any) -> object:
    """Return the reduction of every member's ``x``."""
    if task.op >= OP_COUNT:
        return reductions.reduce(task, x)
    task.form = PYTHON_SCALAR
    if type(x) is float:
        return _number(task, x, _FLOAT64)
    if type(x) is int or type(x) is bool:
        return _number(task, x, _INT64 if type(x) is int else _BOOL)
    if cnp.PyArray_CheckExact(x) and cnp.PyArray_NDIM(x) and _is_number(cast(cnp.ndarray, x).descr):
        task.form = ARRAY
        return reductions.reduce_array(task, x)
    if (dtype := _OF_SCALAR.get(type(x))) is not None:
        task.form = NUMPY_SCALAR
        return _number(task, x, dtype)
    source: cnp.ndarray = values.array_of(x)
    task.form = values.form_of(x, source)
    if _is_number(source.descr) or source.descr.type_num == cnp.NPY_OBJECT:
        if cnp.PyArray_NDIM(source) == 0 and not isinstance(x, (str, bytes)):
            # Such as a complex number, a member of an IntEnum, or an array without axes.
            return _number(task, source[()] if task.form == ARRAY else source.item(), source.descr)
        if values.is_inferred(x):
            return results.follow(task, _inferring(task, source, True))
    return reductions.reduce_array(task, source)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_number(dtype: cnp.dtype) -> cython.bint:
    return 0 <= dtype.type_num < cnp.NPY_OBJECT or dtype.type_num == cnp.NPY_FLOAT16


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _set_loop(task: Task, op: cython.int, type_number: cython.int) -> cython.int:
    call: pointer[Call] = address(task.collective.request.call)
    call.loop = loop_for(op, type_number, call.dtype)
    return 0 if call.loop else raise_held()


@cython.cfunc
def _number(task: Task, x: Any, dtype: cnp.dtype) -> object:
    """Reduce one number, and return the result in ``task.form``."""
    if not scalars.rides_along(task.op):
        return results.follow(task, _finishing_number(task, x, False))
    if dtype.kind == b"b" and task.op == OP_SUM:
        x, dtype = np.int64(x) if isinstance(x, cnp.generic) else int(x), _INT64
    number: pointer[Number] = address(task.number)
    _describe_number(number, x, dtype)
    task.value = x
    raise_for(scalars.plan_number(address(task.collective), number, task.op))
    return task.run(_after_number)


@cython.cfunc
def _after_number(task: Task) -> object:
    number: pointer[Number] = address(task.number)
    if not scalars.take_number(address(task.collective), number, task.op):
        alike: cython.bint = scalars.numbers_alike(address(task.collective), number, task.op)
        return results.follow(task, _finishing_number(task, task.value, alike))
    if type(task.value) is float and task.out is None:
        return number.real
    if type(task.value) is int and task.out is None:
        return number.whole
    if task.form == NUMPY_SCALAR and number.itemsize == 8 and task.out is None:
        word: p_void = address(number.whole)
        if number.kind == b"f":
            word = address(number.real)
        return PyArray_Scalar(word, cnp.PyArray_DescrFromType(number.type_number), None)
    result: cnp.ndarray
    if number.type_number == cnp.NPY_FLOAT32:  # a cast in C is quicker, and does not warn
        result = cnp.PyArray_EMPTY(0, NULL, cnp.NPY_FLOAT32, 0)
        cast(cython.p_float, cnp.PyArray_DATA(result))[0] = number.real
    elif number.kind == b"f":
        result = cnp.PyArray_EMPTY(0, NULL, cnp.NPY_FLOAT64, 0)
        cast(cython.p_double, cnp.PyArray_DATA(result))[0] = number.real
    else:
        result = cnp.PyArray_EMPTY(0, NULL, cnp.NPY_INT64, 0)
        cast(pointer[int64_t], cnp.PyArray_DATA(result))[0] = number.whole
    if number.type_number != result.descr.type_num:
        result = cnp.PyArray_Cast(result, number.type_number)
    return results.delivered(task, values.in_form(task.form, result))


def _finishing_number(task: Task, x: Any, alike: bool) -> Generator[None, None, Any]:
    """Reduce a number that could not ride along. ``alike`` says that all have its dtype."""
    if alike:
        result = reductions.plan_reduction(task, values.array_of(x))
        yield
    else:
        result = yield from _inferring(task, values.array_of(x), not isinstance(x, cnp.generic))
    return np.asarray(result[()]) if task.form == ARRAY else values.in_form(task.form, result)


def _continue(team: Any, x: Any, op: int, alike: bool) -> object:
    """Go on with an allreduce that had no task, and that its first call did not settle."""
    task: Task = task_on(team)
    task.op, task.form = op, NUMPY_SCALAR if isinstance(x, cnp.generic) else PYTHON_SCALAR
    results.set_up(task, _ALLREDUCE, -1, None)
    return results.follow(task, _finishing_number(task, x, alike))


CONTINUATIONS["allreduce"] = _continue


def _inferring(task: Task, source: cnp.ndarray, python: bool) -> Generator[None, None, Any]:
    """Reduce numbers in the dtype that holds those of all members. ``python`` ones never wrap."""
    words: pointer[uint64_t] = task.collective.words
    _survey(source, python, words)
    task.plan_sync(_NUMBERS, None, checks.size_of(source), task.op, reductions.shape_code(source))
    scalars.plan_words(address(task.collective), REDUCE, 16)
    task.collective.request.call.dtype = dtype_code(_UINT64)
    _set_loop(task, OP_OR, cnp.NPY_UINT64)
    yield
    common: cnp.dtype = _common(words[0] & 0xFFFFFF or words[0] >> _ZEROS)
    if common.kind in b"fc" and words[0] & _BEYOND_FLOATS:
        raise errors.ValueRangeError(f"the x of some PE is an integer too large for {common}")
    if common.kind == b"O" or (common.kind in b"iu" and words[0] & _PYTHON_INTEGER):
        largest: Any = words[1]
        if task.op == OP_SUM:
            largest *= task.team.size
        elif task.op == OP_PROD:
            largest **= min(task.team.size, 64)
        if common.kind == b"O" or largest >> 63:
            return (yield from _reducing_unbounded(task, source))
    if source.descr is not common:
        source = cast(object, source).astype(common)
    target = reductions.plan_reduction(task, source)
    yield
    return target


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


def _reducing_unbounded(task: Task, source: Any) -> Generator[None, None, Any]:
    """Reduce integers whose result may not fit int64: every member gets all, and uses Python's."""
    everyone = yield from gathering(task, _HEADER, source[np.newaxis], True)
    results.count_whole(task, _ALLREDUCE, REDUCE, source.nbytes)
    result = reductions.exactly_reduced(task.op, everyone)
    return result if source.ndim else np.array(result, object)
