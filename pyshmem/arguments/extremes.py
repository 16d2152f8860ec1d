# cython: language_level=3
"""Argmin and argmax: the extreme of each element, and the first member that has it.

Arrays of numbers that fit 64 bits become candidates, of which one reduction keeps the least. Other
arrays take two reductions. Scalars and lists, whose dtypes may differ, are gathered.
As in NumPy, NaN wins both ways. The generators here are steps of a ``Task``.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.numpy import ndarray
from cython.cimports.pyshmem.arguments import checks, reductions, results, values
from cython.cimports.pyshmem.core.operators import OP_MAX, OP_MIN, loop_for
from cython.cimports.scoll.call import REDUCE, Call
from cython.cimports.scoll.checking.call_log import Kind
from cython.cimports.scoll.platform.reduce import Reducer
from cython.cimports.scoll.platform.status import raise_held

from pyshmem import call_kinds, errors
from pyshmem.arguments.rows import gathering

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.extremes import Candidate, Task

cnp.import_array()
cnp.import_ufunc()

_ARGMAX = declare(Kind, call_kinds.ARGMAX)
_HEADERS = declare(dict, call_kinds.HEADERS)
_SIGN = declare(uint64_t, 1 << 63)
_INFINITY = declare(uint64_t, 0x7FF0000000000000)
_NAN = declare(uint64_t, 0x7FF8000000000000)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _keep_least(
    arrays: pointer[p_char], count: pointer[cnp.npy_intp], steps: pointer[cnp.npy_intp], _: p_void
) -> cython.void:
    """The inner loop of the ufunc on candidates. It has no branch, which would be a guess."""
    left: p_char = arrays[0]
    right: p_char = arrays[1]
    out: p_char = arrays[2]
    left_step: Py_ssize_t = steps[0]
    right_step: Py_ssize_t = steps[1]
    out_step: Py_ssize_t = steps[2]
    index: Py_ssize_t
    for index in range(count[0]):
        one: Candidate = cast(pointer[Candidate], left + index * left_step)[0]
        other: Candidate = cast(pointer[Candidate], right + index * right_step)[0]
        wins: uint64_t = (other.key < one.key) | (other.key == one.key) & (other.tag < one.tag)
        least: pointer[Candidate] = cast(pointer[Candidate], out + index * out_step)
        least.key = one.key ^ (one.key ^ other.key) & -wins
        least.tag = one.tag ^ (one.tag ^ other.tag) & -wins


# Candidates travel as complex128, which has their size, so any component can reduce them.
_CANDIDATE = declare(cnp.dtype, np.dtype(np.complex128))
_functions = declare(cnp.PyUFuncGenericFunction[1])
_no_data = declare(p_void[1])
_types = declare(cython.char[3])
_functions[0] = cast(cnp.PyUFuncGenericFunction, cast(p_void, _keep_least))
_types[0] = _types[1] = _types[2] = cnp.NPY_COMPLEX128
_LEAST = declare(
    Reducer,
    Reducer(
        cnp.PyUFunc_FromFuncAndData(
            _functions, _no_data, _types, 1, 2, 1, cnp.PyUFunc_None, b"least_candidate", NULL, 0
        ),
        _CANDIDATE,
    ),
)


def find(task: Task, x: Any, out: object) -> object:
    """Return the extremes that ``task.kind`` names, and their members."""
    source: ndarray = values.array_of(x)
    task.form = values.form_of(x, source)
    if out is not None:
        if type(out) is not tuple or len(cast(tuple, out)) != 2:
            raise errors.ArgumentTypeError("out must be a tuple of two arrays, for values and PEs")
        task.counts = [checks.writable(array, "out") for array in cast(tuple, out)]
    if cnp.PyArray_NDIM(source) == 0 or values.is_inferred(x):
        return task.follow(_gathering(task, source, values.is_inferred(x)))
    if _wide_type(source.descr) < 0:
        return task.follow(_reducing_twice(task, source))
    candidates: ndarray = _like(source, cnp.NPY_COMPLEX128)
    count: Py_ssize_t = checks.size_of(source)
    task.value, task.kept = source, candidates
    task.plan_sync(_HEADERS[task.kind], source.descr, count, 0, reductions.shape_code(source))
    data: p_char = cnp.PyArray_BYTES(candidates)
    task.plan_bytes(REDUCE, data, data, count * cython.sizeof(Candidate), _CANDIDATE)
    task.collective.request.call.loop = address(_LEAST.loop)
    results.read_in_turn(task, _nominate)
    return task.run(_after_candidates)


@cython.cfunc
def _like(array: ndarray, type_number: cython.int) -> ndarray:
    return cnp.PyArray_EMPTY(cnp.PyArray_NDIM(array), cnp.PyArray_DIMS(array), type_number, 0)


@cython.cfunc
@cython.exceptval(check=False)
def _wide_type(dtype: cnp.dtype) -> cython.int:
    """Return the type of 64 bits that holds all values of a dtype, or -1."""
    if not 0 <= dtype.type_num <= cnp.NPY_DOUBLE and dtype.type_num != cnp.NPY_FLOAT16:
        return -1
    return (
        cnp.NPY_DOUBLE
        if dtype.kind == b"f"
        else cnp.NPY_INT64
        if dtype.kind == b"i"
        else cnp.NPY_UINT64
    )


@cython.cfunc
def _nominate(task: Task) -> object:
    """Make this member's candidates."""
    source: ndarray = task.value
    wide: cython.int = _wide_type(source.descr)
    source = cnp.PyArray_FROM_OTF(source, wide, cnp.NPY_ARRAY_CARRAY_RO)
    words: pointer[uint64_t] = cast(pointer[uint64_t], cnp.PyArray_DATA(source))
    candidates: pointer[Candidate] = cast(pointer[Candidate], cnp.PyArray_DATA(task.kept))
    flip: uint64_t = -cast(uint64_t, task.kind is _ARGMAX)
    tag: uint64_t = 2 * task.team.rank
    index: Py_ssize_t
    if wide != cnp.NPY_DOUBLE:
        flip ^= _SIGN if wide == cnp.NPY_INT64 else 0
        for index in range(checks.size_of(source)):
            candidates[index] = Candidate(key=words[index] ^ flip, tag=tag)
        return None
    sign: uint64_t = _SIGN
    for index in range(checks.size_of(source)):
        # The negatives count down from the middle, so both zeros have one key. NaN has key 0.
        size: uint64_t = words[index] & ~sign
        negative: uint64_t = -(words[index] >> 63)
        key: uint64_t = (sign + (size ^ negative) - negative) ^ flip
        candidates[index].key = key & -cast(uint64_t, size <= _INFINITY)
        candidates[index].tag = tag | (words[index] == sign)
    return None


@cython.cfunc
def _after_candidates(task: Task) -> object:
    source: ndarray = task.value
    wide: cython.int = _wide_type(source.descr)
    extremes: ndarray = _like(task.kept, wide)
    members: ndarray = _like(task.kept, cnp.NPY_INT64)
    candidates: pointer[Candidate] = cast(pointer[Candidate], cnp.PyArray_DATA(task.kept))
    words: pointer[uint64_t] = cast(pointer[uint64_t], cnp.PyArray_DATA(extremes))
    ranks: pointer[int64_t] = cast(pointer[int64_t], cnp.PyArray_DATA(members))
    flip: uint64_t = -cast(uint64_t, task.kind is _ARGMAX)
    flip ^= 0 if wide == cnp.NPY_UINT64 else _SIGN
    index: Py_ssize_t
    for index in range(checks.size_of(extremes)):
        won: Candidate = candidates[index]
        word: uint64_t = won.key ^ flip
        if wide == cnp.NPY_DOUBLE:
            negative: uint64_t = -(word >> 63)
            word = ((word ^ negative) - negative) | (negative | won.tag) << 63 if won.key else _NAN
        words[index], ranks[index] = word, won.tag >> 1
    task.kept = None
    results.count_whole(task, task.kind, REDUCE, cnp.PyArray_NBYTES(source))
    if extremes.descr is not source.descr:
        extremes = cast(object, extremes).astype(source.descr, copy=False)
    return _delivered(task, extremes, members)


@cython.cfunc
def _delivered(task: Task, extremes: object, members: object) -> object:
    if task.counts is None:
        return extremes, members
    task.out = task.counts[0]
    extremes = results.delivered(task, extremes)
    task.out = task.counts[1]
    return extremes, results.delivered(task, members)


def _gathering(task: Task, source: ndarray, inferred: bool) -> Generator[None, None, Any]:
    row = cast(object, source)[None] if cnp.PyArray_NDIM(source) else source
    everyone = yield from gathering(task, _HEADERS[task.kind], row, inferred)
    results.count_whole(task, task.kind, REDUCE, cnp.PyArray_NBYTES(source))
    members = everyone.argmax(0) if task.kind is _ARGMAX else everyone.argmin(0)
    if cnp.PyArray_NDIM(source):
        return _delivered(task, np.take_along_axis(everyone, members[None], 0)[0], members)
    extreme = values.in_form(task.form, everyone[members, ...])
    return _delivered(task, extreme, int(members) if inferred else np.array(members))


def _reducing_twice(task: Task, source: Any) -> Generator[None, None, Any]:
    """Find the extremes, and then the least rank among the members that have them."""
    extremes = values.rows_like(source, -1)
    _plan(task, extremes, source, OP_MAX if task.kind is _ARGMAX else OP_MIN)
    yield
    has_it = (source == extremes) | (source != source)
    members = np.where(has_it, task.team.rank, task.team.size).astype(np.int64)
    _plan(task, members, members, OP_MIN)
    yield
    results.count_whole(task, task.kind, REDUCE, source.nbytes)
    return _delivered(task, extremes, members)


@cython.cfunc
@cython.exceptval(-1)
def _plan(task: Task, target: ndarray, source: ndarray, op: cython.int) -> cython.int:
    count: Py_ssize_t = checks.size_of(source)
    shape: int64_t = reductions.shape_code(source)
    task.plan_arrays(_HEADERS[task.kind], REDUCE, target, source, count, 0, shape)
    call: pointer[Call] = address(task.collective.request.call)
    call.loop = loop_for(op, source.descr.type_num, call.dtype)
    return 0 if call.loop else raise_held()
