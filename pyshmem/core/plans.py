# cython: language_level=3
"""The collectives that fill a target: their checks, what is hashed, and their steps.

Each function takes a collective whose team, element type and views of the whole arrays are set. It
returns ``OK`` with the collective ready to be run or started, or refuses it with nothing changed.
``size`` may be ``ALL_ELEMENTS``.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_const_char, pointer, sizeof
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.pyshmem.core.failures import (
    ALL_ELEMENTS,
    BAD_PE,
    BAD_SIZE,
    INDIVISIBLE,
    NO_ROOM,
    TOO_LOW,
    raise_for,
    refuse,
)
from cython.cimports.pyshmem.core.operators import loop_for
from cython.cimports.pyshmem.core.staging import (
    Share,
    advance_staged,
    lay_out,
    may_free,
    move_fields,
    plan,
    plan_call,
    total_rows,
)
from cython.cimports.pyshmem.transport.view import move, overlap, packed, select
from cython.cimports.scoll import call as operations
from cython.cimports.scoll.call import Call, Part, aim
from cython.cimports.scoll.checking.codes import dtype_code
from cython.cimports.scoll.core.request import Request, announce_work, dispatch
from cython.cimports.scoll.platform.caches import caches
from cython.cimports.scoll.platform.memory import allocate
from cython.cimports.scoll.platform.status import OK, RAISED, hold

from pyshmem import call_kinds

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.plans import (
        BEFORE_OWN,
        OF_ALL,
        Chunking,
        Collective,
        ReduceLoop,
        View,
        npy_intp,
    )

_BROADCAST = declare(cython.int, call_kinds.BROADCAST.index)
_REDUCE = declare(cython.int, call_kinds.REDUCE.index)
_INSCAN = declare(cython.int, call_kinds.INSCAN.index)
_EXSCAN = declare(cython.int, call_kinds.EXSCAN.index)
_COLLECT = declare(cython.int, call_kinds.COLLECT.index)
_FCOLLECT = declare(cython.int, call_kinds.FCOLLECT.index)
_ALLTOALL = declare(cython.int, call_kinds.ALLTOALL.index)
_ALLTOALLS = declare(cython.int, call_kinds.ALLTOALLS.index)
_INT64 = declare(uint64_t, dtype_code(np.dtype(np.int64)))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _chunk_bytes() -> Py_ssize_t:
    """Return how much of each block a strided alltoalls packs at once, to stay in the cache."""
    return caches.second // 4


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _amount(size: Py_ssize_t, available: Py_ssize_t, name: p_const_char) -> Py_ssize_t:
    """Return how many elements ``size`` asks for, or a refusal."""
    if size == ALL_ELEMENTS:
        return available
    return size if 0 <= size <= available else refuse(BAD_SIZE, name, size, available)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _block(collective: pointer[Collective], size: Py_ssize_t, blocks: cython.int) -> Py_ssize_t:
    """Return the elements that a member gives, if the target holds ``blocks`` times as many."""
    count: Py_ssize_t = _amount(size, collective.source.count, b"source")
    if count * blocks > collective.target.count:
        return refuse(NO_ROOM, b"target", count * blocks, collective.target.count)
    return count


def plan_broadcast(
    collective: pointer[Collective], root: Py_ssize_t, size: Py_ssize_t
) -> cython.int:
    """The root's target is written too, except in an active set."""
    count: Py_ssize_t = _block(collective, size, 1)
    if count < 0:
        return count
    if not 0 <= root < collective.team.roster.size:
        return refuse(BAD_PE, b"root", root, collective.team.roster.size)
    plan(collective, _BROADCAST, count, root, 0)
    plan_call(collective, operations.BROADCAST, count, count, count)
    collective.request.call.root = root
    collective.target_unused = collective.team.active_set and collective.team.roster.rank == root
    return OK


def plan_reduce(
    collective: pointer[Collective],
    scope: cython.int,
    op: cython.int,
    loop: pointer[ReduceLoop],
    size: Py_ssize_t,
) -> cython.int:
    """A reduction or a scan. ``op`` is hashed, and if ``loop`` is NULL it also names the loop."""
    count: Py_ssize_t = _block(collective, size, 1)
    if count < 0:
        return count
    loop = loop if loop else loop_for(op, collective.element.number, collective.element.code)
    if not loop:
        return RAISED
    kind: cython.int = _REDUCE if scope == OF_ALL else _EXSCAN if scope == BEFORE_OWN else _INSCAN
    plan(collective, kind, count, op, 0)
    operation: cython.int = operations.REDUCE if scope == OF_ALL else operations.SCAN
    plan_call(collective, operation, count, count, count)
    collective.request.call.loop, collective.request.call.exclusive = loop, scope == BEFORE_OWN
    return OK


def plan_fcollect(collective: pointer[Collective], size: Py_ssize_t) -> cython.int:
    """All members give the same number of elements."""
    members: cython.int = collective.team.roster.size
    count: Py_ssize_t = _block(collective, size, members)
    if count < 0:
        return count
    plan(collective, _FCOLLECT, count, 0, 0)
    plan_call(collective, operations.FCOLLECT, count * members, count, count)
    return OK


def plan_collect(collective: pointer[Collective], size: Py_ssize_t) -> cython.int:
    """The members first tell each other how much they give, and how much room they have."""
    count: Py_ssize_t = _amount(size, collective.source.count, b"source")
    if count < 0:
        return count
    plan(collective, _COLLECT, 0, 0, 0)
    collective.source.count = count
    collective.request.step = _step_collect
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _step_collect(request: pointer[Request]) -> cython.int:
    collective: pointer[Collective] = cast(pointer[Collective], request)
    call: pointer[Call] = address(request.call)
    if collective.phase == 0:
        collective.memory = allocate(call.size * (sizeof(Share) + sizeof(Part)))
        if not collective.memory:
            return RAISED
        own: pointer[Share] = cast(pointer[Share], collective.memory) + call.rank
        own[0] = Share(rows=collective.source.count, most=collective.target.count, code=0)
        heard: p_char = cast(p_char, collective.memory)
        aim(call, operations.FCOLLECT, heard, cast(p_char, own), sizeof(Share))
        call.dtype, collective.phase = _INT64, 1
    status: cython.int = OK
    if collective.phase == 1:
        status = dispatch(request)
        if status == OK:
            status = _aim_collect(collective, cast(pointer[Share], collective.memory))
    if status == OK:
        collective.phase = 2
        status = advance_staged(collective)
    if may_free(collective, status):
        free(collective.memory)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _aim_collect(collective: pointer[Collective], shares: pointer[Share]) -> cython.int:
    call: pointer[Call] = address(collective.request.call)
    total: Py_ssize_t = total_rows(shares, call.size)
    member: cython.int
    for member in range(call.size):
        if shares[member].most < total:
            collective.request.survivable = True  # all members find the same
            return _hold_no_room(member, total, shares[member].most)
    plan_call(collective, operations.COLLECT, total, collective.source.count, 0)
    collective.request.step = _step_collect
    call.incoming, call.dtype = cast(pointer[Part], shares + call.size), collective.element.code
    call.nbytes = lay_out(call.incoming, shares, call.size, collective.source.itemsize)
    return OK


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _hold_no_room(member: cython.int, needed: Py_ssize_t, room: Py_ssize_t) -> cython.int:
    name: bytes = f"the target of PE {member}".encode()
    try:
        raise_for(refuse(NO_ROOM, name, needed, room))
    except BaseException as error:
        hold(error)
    return RAISED


def plan_alltoall(collective: pointer[Collective], size: Py_ssize_t) -> cython.int:
    """``size`` is the elements in a block."""
    count: Py_ssize_t = _block_for_each(collective, 1, 1, size)
    if count < 0:
        return count
    total: Py_ssize_t = count * collective.team.roster.size
    plan(collective, _ALLTOALL, count, 0, 0)
    plan_call(collective, operations.ALLTOALL, total, total, count)
    return OK


def plan_alltoalls(
    collective: pointer[Collective], tst: Py_ssize_t, sst: Py_ssize_t, size: Py_ssize_t
) -> cython.int:
    """Long strided blocks go in chunks, whose copies stay in the cache."""
    if tst < 1 or sst < 1:
        return refuse(TOO_LOW, b"tst", tst, 1) if tst < 1 else refuse(TOO_LOW, b"sst", sst, 1)
    count: Py_ssize_t = _block_for_each(collective, tst, sst, size)
    if count < 0:
        return count
    total: Py_ssize_t = count * collective.team.roster.size
    plan(collective, _ALLTOALLS, count, tst, sst)
    plan_call(collective, operations.ALLTOALLS, total, total, count)
    select(address(collective.target), tst, 1)
    select(address(collective.source), sst, 1)
    if collective.request.call.nbytes > _chunk_bytes() and (tst > 1 or sst > 1):
        collective.request.step = _step_in_chunks
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _block_for_each(
    collective: pointer[Collective], tst: Py_ssize_t, sst: Py_ssize_t, size: Py_ssize_t
) -> Py_ssize_t:
    """Return the elements that a member gives to each one, or a refusal."""
    members: cython.int = collective.team.roster.size
    given: Py_ssize_t = _every(sst, collective.source.count)
    count: Py_ssize_t = _amount(size, given // members, b"the source, for each PE,")
    if size == ALL_ELEMENTS and count * members != given:
        return refuse(INDIVISIBLE, b"source", given, members)
    room: Py_ssize_t = _every(tst, collective.target.count)
    return refuse(NO_ROOM, b"target", count * members, room) if count * members > room else count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _every(stride: Py_ssize_t, count: Py_ssize_t) -> Py_ssize_t:
    """Count every ``stride``-th of ``count`` elements."""
    return count if stride == 1 or count == 0 else (count - 1) // stride + 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _step_in_chunks(request: pointer[Request]) -> cython.int:
    collective: pointer[Collective] = cast(pointer[Collective], request)
    status: cython.int = OK
    if collective.phase == 0:
        status = announce_work(request, request.call.nbytes * request.call.size)
        status = status or _begin_chunks(collective)
        if status != OK:
            return status
    chunks: pointer[Chunking] = cast(pointer[Chunking], collective.memory)
    itemsize: Py_ssize_t = chunks.target.itemsize
    while status == OK and chunks.done < chunks.count:
        if collective.phase == 1:
            chunks.shape[1] = min(max(1, _chunk_bytes() // itemsize), chunks.count - chunks.done)
            collective.target = _columns(chunks.even_target, chunks, chunks.strides)
            collective.source = _columns(chunks.even_source, chunks, chunks.strides + 2)
            total: Py_ssize_t = collective.target.count
            plan_call(collective, operations.ALLTOALLS, total, total, chunks.shape[1])
            request.step, collective.phase = _step_in_chunks, 2
        status = advance_staged(collective)
        if status == OK:
            chunks.done += chunks.shape[1]
            collective.phase = 1
    if status == OK:
        request.call.nbytes = chunks.count * itemsize  # for the counters
        if chunks.copies[0]:
            element = address(collective.element)
            move_fields(address(chunks.target), address(chunks.even_target), element)
    if may_free(collective, status):
        free(chunks.copies[0])
        free(chunks.copies[1])
        free(chunks)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _begin_chunks(collective: pointer[Collective]) -> cython.int:
    """Copy an array whose elements are not evenly spaced, or a source that the target overlaps."""
    chunks: pointer[Chunking] = cast(pointer[Chunking], allocate(sizeof(Chunking)))
    if not chunks:
        return RAISED
    target: pointer[View] = address(collective.target)
    source: pointer[View] = address(collective.source)
    chunks.target = chunks.even_target = target[0]
    chunks.even_source = source[0]
    chunks.copies[0] = chunks.copies[1] = NULL
    chunks.shape[0] = collective.request.call.size
    chunks.count, chunks.done = source.count // chunks.shape[0], 0
    if target.ndim:
        chunks.copies[0] = allocate(target.count * target.itemsize)
        if not chunks.copies[0]:
            return RAISED
        chunks.even_target = packed(chunks.copies[0], target)
    if source.ndim or overlap(target, source):
        chunks.copies[1] = allocate(source.count * source.itemsize)
        if not chunks.copies[1]:
            return RAISED
        chunks.even_source = packed(chunks.copies[1], source)
        move(address(chunks.even_source), source)
    collective.memory, collective.phase = chunks, 1
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _columns(view: View, chunks: pointer[Chunking], strides: pointer[npy_intp]) -> View:
    """Cut evenly spaced elements into a row for each member, and describe the next columns."""
    strides[0], strides[1] = chunks.count * view.step, view.step
    view.data += chunks.done * view.step
    view.step = strides[chunks.shape[1] > 1]
    view.count = chunks.shape[0] * chunks.shape[1]
    view.ndim, view.shape, view.strides = 2, chunks.shape, strides
    return view
