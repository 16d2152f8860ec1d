# cython: language_level=3
"""Broadcasting bytes whose number only ``task.root`` knows, in one call if they are few.

The parcel is ``task.kept``: a word with the length, and then the contents.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np
from cython import NULL, Py_ssize_t, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.scoll.call import BROADCAST

from pyshmem import call_kinds

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.parcel import FIRST_BYTES, Task

cnp.import_array()

_HEADERS = declare(dict, call_kinds.HEADERS)
_BYTE = declare(cnp.dtype, np.dtype(np.uint8))


def new_parcel(task: Task, nbytes: Py_ssize_t) -> p_char:
    """Make a parcel, and return where its contents go."""
    task.kept = PyBytes_FromStringAndSize(NULL, 8 + max(nbytes, FIRST_BYTES))
    cast(pointer[int64_t], PyBytes_AS_STRING(task.kept))[0] = nbytes
    memset(contents(task), 0, FIRST_BYTES)
    return contents(task)


def contents(task: Task) -> p_char:
    return PyBytes_AS_STRING(task.kept) + 8


def length(task: Task) -> Py_ssize_t:
    return cast(pointer[int64_t], PyBytes_AS_STRING(task.kept))[0]


def plan_start(task: Task) -> cython.int:
    """Plan the broadcast of the length and the first bytes. The root has made its parcel."""
    if task.team.rank != task.root:
        new_parcel(task, 0)
    return _plan(task, contents(task) - 8, 8 + FIRST_BYTES, 0)


def plan_rest(task: Task) -> cython.bint:
    """After that call, plan another if the parcel has more bytes. Tell whether it has."""
    nbytes: Py_ssize_t = length(task)
    if nbytes <= FIRST_BYTES:
        return False
    if task.team.rank != task.root:
        start = task.kept
        memcpy(new_parcel(task, nbytes), PyBytes_AS_STRING(start) + 8, FIRST_BYTES)
    _plan(task, contents(task) + FIRST_BYTES, nbytes - FIRST_BYTES, nbytes)
    return True


@cython.cfunc
@cython.exceptval(-1)
def _plan(task: Task, data: p_char, nbytes: Py_ssize_t, count: Py_ssize_t) -> cython.int:
    task.plan_sync(_HEADERS[task.kind], None, count, task.agreed, 0)
    task.plan_bytes(BROADCAST, data, data, nbytes, _BYTE)
    task.collective.request.call.root = task.root
    return 0
