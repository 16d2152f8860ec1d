# cython: language_level=3
"""The first call of a collective in which members give any number of rows.

Each member sends each one an envelope. It has a ``Share``, which says how many rows will come and
of what dtype and shape. It also has room for a few rows. If those of all members fit, no second
call is needed. The rows to be sent are ``task.value``.

``task.kept`` holds, for n members: n shares heard and n told, n parts for the target and n for the
source, and n envelopes heard and n told. A member that tells all the same uses only the first.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np
from cython import NULL, Py_ssize_t, cast, declare, p_char, pointer, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pyshmem.arguments import values
from cython.cimports.pyshmem.core.staging import total_rows
from cython.cimports.scoll.call import ALLTOALL
from cython.cimports.scoll.checking.codes import dtype_code, mix

from pyshmem import call_kinds

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.envelopes import (
        ENCLOSED,
        TO_FOLLOW,
        UNLIKE,
        Kind,
        Part,
        Share,
        Task,
        ndarray,
    )

cnp.import_array()

_HEADERS = declare(dict, call_kinds.HEADERS)
_INT64 = declare(cnp.dtype, np.dtype(np.int64))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _size(task: Task) -> Py_ssize_t:
    """Return an envelope's bytes: what travels with a flag in shared memory, or less for many."""
    return 112 if task.team.size <= 64 else 32


def new_shares(task: Task) -> pointer[Share]:
    """Make ``task.kept``, and return the shares that this member has to fill in."""
    each: Py_ssize_t = sizeof(Share) + sizeof(Part) + _size(task)
    task.kept = PyBytes_FromStringAndSize(NULL, 2 * task.team.size * each)
    return shares_of(task) + task.team.size


def shares_of(task: Task) -> pointer[Share]:
    """Return the shares heard, which those told follow."""
    return cast(pointer[Share], PyBytes_AS_STRING(task.kept))


def parts_of(task: Task) -> pointer[Part]:
    """Return the parts for the target, which those for the source follow."""
    return cast(pointer[Part], shares_of(task) + 2 * task.team.size)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _envelope(task: Task, index: cython.int) -> p_char:
    return cast(p_char, parts_of(task) + 2 * task.team.size) + index * _size(task)


def row_code(array: ndarray) -> int64_t:
    """Hash the dtype and shape of a row."""
    return mix(dtype_code(array.descr), values.shape_code(array, 1))


def plan_envelopes(task: Task, kind: Kind, operation: cython.int) -> cython.int:
    """Plan the fcollect or alltoall of the envelopes, which are yet to be sealed."""
    task.plan_sync(_HEADERS[kind], None, 0, task.agreed, 0)
    told: p_char = _envelope(task, task.team.size)
    return task.plan_bytes(operation, _envelope(task, 0), told, _size(task), _INT64)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _encloses(task: Task, share: pointer[Share], row_bytes: Py_ssize_t) -> cython.bint:
    """Tell whether the member that sends a share puts its rows in its envelopes."""
    rows: int64_t = share.most if task.collective.request.call.operation == ALLTOALL else share.rows
    return rows * row_bytes <= _size(task) - cast(Py_ssize_t, sizeof(Share))


def seal(task: Task) -> object:
    """Put the shares in the envelopes, and the rows if they fit."""
    source: ndarray = task.value
    members: cython.int = task.team.size
    told: pointer[Share] = shares_of(task) + members
    row_bytes: Py_ssize_t = values.row_bytes(source)
    data: p_char = NULL
    if _encloses(task, told, row_bytes) and source.descr.type_num != cnp.NPY_OBJECT:
        source = cnp.PyArray_GETCONTIGUOUS(source)
        data = cnp.PyArray_BYTES(source)
    member: cython.int
    for member in range(members if task.collective.request.call.operation == ALLTOALL else 1):
        envelope: p_char = _envelope(task, members + member)
        memset(envelope, 0, _size(task))
        memcpy(envelope, told + member, sizeof(Share))
        if data:
            memcpy(envelope + sizeof(Share), data, told[member].rows * row_bytes)
            data += told[member].rows * row_bytes
    return None


def open_envelopes(task: Task) -> cython.int:
    """Take out the shares that have come, and tell what they say of the rows."""
    source: ndarray = cast(ndarray, task.value)
    shares: pointer[Share] = shares_of(task)
    row_bytes: Py_ssize_t = values.row_bytes(source)
    alike: cython.bint = source.descr.type_num != cnp.NPY_OBJECT
    enclosed: cython.bint = True
    member: cython.int
    for member in range(task.team.size):
        memcpy(shares + member, _envelope(task, member), sizeof(Share))
        alike = alike and shares[member].code == shares[0].code
        enclosed = enclosed and _encloses(task, shares + member, row_bytes)
    return UNLIKE if not alike else ENCLOSED if enclosed else TO_FOLLOW


def enclosed_rows(task: Task) -> ndarray:
    """Return the rows of all envelopes, in a new array."""
    shares: pointer[Share] = shares_of(task)
    target: ndarray = values.rows_like(task.value, total_rows(shares, task.team.size))
    row_bytes: Py_ssize_t = values.row_bytes(target)
    data: p_char = cnp.PyArray_BYTES(target)
    member: cython.int
    for member in range(task.team.size):
        memcpy(data, _envelope(task, member) + sizeof(Share), shares[member].rows * row_bytes)
        data += shares[member].rows * row_bytes
    return target
