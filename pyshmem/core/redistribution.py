# cython: language_level=3
"""The steps of ``redistribute``.

The members first describe their arrays to each other, which also shows that all have entered. If
sm serves the team and all targets, or all sources, are in the node's heaps, each piece is then one
copy, and a sync ends the call. Otherwise the pieces are packed, sent and unpacked, a chunk at a
time, so that the buffers stay small.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_void, pointer, size_t, sizeof
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core.boxes import Box, copy_box, plan_box
from cython.cimports.pyshmem.core.pieces import (
    chunk_bytes,
    copy_chunk,
    first_chunk,
    length_along_split,
    next_chunk,
)
from cython.cimports.pyshmem.core.staging import may_free
from cython.cimports.pyshmem.transport.view import overlap
from cython.cimports.scoll.call import ALLTOALLV, FCOLLECT, SYNC, Call, aim
from cython.cimports.scoll.checking.codes import dtype_code, mix
from cython.cimports.scoll.components.sm.cells import exchange_cells, largest_cell
from cython.cimports.scoll.components.sm.store_tuner import choice, favour_streaming, learn
from cython.cimports.scoll.core.request import Request, announce_work, dispatch
from cython.cimports.scoll.platform.caches import caches
from cython.cimports.scoll.platform.intrinsics import stream_fence
from cython.cimports.scoll.platform.memory import allocate
from cython.cimports.scoll.platform.progress import now
from cython.cimports.scoll.platform.status import OK, RAISED, hold

from pyshmem import errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.redistribution import (
        BEGINNING,
        PULLING,
        PUSHING,
        SURVEYING,
        THROUGH_CELLS,
        THROUGH_MODULE,
        Cells,
        Collective,
        Description,
        Layout,
        Part,
        Pieces,
        Redistribution,
        StoreTuner,
        npy_intp,
    )

_BYTES = declare(uint64_t, dtype_code(np.dtype(np.uint8)))
_WHOLE = declare(Py_ssize_t, 0x4000000000000000)  # as the size of a chunk
_MESSAGE = declare(Py_ssize_t, 1 << 20)  # the bytes of a chunk that goes through a module
# By a hash of the call: one for pushing, and one for cells. They only choose a kind of store.
_tuners = declare(StoreTuner[256])


def room_for(members: cython.int, ndim: cython.int) -> Py_ssize_t:
    """Return the bytes that a ``Redistribution`` takes, with the tables that lie behind it."""
    each: Py_ssize_t = 2 * sizeof(Part) + 2 * sizeof(Py_ssize_t) + sizeof(Description)
    return sizeof(Redistribution) + (members + 1) * (each + 2 * ndim * sizeof(npy_intp))


def plan_redistribution(
    collective: pointer[Collective], plan: pointer[Redistribution], target: Layout, source: Layout
) -> cython.void:
    """Turn a planned sync, whose views are set, into a redistribution."""
    pieces: pointer[Pieces] = address(plan.pieces)
    members: cython.int = pieces.members
    plan.incoming = cast(pointer[Part], plan + 1)
    plan.outgoing = plan.incoming + members
    pieces.given = cast(pointer[Py_ssize_t], plan.outgoing + members)
    pieces.taken = pieces.given + members + 1
    plan.descriptions = cast(p_char, pieces.taken + members + 1)
    nbytes: Py_ssize_t = pieces.ndim * sizeof(npy_intp)
    plan.description_bytes = sizeof(Description) + 2 * nbytes if plan.sm else 2 * sizeof(npy_intp)
    own: pointer[Description] = _description(plan, members)
    own.given, own.taken = plan.source_shape[pieces.join], plan.target_shape[pieces.split]
    plan.target = Layout(target.data, cast(pointer[npy_intp], own + 1))
    plan.source = Layout(source.data, plan.target.strides + pieces.ndim)
    memcpy(plan.target.strides, target.strides, nbytes)
    memcpy(plan.source.strides, source.strides, nbytes)
    plan.rank, plan.calling, plan.tuner = collective.team.roster.rank, False, NULL
    plan.source_copy = plan.packed = NULL
    collective.request.step, collective.request.context = _step, plan


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _description(plan: pointer[Redistribution], member: cython.int) -> pointer[Description]:
    """The one after the last member's is what this member sends."""
    return cast(pointer[Description], plan.descriptions + member * plan.description_bytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _step(request: pointer[Request]) -> cython.int:
    collective: pointer[Collective] = cast(pointer[Collective], request)
    plan: pointer[Redistribution] = cast(pointer[Redistribution], request.context)
    status: cython.int = OK
    if collective.phase == BEGINNING:
        status = _begin(collective, plan)
    if status == OK and collective.phase == SURVEYING:
        status = dispatch(request) or _lay_out(collective, plan) or _choose_way(collective, plan)
    if status == OK and collective.phase == THROUGH_CELLS:
        status = _through_cells(request, plan)
    elif status == OK and collective.phase == THROUGH_MODULE:
        status = _through_module(request, plan)
    elif status == OK:
        status = _directly(collective, plan)
    if status == OK:
        _conclude(request, plan)
    if may_free(collective, status):
        free(plan.source_copy)
        free(plan.packed)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _begin(collective: pointer[Collective], plan: pointer[Redistribution]) -> cython.int:
    """Aim the call at the exchange of descriptions."""
    request: pointer[Request] = address(collective.request)
    nbytes: Py_ssize_t = collective.source.count * plan.pieces.itemsize
    filled: Py_ssize_t = collective.target.count * plan.pieces.itemsize
    status: cython.int = announce_work(request, nbytes + filled)
    if status == OK and overlap(address(collective.target), address(collective.source)):
        status = _copy_source(plan, nbytes)
    if status != OK:
        return status
    own: pointer[Description] = _description(plan, plan.pieces.members)
    own.target, own.source = _offset(plan, plan.target.data), _offset(plan, plan.source.data)
    own.streaming, plan.streaming_own = 0, filled >= caches.last
    if (
        plan.sm and plan.rank == 0 and nbytes >= caches.first // 2
    ):  # then streaming stores are tried
        key: uint64_t = mix(request.signature.first, request.signature.second + nbytes)
        plan.tuner = address(_tuners[key % 128 * 2])
        if nbytes >= caches.last:  # such calls are too few to start badly
            favour_streaming(plan.tuner)
        own.streaming = choice(plan.tuner) << PUSHING | choice(plan.tuner + 1) << THROUGH_CELLS
    call: pointer[Call] = address(request.call)
    aim(call, FCOLLECT, plan.descriptions, cast(p_char, own), plan.description_bytes)
    call.dtype, collective.phase = _BYTES, SURVEYING
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _offset(plan: pointer[Redistribution], data: p_char) -> Py_ssize_t:
    """Return where every member of the node finds ``data``, or -1 if only this one can."""
    offset: size_t = cast(size_t, data) - cast(size_t, plan.heaps)
    return cast(Py_ssize_t, offset) if offset < plan.heaps_size else -1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_source(plan: pointer[Redistribution], nbytes: Py_ssize_t) -> cython.int:
    """Replace the source by a private copy in C order."""
    plan.source_copy = allocate(nbytes)
    if not plan.source_copy:
        return RAISED
    pieces: pointer[Pieces] = address(plan.pieces)
    dense: pointer[npy_intp] = pieces.largest  # which is not in use yet
    nbytes = pieces.itemsize
    axis: cython.int
    for axis in range(pieces.ndim - 1, -1, -1):
        dense[axis], nbytes = nbytes, nbytes * plan.source_shape[axis]
    box = declare(Box)
    shape, strides = address(plan.source_shape[0]), plan.source.strides
    plan_box(address(box), pieces.element, pieces.itemsize, pieces.ndim, shape, dense, strides)
    copy_box(address(box), plan.source_copy, plan.source.data, False)
    plan.source.data = plan.source_copy
    memcpy(strides, dense, pieces.ndim * sizeof(npy_intp))
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _lay_out(collective: pointer[Collective], plan: pointer[Redistribution]) -> cython.int:
    """Work the pieces out from the descriptions. If they do not fit, all members find the same."""
    pieces: pointer[Pieces] = address(plan.pieces)
    members: cython.int = pieces.members
    split: cython.int = pieces.split
    join: cython.int = pieces.join
    memcpy(pieces.largest, plan.source_shape, pieces.ndim * sizeof(npy_intp))
    pieces.given[0] = pieces.taken[0] = pieces.largest[split] = pieces.largest[join] = 0
    member: cython.int
    sender: cython.int
    for member in range(members):
        told: pointer[Description] = _description(plan, member)
        pieces.given[member + 1] = pieces.given[member] + told.given
        pieces.taken[member + 1] = pieces.taken[member] + told.taken
    for member in range(members):
        if split != join:
            pieces.largest[join] = max(pieces.largest[join], _description(plan, member).given)
        length: Py_ssize_t = length_along_split(pieces, member, member if split != join else 0)
        pieces.largest[split] = max(pieces.largest[split], length)
    if split != join and pieces.given[members] != plan.target_shape[join]:
        return _refuse(collective, -1, join, pieces.given[members], plan.target_shape[join])
    if split != join and pieces.taken[members] != plan.source_shape[split]:
        return _refuse(collective, -2, split, pieces.taken[members], plan.source_shape[split])
    for member in range(members if split == join else 0):
        length = 0
        for sender in range(members):
            length += length_along_split(pieces, sender, member)
        if length != _description(plan, member).taken:
            return _refuse(collective, member, join, length, _description(plan, member).taken)
    return OK


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _refuse(
    collective: pointer[Collective],
    whose: cython.int,
    axis: cython.int,
    total: Py_ssize_t,
    length: Py_ssize_t,
) -> cython.int:
    """``whose`` array has the wrong length: a member's target, -1 all targets, -2 all sources."""
    collective.request.survivable = True
    parts, whole = {-1: ("sources", "each target"), -2: ("targets", "each source")}.get(
        whose, ("pieces", f"the target of PE {whose}")
    )
    return hold(
        errors.SizeError(
            f"along axis {axis} the lengths of the {parts} add up to {total}, "
            f"but {whole} has {length}"
        )
    )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _choose_way(collective: pointer[Collective], plan: pointer[Redistribution]) -> cython.int:
    """Set the phase and go to the first chunk. All members choose the same."""
    pieces: pointer[Pieces] = address(plan.pieces)
    way: cython.int = THROUGH_MODULE
    most: Py_ssize_t = _MESSAGE
    member: cython.int
    if pieces.members == 1:
        way, most = PULLING, _WHOLE
    elif plan.sm and plan.sm.component == collective.request.routing.component:
        targets: cython.bint = True
        sources: cython.bint = True
        for member in range(pieces.members):
            targets = targets and _description(plan, member).target >= 0
            sources = sources and _description(plan, member).source >= 0
        if targets or sources:
            way, most = PUSHING if targets else PULLING, _WHOLE
        elif largest_cell(plan.sm.module) >= pieces.itemsize:
            way, most = THROUGH_CELLS, largest_cell(plan.sm.module)
    collective.phase = way
    plan.cells = Cells(fill=_pack, drain=_unpack, context=plan, nbytes=first_chunk(pieces, most))
    plan.streaming = plan.sm != NULL and _description(plan, 0).streaming >> way & 1
    if plan.tuner and way in (PUSHING, THROUGH_CELLS) and not collective.request.call.background:
        plan.tuner += way == THROUGH_CELLS
        plan.began = now()
    else:
        plan.tuner = NULL
    if way == THROUGH_MODULE:
        plan.packed = allocate(_place_chunks(plan))  # the first are the largest
        return OK if plan.packed else RAISED
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _directly(collective: pointer[Collective], plan: pointer[Redistribution]) -> cython.int:
    """Copy whole pieces, starting with the next member's, and wait until all have done so."""
    pieces: pointer[Pieces] = address(plan.pieces)
    distance: cython.int
    if not plan.calling:
        for distance in range(1, pieces.members):
            member: cython.int = (plan.rank + distance) % pieces.members
            told: pointer[Description] = _description(plan, member)
            theirs: Layout = Layout(plan.heaps + told.target, cast(pointer[npy_intp], told + 1))
            if collective.phase == PUSHING:
                copy_chunk(pieces, plan.rank, member, theirs, plan.source, plan.streaming)
            else:
                theirs = Layout(plan.heaps + told.source, theirs.strides + pieces.ndim)
                copy_chunk(pieces, member, plan.rank, plan.target, theirs, plan.streaming_own)
        _pack(plan, plan.rank, NULL)
        stream_fence()
        aim(address(collective.request.call), SYNC, NULL, NULL, 0)
        plan.calling = True
    return dispatch(address(collective.request))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pack(context: p_void, member: cython.int, buffer: p_char) -> cython.void:
    """Pack the current chunk for a member. This member's own goes straight to its target."""
    plan: pointer[Redistribution] = cast(pointer[Redistribution], context)
    own: cython.bint = member == plan.rank
    target: Layout = plan.target if own else Layout(buffer, NULL)
    streaming: cython.bint = plan.streaming_own if own else plan.streaming
    copy_chunk(address(plan.pieces), plan.rank, member, target, plan.source, streaming)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unpack(context: p_void, member: cython.int, buffer: p_char) -> cython.void:
    plan: pointer[Redistribution] = cast(pointer[Redistribution], context)
    source: Layout = Layout(buffer, NULL)
    copy_chunk(address(plan.pieces), member, plan.rank, plan.target, source, plan.streaming_own)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _through_cells(request: pointer[Request], plan: pointer[Redistribution]) -> cython.int:
    status: cython.int = OK
    while plan.cells.nbytes:
        status = exchange_cells(plan.sm.module, address(request.call), address(plan.cells))
        if status != OK or not next_chunk(address(plan.pieces)):
            break
    stream_fence()  # another thread may go on from here
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _through_module(request: pointer[Request], plan: pointer[Redistribution]) -> cython.int:
    call: pointer[Call] = address(request.call)
    members: cython.int = plan.pieces.members
    member: cython.int
    status: cython.int = OK
    while plan.cells.nbytes:
        if not plan.calling:
            _place_chunks(plan)
            for member in range(members):
                _pack(plan, member, plan.packed + plan.outgoing[member].start)
            last: Part = plan.outgoing[members - 1]
            arrivals: p_char = plan.packed + last.start + last.nbytes
            aim(call, ALLTOALLV, arrivals, plan.packed, plan.cells.nbytes)
            call.incoming, call.outgoing, plan.calling = plan.incoming, plan.outgoing, True
        status = dispatch(request)
        if status != OK:
            break
        plan.calling = False
        for member in range(members):
            if member != plan.rank:
                _unpack(plan, member, call.target + plan.incoming[member].start)
        if not next_chunk(address(plan.pieces)):
            break
    stream_fence()  # another thread may go on from here
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _place_chunks(plan: pointer[Redistribution]) -> Py_ssize_t:
    """Lay the chunks for and from the other members end to end, and return the bytes of all."""
    pieces: pointer[Pieces] = address(plan.pieces)
    sent: Py_ssize_t = 0
    received: Py_ssize_t = 0
    member: cython.int
    for member in range(pieces.members):
        other: cython.bint = member != plan.rank
        plan.outgoing[member] = Part(sent, other * chunk_bytes(pieces, plan.rank, member))
        plan.incoming[member] = Part(received, other * chunk_bytes(pieces, member, plan.rank))
        sent += plan.outgoing[member].nbytes
        received += plan.incoming[member].nbytes
    return sent + received


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _conclude(request: pointer[Request], plan: pointer[Redistribution]) -> cython.void:
    """Teach the tuner, and leave the call as the counters should see it."""
    if plan.tuner:
        learn(plan.tuner, now() - plan.began)
    if request.began:
        aim(address(request.call), ALLTOALLV, NULL, NULL, first_chunk(address(plan.pieces), _WHOLE))
        _place_chunks(plan)
        request.call.incoming, request.call.outgoing = plan.incoming, plan.outgoing
