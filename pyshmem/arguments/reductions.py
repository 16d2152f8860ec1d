# cython: language_level=3
"""Reductions and scans that return a value. ``task.kind`` says which members get what.

There are three ways, and the generators among them are steps of a ``Task``:

- Arrays whose op has a compiled loop make one call of scoll.
- For any other op the arrays are gathered, a few at a time, and each member that wants a result
  applies the op from left to right. So it need not commute or associate, and sees whole arrays.
- Scalars and lists, whose dtypes may differ between the members, are all gathered at once. Only
  an allreduce by a named op has a shorter way, in allreduce.py.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.arguments import checks, envelopes, ops, results, values
from cython.cimports.pyshmem.core.operators import OP_COUNT
from cython.cimports.pyshmem.core.scalars import ARRAY, PYTHON_SCALAR
from cython.cimports.pyshmem.heap.block import new_array
from cython.cimports.scoll.call import (
    COLLECT,
    GATHER,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_TO,
    SCAN,
    Call,
    Part,
)
from cython.cimports.scoll.checking.call_log import Kind
from cython.cimports.scoll.checking.codes import mix
from cython.cimports.scoll.platform.reduce import ReduceLoop, combine

from pyshmem import call_kinds, errors
from pyshmem.arguments.rows import gathering
from pyshmem.core.operators import UFUNCS

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.reductions import Task, ndarray

cnp.import_array()

_ALLREDUCE = declare(Kind, call_kinds.ALLREDUCE)
_REDUCE_SCATTER = declare(Kind, call_kinds.REDUCE_SCATTER)
_REDUCE_TO = declare(Kind, call_kinds.REDUCE_TO)
_INCLUSIVE = declare(Kind, call_kinds.SCAN)
_EXCLUSIVE = declare(Kind, call_kinds.EXCLUSIVE_SCAN)
_HEADERS = declare(dict, call_kinds.HEADERS)
_ON_INTEGERS = declare(
    tuple, (operator.and_, operator.or_, operator.xor, max, min, operator.add, operator.mul)
)
_GATHERED_AT_ONCE = declare(Py_ssize_t, 4 << 20)  # bytes, unless one array alone has more


def reduce(task: Task, x: Any) -> object:
    """Reduce or scan any value."""
    return _reduce(task, x, values.array_of(x))


def reduce_scatter(task: Task, x: Any, counts: object) -> object:
    """Reduce, and give each member its rows."""
    source: ndarray = values.array_of(x)
    if cnp.PyArray_NDIM(source) == 0:
        raise errors.SizeError("x is a scalar, but must have rows to share out")
    if counts is not None:
        each: ndarray = values.checked_counts(counts, task.team.size, values.rows_in(source))
        task.counts = cast(object, each).copy()
        code: uint64_t = 0
        for count in task.counts.tolist():
            code = mix(code, count)
        task.agreed |= (code >> 33 | 1) << 32
    return _reduce(task, x, source)


@cython.cfunc
def _reduce(task: Task, x: Any, source: ndarray) -> object:
    task.form = values.form_of(x, source)
    if cnp.PyArray_NDIM(source) and not values.is_inferred(x):
        return reduce_array(task, source)
    return results.follow(task, _folding_values(task, x, source))


def reduce_array(task: Task, source: ndarray) -> object:
    """Reduce or scan arrays that have to agree in dtype and shape."""
    if task.function is not None and not ops.loop_of(task, ops.operand_dtype(task, source.descr)):
        return results.follow(task, _folding_arrays(task, source))
    task.result = plan_reduction(task, source)
    return task.run(NULL) if task.form == ARRAY and _operands(task) else task.run(_after_reduction)


@cython.cfunc
def _after_reduction(task: Task) -> object:
    if task.result is None or _operands(task):
        return task.result if task.result is None else values.in_form(task.form, task.result)
    return _filled_with_identity(task, task.result)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _operands(task: Task) -> cython.int:
    """Count the members, from the first, whose values go into this member's result."""
    if task.kind is _INCLUSIVE or task.kind is _EXCLUSIVE:
        return task.team.rank + (task.kind is _INCLUSIVE)
    return 0 if task.kind is _REDUCE_TO and task.root != task.team.rank else task.team.size


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _operation(task: Task) -> cython.int:
    if task.kind is _ALLREDUCE:
        return REDUCE
    if task.kind is _REDUCE_SCATTER:
        return REDUCE_SCATTER
    return REDUCE_TO if task.kind is _REDUCE_TO else SCAN


def shape_code(array: ndarray) -> int64_t:
    """Hash a shape, unless the count of elements says it all."""
    return values.shape_code(array, 0) if cnp.PyArray_NDIM(array) > 1 else 0


def plan_reduction(task: Task, source: ndarray) -> object:
    """Plan the call for an op that has a loop. Return its target, if this member has one."""
    dtype: cnp.dtype = ops.operand_dtype(task, source.descr)
    loop: pointer[ReduceLoop] = ops.loop_of(task, dtype)
    if not loop:
        raise errors.DTypeError(f"{task.function.__name__} is not defined for {dtype}")
    converting: cython.bint = dtype is not source.descr
    if converting:
        task.value, source = source, _empty(dtype, source, 0)
    operation: cython.int = _operation(task)
    receives: cython.bint = operation != REDUCE_TO or task.root == task.team.rank
    target: ndarray = source
    if receives:
        rows: Py_ssize_t = _own_rows(task, source).nbytes if operation == REDUCE_SCATTER else -1
        target = results.target_for(task, source, rows)
        results.check_out(task, target)
    count: Py_ssize_t = checks.size_of(source)
    task.plan_arrays(task.kind, operation, target, source, count, task.agreed, shape_code(source))
    task.collective.target_unused = not receives
    call: pointer[Call] = address(task.collective.request.call)
    call.loop, call.root, call.exclusive = loop, task.root, task.kind is _EXCLUSIVE
    if operation == REDUCE_SCATTER:
        call.nbytes = _share_out(task, source)
    if converting:
        results.read_in_turn(task, _convert)
    return target if receives else None


@cython.cfunc
def _convert(task: Task) -> object:
    cnp.PyArray_CopyInto(task.source, task.value)
    return None


@cython.cfunc
def _empty(dtype: cnp.dtype, like: ndarray, first: cython.int) -> ndarray:
    """Make an array with the axes of ``like`` from ``first`` on."""
    ndim: cython.int = cnp.PyArray_NDIM(like) - first
    return new_array(dtype, ndim, cnp.PyArray_DIMS(like) + first, NULL, NULL, 0, None)


@cython.cfunc
@cython.exceptval(check=False)
def _counts(task: Task) -> pointer[int64_t]:
    if task.counts is None:
        return NULL
    return cast(pointer[int64_t], cnp.PyArray_DATA(cast(ndarray, task.counts)))


@cython.cfunc
@cython.exceptval(check=False)
def _own_rows(task: Task, whole: ndarray) -> Part:
    """Locate this member's share, in rows and not in bytes."""
    return values.share_of(_counts(task), values.rows_in(whole), task.team.size, task.team.rank)


@cython.cfunc
@cython.exceptval(-1)
def _share_out(task: Task, whole: ndarray) -> Py_ssize_t:
    """Give the call its ``outgoing`` parts, and return the bytes of the longest."""
    parts: pointer[Part] = _new_parts(task)
    task.collective.request.call.outgoing = parts
    rows: Py_ssize_t = values.rows_in(whole)
    return values.share_out(parts, _counts(task), rows, task.team.size, values.row_bytes(whole))


@cython.cfunc
@cython.exceptval(check=True)
def _new_parts(task: Task) -> pointer[Part]:
    task.kept = PyBytes_FromStringAndSize(NULL, task.team.size * sizeof(Part))
    return cast(pointer[Part], PyBytes_AS_STRING(task.kept))


@cython.cfunc
def _filled_with_identity(task: Task, target: ndarray) -> object:
    """Return what the first member gets of an exclusive scan."""
    identity = ops.identity(task, target.descr)
    if identity is None:
        return None
    cnp.PyArray_CopyInto(target, identity)
    return values.in_form(task.form, target)


def _folding_arrays(task: Task, source: ndarray) -> Generator[None, None, Any]:
    """Apply ``task.function`` to the members' arrays, from left to right."""
    members: cython.int = task.team.size
    wanted: cython.int = _operands(task)
    nbytes: Py_ssize_t = cnp.PyArray_NBYTES(source)
    window: cython.int = max(1, min(members, _GATHERED_AT_ONCE // max(1, nbytes)))
    receives: cython.bint = task.kind is not _REDUCE_TO or wanted
    total = error = None
    member: cython.int
    for first in range(0, members, window):
        count: cython.int = min(window, members - first)
        operands = np.empty((count * receives, *cast(object, source).shape), source.descr)
        task.plan_arrays(
            _HEADERS[task.kind],
            GATHER if task.kind is _REDUCE_TO else COLLECT,
            operands,
            source,
            checks.size_of(source),
            task.agreed,
            shape_code(source),
        )
        task.collective.target_unused = not receives
        call: pointer[Call] = address(task.collective.request.call)
        call.root, call.incoming = task.root, _new_parts(task)
        for member in range(members):
            place: cython.int = min(max(member - first, 0), count)
            given: cython.bint = first <= member < first + count
            call.incoming[member] = Part(start=place * nbytes, nbytes=given * nbytes)
        yield
        for member in range(first, min(wanted, first + count) if error is None else 0):
            try:
                operand = operands[member - first]
                total = task.function(total, operand) if member else operand
            except Exception as raised:  # the others still need this member
                error = raised
                break
    _count(task, source)
    if error is not None:
        raise error
    return _own_part(task, total) if wanted else _of_no_operands(task, source, 0)


def _folding_values(task: Task, x: Any, source: ndarray) -> Generator[None, None, Any]:
    """Gather the members' scalars or lists in the dtype that holds them all, and reduce them."""
    inferred: cython.bint = values.is_inferred(x)
    python: cython.bint = inferred and not isinstance(x, cnp.generic)
    row = cast(object, source)[None] if cnp.PyArray_NDIM(source) else source
    everyone: ndarray = yield from gathering(task, _HEADERS[task.kind], row, inferred, -1, python)
    member: cython.int
    for member in range(task.team.size):
        python = python or envelopes.shares_of(task)[member].most
    _count(task, source)
    dtype: cnp.dtype = ops.operand_dtype(task, everyone.descr)
    if dtype is not everyone.descr:
        everyone = cast(object, everyone).astype(dtype)
    wanted: cython.int = _operands(task)
    if python and dtype.kind in b"iuO" and task.op < OP_COUNT and wanted:
        return _own_part(task, exactly_reduced(task.op, cast(object, everyone)[:wanted]))
    loop: pointer[ReduceLoop] = NULL if dtype.kind == b"O" else ops.loop_of(task, dtype)
    if not wanted:
        return _of_no_operands(task, everyone, 1)
    if loop:
        return _own_part(task, _combined(loop, everyone, wanted))
    operands = cast(object, everyone)[:wanted]
    if python and cnp.PyArray_NDIM(source) == 0:
        operands = operands.tolist()
    return _own_part(task, functools.reduce(task.function, operands))


@cython.cfunc
def _combined(loop: pointer[ReduceLoop], operands: ndarray, count: cython.int) -> ndarray:
    """Combine the first rows of a new array."""
    dtype: cnp.dtype = operands.descr
    if not cnp.PyArray_ISNOTSWAPPED(operands):
        native = cast(object, operands).astype(cast(object, dtype).newbyteorder("="))
        return cast(object, _combined(loop, native, count)).astype(dtype)
    total: ndarray = _empty(dtype, operands, 1)
    out: p_char = cnp.PyArray_BYTES(total)
    nbytes: Py_ssize_t = values.row_bytes(operands)
    memcpy(out, cnp.PyArray_BYTES(operands), nbytes)
    member: cython.int
    for member in range(1, count):
        combine(loop, out, out, cnp.PyArray_BYTES(operands) + member * nbytes, nbytes)
    return total


def exactly_reduced(op: cython.int, operands: Any) -> object:
    """Reduce rows of Python's integers by a named op: to one of any size, or to int64."""
    if operands.ndim == 1:
        return functools.reduce(_ON_INTEGERS[op], operands.tolist())
    result = UFUNCS[op].reduce(operands.astype(object))
    if not all([isinstance(item, int) for item in result.flat]):
        return result
    try:
        return result.astype(np.int64)
    except OverflowError:
        raise errors.ValueRangeError(
            "the result does not fit int64; reduce the integers one by one, or as floats"
        ) from None


@cython.cfunc
def _of_no_operands(task: Task, like: ndarray, first: cython.int) -> object:
    """Return the result of a member that is not the root, or is first in an exclusive scan."""
    if task.kind is _REDUCE_TO:
        return None
    dtype: cnp.dtype = like.descr
    if dtype.kind == b"O":
        dtype = np.dtype(np.int64)
    return _filled_with_identity(task, _empty(dtype, like, first))


@cython.cfunc
def _own_part(task: Task, total: Any) -> object:
    """Return what this member gets of a result that it has worked out whole."""
    if task.form == PYTHON_SCALAR and type(total) in (int, float):
        return total
    array: ndarray = np.asarray(total) if not cnp.PyArray_CheckExact(total) else total
    if task.kind is _REDUCE_SCATTER:
        rows: Part = _own_rows(task, array)
        return cast(object, array)[rows.start : rows.start + rows.nbytes].copy()
    if task.form != ARRAY and cnp.PyArray_NDIM(array) == 0:
        return values.in_form(task.form, array)
    total = array
    return total if total.base is None else total.copy()


@cython.cfunc
@cython.exceptval(-1)
def _count(task: Task, source: ndarray) -> cython.int:
    """Tell the monitor of a reduction that has been made of gathers."""
    if task.kind is _REDUCE_SCATTER:
        _share_out(task, source)
    results.count_whole(task, task.kind, _operation(task), cnp.PyArray_NBYTES(source))
    return 0
