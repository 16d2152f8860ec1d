# cython: language_level=3
"""The scatter that returns a value.

The root first broadcasts a parcel that says what its array is. A short array fits in there too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, Py_ssize_t, address, cast, p_char, pointer, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.numpy import ndarray
from cython.cimports.pyshmem.arguments import parcel, results, values
from cython.cimports.pyshmem.heap.block import new_array
from cython.cimports.scoll.call import SCATTER, Call, Part

from pyshmem import errors
from pyshmem.arguments import dtypes, literals

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.scatter import (
        ROWS_FOLLOW,
        ROWS_FOLLOW_AS_TEXT,
        ROWS_IN_TAIL,
        Label,
        Task,
    )

cnp.import_array()


def scatter(task: Task, x: Any, counts: object) -> object:
    """Return this member's rows of the root's ``x``."""
    enclosing: cython.bint = task.team.rank == task.root and _write_label(task, x, counts)
    parcel.plan_start(task)
    if enclosing:
        results.read_in_turn(task, _enclose)
    return task.run(_after_start)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _label(task: Task) -> pointer[Label]:
    return cast(pointer[Label], parcel.contents(task))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _shape(task: Task) -> pointer[cnp.npy_intp]:
    return cast(pointer[cnp.npy_intp], _label(task) + 1)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _tail(task: Task) -> p_char:
    label: pointer[Label] = _label(task)
    return cast(p_char, _shape(task) + label.ndim + label.counted * task.team.size)


@cython.cfunc
@cython.exceptval(-1)
def _write_label(task: Task, x: Any, counts: object) -> cython.bint:
    """Make the root's parcel, and keep its array as ``task.value``. Tell if the rows go along."""
    source: ndarray = values.array_of(x)
    ndim: cython.int = cnp.PyArray_NDIM(source)
    if ndim == 0:
        raise errors.SizeError("x is a scalar, but must have rows to share out")
    label: Label = Label(type_number=-1, ndim=ndim, counted=counts is not None, form=ROWS_FOLLOW)
    if label.counted:
        counts = values.checked_counts(counts, task.team.size, values.rows_in(source))
    if source.descr.type_num == cnp.NPY_OBJECT:
        source, label.form = literals.to_text(source), ROWS_FOLLOW_AS_TEXT
    nbytes: Py_ssize_t = sizeof(Label) + 8 * (ndim + label.counted * task.team.size)
    description: bytes = b""
    if not values.is_plain(source.descr):
        description = dtypes.describe(source.descr, ())
    else:
        label.type_number = source.descr.type_num
        if nbytes + cnp.PyArray_NBYTES(source) <= parcel.FIRST_BYTES:
            label.form, nbytes = ROWS_IN_TAIL, parcel.FIRST_BYTES
    cast(pointer[Label], parcel.new_parcel(task, nbytes + len(description)))[0] = label
    memcpy(_shape(task), cnp.PyArray_DIMS(source), 8 * ndim)
    if label.counted:
        memcpy(_shape(task) + ndim, cnp.PyArray_DATA(counts), 8 * task.team.size)
    memcpy(_tail(task), PyBytes_AS_STRING(description), len(description))
    task.value = source
    return label.form == ROWS_IN_TAIL


@cython.cfunc
def _enclose(task: Task) -> object:
    source: ndarray = cnp.PyArray_GETCONTIGUOUS(task.value)
    memcpy(_tail(task), cnp.PyArray_DATA(source), cnp.PyArray_NBYTES(source))
    return None


@cython.cfunc
def _after_start(task: Task) -> object:
    return task.run(_after_label) if parcel.plan_rest(task) else _after_label(task)


@cython.cfunc
def _after_label(task: Task) -> object:
    label: Label = _label(task)[0]
    shape: pointer[cnp.npy_intp] = _shape(task)
    tail: p_char = _tail(task)
    dtype: cnp.dtype
    if label.type_number >= 0:
        dtype = cnp.PyArray_DescrFromType(label.type_number)
    else:
        dtype = dtypes.understand(tail[: parcel.contents(task) + parcel.length(task) - tail])[1]
    # This stands for the root's array. Unless the rows are in the tail, only its shape is used.
    whole: ndarray = new_array(dtype, label.ndim, shape, NULL, tail, 0, task.kept)
    members: cython.int = task.team.size
    counts: pointer[int64_t] = cast(pointer[int64_t], shape + label.ndim) if label.counted else NULL
    task.counts = PyBytes_FromStringAndSize(NULL, members * sizeof(Part))
    parts: pointer[Part] = cast(pointer[Part], PyBytes_AS_STRING(task.counts))
    longest: Py_ssize_t = values.share_out(
        parts, counts, shape[0], members, values.row_bytes(whole)
    )
    rows: Py_ssize_t = values.share_of(counts, shape[0], members, task.team.rank).nbytes
    call: pointer[Call] = address(task.collective.request.call)
    target: ndarray
    if label.form == ROWS_IN_TAIL:
        target = values.rows_like(whole, rows)
        own: Part = parts[task.team.rank]
        memcpy(cnp.PyArray_DATA(target), tail + own.start, own.nbytes)
        call.outgoing = parts
        results.count_whole(task, task.kind, SCATTER, longest)
        return results.delivered(task, target)
    as_text: cython.bint = label.form == ROWS_FOLLOW_AS_TEXT
    target = values.rows_like(whole, rows) if as_text else results.target_for(task, whole, rows)
    source: ndarray = target if task.value is None else task.value
    task.plan_arrays(task.kind, SCATTER, target, source, 0, task.agreed, 0)
    call.root, call.outgoing, call.nbytes = task.root, parts, longest
    task.result = target
    return task.run(_after_text) if as_text else results.finish(task)


@cython.cfunc
def _after_text(task: Task) -> object:
    return results.delivered(task, literals.from_text(task.result))
