# cython: language_level=3
"""From the arguments of ``redistribute`` to the core's plan."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.arguments import checks, integers
from cython.cimports.pyshmem.core.pieces import Layout, Pieces
from cython.cimports.pyshmem.core.redistribution import (
    Redistribution,
    plan_redistribution,
    room_for,
)
from cython.cimports.pyshmem.job import job
from cython.cimports.scoll.call import ALLTOALLV
from cython.cimports.scoll.checking.call_log import Kind
from cython.cimports.scoll.checking.codes import mix
from cython.cimports.scoll.core.router import Offer, Router

from pyshmem import call_kinds, errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.redistribute import Task

cnp.import_array()

_REDISTRIBUTE = declare(Kind, call_kinds.REDISTRIBUTE)


def redistribute(task: Task, target: object, source: object, split: object, join: object) -> object:
    written: cnp.ndarray = checks.writable(target, "target")
    read: cnp.ndarray = checks.readable(source, "source")
    checks.same_dtype(written, read)
    ndim: cython.int = cnp.PyArray_NDIM(read)
    task.kept = PyBytes_FromStringAndSize(NULL, room_for(task.team.size, ndim))
    plan: pointer[Redistribution] = cast(pointer[Redistribution], PyBytes_AS_STRING(task.kept))
    pieces: pointer[Pieces] = address(plan.pieces)
    pieces.split, pieces.join = _axis(split, ndim, "split"), _axis(join, ndim, "join")
    pieces.ndim, pieces.members = ndim, task.team.size
    pieces.element, pieces.itemsize = address(task.collective.element), cnp.PyArray_ITEMSIZE(read)

    # The members agree on the shape of the whole array. An axis that is cut and joined has none.
    count: int64_t = 1
    shape_code: uint64_t = 0
    axis: cython.int
    for axis in range(ndim):
        length: Py_ssize_t = cnp.PyArray_DIM(read, axis)
        if cnp.PyArray_NDIM(written) != ndim or (
            axis not in (pieces.split, pieces.join) and cnp.PyArray_DIM(written, axis) != length
        ):
            raise errors.SizeError(
                f"the target has shape {cast(object, written).shape} and the source "
                f"{cast(object, read).shape}, but they may differ only along split and join"
            )
        plan.source_shape[axis], plan.target_shape[axis] = length, cnp.PyArray_DIM(written, axis)
        if axis == pieces.join:
            length = 1 if axis == pieces.split else plan.target_shape[axis]
        count *= length
        shape_code = mix(shape_code + 1, length) >> 9 << 8 | ndim

    task.set_arrays(written, read)
    task.plan_sync(_REDISTRIBUTE, read.descr, count, pieces.split << 8 | pieces.join, shape_code)
    plan.sm = _offer_of_sm(task.team.router)
    plan.heaps, plan.heaps_size = cast(p_char, job.shared_start), job.shared_size
    plan_redistribution(
        address(task.collective),
        plan,
        Layout(cnp.PyArray_BYTES(written), cnp.PyArray_STRIDES(written)),
        Layout(cnp.PyArray_BYTES(read), cnp.PyArray_STRIDES(read)),
    )
    return task.run(NULL)


@cython.cfunc
@cython.exceptval(-1)
def _axis(given: object, ndim: cython.int, name: str) -> cython.int:
    axis: Py_ssize_t = integers.whole(given, name)
    if not -ndim <= axis < ndim:
        raise errors.ArgumentError(f"{name} is axis {given}, but the source has {ndim} dimensions")
    return axis + ndim if axis < 0 else axis


@cython.cfunc
def _offer_of_sm(router: Router) -> pointer[Offer]:
    """Return the offer that an alltoallv would go to, if it is that of sm."""
    index: cython.int
    for index in range(router.state.offered):
        if router.state.offers[index].operations >> ALLTOALLV & 1:
            return router.state.offers + index if router.modules[index][0] == "sm" else NULL
    return NULL
