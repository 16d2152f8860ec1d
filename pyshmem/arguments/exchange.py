# cython: language_level=3
"""Sending each row to a PE of its own: a counting sort by PE, and then an alltoallv."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.numpy import ndarray
from cython.cimports.pyshmem.arguments import checks, envelopes, integers, numbers, rows, values

from pyshmem import errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.exchange import Task

cnp.import_array()

_INT64 = declare(cnp.dtype, np.dtype(np.int64))


def exchange(task: Task, items: Any, pe: object) -> object:
    """Send row i to member ``pe[i]``. Return the rows that arrive, and how many from each."""
    source: ndarray = values.array_of(items, "items")
    task.form = values.is_inferred(items)
    owners: ndarray = _owners(task, pe, values.rows_in(source))
    members: cnp.npy_intp = task.team.size
    counts: ndarray = cnp.PyArray_ZEROS(1, address(members), cnp.NPY_INT64, 0)
    stray: Py_ssize_t = _count(_words(counts), members, _words(owners), checks.size_of(owners))
    if stray >= 0:
        given = np.broadcast_to(cast(object, checks.values(pe, "pe")), len(owners))
        integers.member(task.team, given[stray], f"pe[{stray}]")
    if source.descr.type_num == cnp.NPY_OBJECT:  # whose bytes must not be copied
        by_owner = np.atleast_1d(source)[np.argsort(owners, kind="stable")]
        return rows.swap_rows(task, by_owner, _words(counts), envelopes.seal)
    task.counts = source, owners, counts
    return rows.swap_rows(task, values.rows_like(source, len(owners)), _words(counts), _sort)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _words(array: ndarray) -> pointer[int64_t]:
    return cast(pointer[int64_t], cnp.PyArray_DATA(array))


@cython.cfunc
def _owners(task: Task, pe: object, count: Py_ssize_t) -> ndarray:
    """Return a PE number for each row, which will not change before the rows are sorted."""
    given: ndarray = checks.values(pe, "pe")
    if given.descr.kind not in b"iu":
        if given.descr.kind != b"O" and checks.size_of(given):
            raise errors.DTypeError(f"pe must hold integers, not {given.dtype}")
        given = numbers.exactly(pe, _INT64, "pe")
    if cnp.PyArray_NDIM(given) == 0:
        given = np.full(count, given)
    if cnp.PyArray_NDIM(given) != 1 or checks.size_of(given) != count:
        shape = cast(object, given).shape
        raise errors.SizeError(f"pe has shape {shape}, but items has {count} rows")
    flags: cython.int = cnp.NPY_ARRAY_CARRAY_RO | cnp.NPY_ARRAY_FORCECAST
    if task.team.state.router.backlog:
        flags |= cnp.NPY_ARRAY_ENSURECOPY
    return cnp.PyArray_FROM_OTF(given, cnp.NPY_INT64, flags)


@cython.cfunc
@cython.exceptval(check=False)
def _count(
    counts: pointer[int64_t], members: uint64_t, owners: pointer[int64_t], total: Py_ssize_t
) -> Py_ssize_t:
    """Count the rows for each member. Return the first that is for none, or -1."""
    row: Py_ssize_t
    for row in range(total):
        if cast(uint64_t, owners[row]) >= members:
            return row
        counts[owners[row]] += 1
    return -1


@cython.cfunc
def _sort(task: Task) -> object:
    """Fill ``task.value`` with the rows in the order of their PEs."""
    source: ndarray
    owners: ndarray
    counts: ndarray
    source, owners, counts = task.counts
    source, task.counts = cnp.PyArray_GETCONTIGUOUS(source), None
    size: Py_ssize_t = values.row_bytes(source)
    ends: pointer[int64_t] = _words(counts)  # from here on, where each member's next row goes
    start: int64_t = 0
    member: cython.int
    for member in range(task.team.size):
        ends[member], start = start, start + ends[member] * size
    target: p_char = cnp.PyArray_BYTES(task.value)
    data: p_char = cnp.PyArray_BYTES(source)
    total: Py_ssize_t = checks.size_of(owners)
    # With a constant size, the compiler turns each copy into a load and a store.
    if size == 8:
        _place(target, ends, data, _words(owners), total, 8)
    elif size == 4:
        _place(target, ends, data, _words(owners), total, 4)
    elif size == 16:
        _place(target, ends, data, _words(owners), total, 16)
    else:
        _place(target, ends, data, _words(owners), total, size)
    return envelopes.seal(task)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _place(
    target: p_char,
    ends: pointer[int64_t],
    data: p_char,
    owners: pointer[int64_t],
    total: Py_ssize_t,
    size: Py_ssize_t,
) -> cython.void:
    row: Py_ssize_t
    for row in range(total):
        end: pointer[int64_t] = ends + owners[row]
        at: int64_t = end[0]
        end[0] = at + size
        memcpy(target + at, data + row * size, size)
