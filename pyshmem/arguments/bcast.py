# cython: language_level=3
"""The broadcast that returns a value.

The header of core/scalars.py comes first. Its second word is a short scalar, which ends the call,
or the length of a plain vector, or else the length of a text that gives the dtype and shape.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import address, cast, declare, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.numpy import ndarray
from cython.cimports.pyshmem.arguments import checks, results, values
from cython.cimports.pyshmem.arguments.task import task_on
from cython.cimports.pyshmem.core import scalars
from cython.cimports.pyshmem.core.scalars import ARRAY, BYTES, PYTHON_SCALAR, STRING
from cython.cimports.scoll.call import BROADCAST
from cython.cimports.scoll.checking.call_log import Kind

from pyshmem import call_kinds
from pyshmem.arguments import dtypes, literals
from pyshmem.core.collectives import CONTINUATIONS

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.bcast import Task

cnp.import_array()

_BCAST = declare(Kind, call_kinds.BCAST)
_HEADER = declare(Kind, call_kinds.BCAST_HEADER)
_BYTE = declare(cnp.dtype, np.dtype(np.uint8))
_DESCRIBED = declare(cython.int, 255)  # in place of a type number
_PYTHON_FLOAT = declare(uint64_t, scalars.header_word(False, PYTHON_SCALAR, cnp.NPY_FLOAT64, 0))


def bcast(task: Task, x: Any, root: cython.int) -> object:
    """Return the root's ``x``."""
    if task.team.rank == root:
        _write_header(task, x)
    scalars.plan_header(address(task.collective), root)
    return task.run(_after_header)


@cython.cfunc
@cython.exceptval(-1)
def _write_header(task: Task, x: Any) -> cython.int:
    """Also keep the root's array as ``task.value``, and any description of it as ``task.kept``."""
    header: pointer[uint64_t] = task.collective.words
    if type(x) is float:
        real: cython.double = x
        header[0] = _PYTHON_FLOAT
        memcpy(header + 1, address(real), 8)
        return 0
    source: ndarray
    form: cython.int
    as_text: cython.bint = False
    if isinstance(x, (bytes, str)) and not isinstance(x, cnp.generic):
        form = BYTES if isinstance(x, bytes) else STRING
        encoded = x if isinstance(x, bytes) else x.encode(errors="surrogatepass")
        source = np.frombuffer(encoded, _BYTE)
    else:
        source = values.array_of(x)
        form, as_text = values.form_of(x, source), source.descr.type_num == cnp.NPY_OBJECT
        if as_text:
            source = literals.to_text(source)
    type_number: cython.int = source.descr.type_num
    ndim: cython.int = cnp.PyArray_NDIM(source)
    header[1] = checks.size_of(source)
    if ndim > 1 or not values.is_plain(source.descr):
        task.kept = bytearray(dtypes.describe(source.descr, cast(object, source).shape))
        type_number, header[1] = _DESCRIBED, len(task.kept)
    elif ndim == 0 and source.descr.itemsize <= 8:
        memcpy(header + 1, cnp.PyArray_DATA(source), source.descr.itemsize)
    header[0] = scalars.header_word(as_text, form, type_number, ndim)
    task.value = source
    return 0


@cython.cfunc
def _after_header(task: Task) -> object:
    header: pointer[uint64_t] = task.collective.words
    if header[0] == _PYTHON_FLOAT:
        real = declare(cython.double)
        memcpy(address(real), header + 1, 8)
        scalars.count_scalar_bcast(address(task.collective), 8)
        return real if task.out is None else results.delivered(task, real)
    type_number: cython.int = header[0] >> 8 & 255
    if type_number == _DESCRIBED:
        text: bytearray = task.kept or bytearray(header[1])
        root: cython.int = task.collective.request.call.root
        task.kept = text
        task.plan_sync(_HEADER, _BYTE, len(text), root, 0)
        task.plan_bytes(BROADCAST, text, text, len(text), _BYTE)
        return task.run(_after_description)
    ndim: cython.int = header[0] & 255
    length: cnp.npy_intp = header[1]
    target: ndarray = cnp.PyArray_EMPTY(ndim, address(length), type_number, 0)
    if ndim or target.descr.itemsize > 8:
        return _send_elements(task, target)
    memcpy(cnp.PyArray_DATA(target), header + 1, target.descr.itemsize)
    scalars.count_scalar_bcast(address(task.collective), target.descr.itemsize)
    return results.delivered(task, values.in_form(header[0] >> 16 & 255, target))


@cython.cfunc
def _after_description(task: Task) -> object:
    return _send_elements(task, np.empty(*dtypes.understand(bytes(task.kept))))


@cython.cfunc
def _send_elements(task: Task, target: ndarray) -> object:
    root: cython.int = task.collective.request.call.root  # which every plan here leaves as it is
    plain: cython.bint = task.collective.words[0] >> 16 == ARRAY
    if plain and task.out is not None:
        target = results.target_for(task, target, -1)
    source: ndarray = target if task.value is None else task.value
    task.plan_arrays(_BCAST, BROADCAST, target, source, checks.size_of(target), root, 0)
    task.result = target
    return results.finish(task) if plain else task.run(_after_elements)


@cython.cfunc
def _after_elements(task: Task) -> object:
    word: uint64_t = task.collective.words[0]
    target = literals.from_text(task.result) if word >> 24 else task.result
    return results.delivered(task, values.in_form(word >> 16 & 255, target))


def _continue(team: Any, x: Any, root: int, header: tuple[int, int] | None) -> object:
    """Make a bcast for compiled code: all of it, or the rest after a header that has come."""
    task: Task = task_on(team)
    if header is None:
        return bcast(task, x, root)
    task.collective.words[0], task.collective.words[1] = header
    task.collective.request.call.root = root
    return _after_header(task)


CONTINUATIONS["bcast"] = _continue
