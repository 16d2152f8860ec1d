# cython: language_level=3
"""The collectives on Python objects, which travel as pickles."""

from __future__ import annotations

import pickle
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, declare, p_char
from cython.cimports import numpy as cnp
from cython.cimports.cpython.buffer import PyBUF_READ
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.arguments import envelopes, parcel, results
from cython.cimports.pyshmem.heap.block import new_array
from cython.cimports.scoll.call import BROADCAST

from pyshmem.arguments.rows import gathering

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.objects import Task

cnp.import_array()

_BYTE = declare(cnp.dtype, np.dtype(np.uint8))
_PROTOCOL = declare(object, 5)
_dumps = declare(object, pickle.dumps)
_loads = declare(object, pickle.loads)


def bcast(task: Task, obj: object) -> object:
    """Return a copy of the root's object."""
    if task.team.rank == task.root:
        data: bytes = _dumps(obj, _PROTOCOL)
        memcpy(parcel.new_parcel(task, len(data)), PyBytes_AS_STRING(data), len(data))
    parcel.plan_start(task)
    return task.run(_after_start)


@cython.cfunc
def _after_start(task: Task) -> object:
    return task.run(_after_parcel) if parcel.plan_rest(task) else _after_parcel(task)


@cython.cfunc
def _after_parcel(task: Task) -> object:
    results.count_whole(task, task.kind, BROADCAST, parcel.length(task))
    return _unpickled(parcel.contents(task), parcel.length(task))


@cython.cfunc
def _unpickled(data: p_char, nbytes: Py_ssize_t) -> object:
    return _loads(PyMemoryView_FromMemory(data, nbytes, PyBUF_READ))


def gather(task: Task, obj: object) -> object:
    """Return a list of the members' objects, to ``task.root``, or to all if that is -1."""
    data: bytes = _dumps(obj, _PROTOCOL)
    nbytes: cnp.npy_intp = len(data)
    source = new_array(_BYTE, 1, address(nbytes), NULL, PyBytes_AS_STRING(data), 0, data)
    return task.follow(_gathering(task, source))


def _gathering(task: Task, source: object) -> Generator[None, None, Any]:
    joined = yield from gathering(task, task.kind, source, False, task.root)
    if joined is None:
        return None
    data: p_char = cnp.PyArray_BYTES(joined)
    objects = []
    member: cython.int
    for member in range(task.team.size):
        nbytes: Py_ssize_t = envelopes.shares_of(task)[member].rows
        objects.append(_unpickled(data, nbytes))
        data += nbytes
    return objects
