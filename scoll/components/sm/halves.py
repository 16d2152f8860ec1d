# cython: language_level=3
"""Gather, scatter, reduce-scatter and the reduction to one member, through the ring's slots.

Each is half of a collective in staged.py, and like those goes a stage at a time. It returns
``IN_PROGRESS`` where it would have to wait, and ``call.done`` counts the bytes that are over.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, p_char, pointer
from cython.cimports.scoll.call import Part, arriving, chunk_of, leaving, slice_of
from cython.cimports.scoll.components.sm.ring import (
    begin_step,
    data_of,
    follow,
    meet,
    post,
    short_stage,
)
from cython.cimports.scoll.components.sm.staged import exchange_slices
from cython.cimports.scoll.platform.caches import caches
from cython.cimports.scoll.platform.copy import copy, deliver
from cython.cimports.scoll.platform.reduce import combine
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.halves import Call, Ring


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _stage(ring: pointer[Ring], call: pointer[Call]) -> Py_ssize_t:
    """Return the bytes of the next stage."""
    return min(short_stage(ring, call.nbytes), call.nbytes - call.done)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _cell(ring: pointer[Ring], nbytes: Py_ssize_t) -> Py_ssize_t:
    """Cut ``nbytes`` down so that a stage has such a cell for each other member."""
    others: cython.int = ring.size - 1
    return ring.stage_bytes // others & -64 if nbytes * others > ring.stage_bytes else nbytes


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _post_cells(
    ring: pointer[Ring], call: pointer[Call], slot: p_char, cell: Py_ssize_t
) -> cython.void:
    """Post the next chunk of each other member's block."""
    member: cython.int
    for member in range(ring.size):
        if member != ring.rank:
            chunk: Part = chunk_of(leaving(call, member), call.done, cell)
            deliver(slot, call.source + chunk.start, chunk.nbytes, ring.stores.far)
            slot += cell
    post(ring)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _cell_from(ring: pointer[Ring], member: cython.int, cell: Py_ssize_t) -> p_char:
    """Return the cell that a member has posted for this one."""
    return data_of(ring, member) + cell * (ring.rank - (ring.rank > member))


def gather(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """The others write a stage of their blocks while the root copies as much of its own."""
    member: cython.int
    chunk: Part
    while True:
        nbytes: Py_ssize_t = _stage(ring, call)
        if not ring.stepping:
            chunk = chunk_of(arriving(call, ring.rank), call.done, nbytes)
            slot: p_char = begin_step(ring, nbytes)
            source: p_char = call.source + call.done
            if ring.rank != call.root:
                deliver(slot, source, chunk.nbytes, ring.stores.far)
            post(ring)
            if ring.rank == call.root:
                deliver(call.target + chunk.start, source, chunk.nbytes, ring.stores.own)
        status: cython.int = meet(ring)
        if status != OK:
            return status
        for member in range(ring.size if ring.rank == call.root else 0):
            if member != ring.rank:
                chunk = chunk_of(arriving(call, member), call.done, nbytes)
                theirs: p_char = data_of(ring, member)
                deliver(call.target + chunk.start, theirs, chunk.nbytes, ring.stores.own)
        call.done += nbytes
        if call.done == call.nbytes:
            return OK


def scatter(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """The root writes a cell for each other member, and runs ahead of its readers."""
    while True:
        cell: Py_ssize_t = _cell(ring, _stage(ring, call))
        mine: Part = chunk_of(leaving(call, ring.rank), call.done, cell)
        if not ring.stepping:
            slot: p_char = begin_step(ring, cell * (ring.size - 1))
            if ring.rank == call.root:
                _post_cells(ring, call, slot, cell)
        status: cython.int = follow(ring, call.root)
        if status != OK:
            return status
        data: p_char = call.source + mine.start
        if ring.rank != call.root:
            data = _cell_from(ring, call.root, cell)
        deliver(call.target + call.done, data, mine.nbytes, ring.stores.own)
        call.done += cell
        if call.done == call.nbytes:
            return OK


def reduce_scatter(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """Each member writes a cell for each other one, and combines those written for it."""
    member: cython.int
    while True:
        cell: Py_ssize_t = _cell(ring, call.nbytes - call.done)
        if not ring.stepping:
            _post_cells(ring, call, begin_step(ring, cell * (ring.size - 1)), cell)
        status: cython.int = meet(ring)
        if status != OK:
            return status
        mine: Part = chunk_of(leaving(call, ring.rank), call.done, cell)
        target: p_char = call.target + call.done
        total: p_char = call.source + mine.start
        for member in range(ring.size):
            if member != ring.rank:
                combine(call.loop, target, total, _cell_from(ring, member, cell), mine.nbytes)
                total = target
        call.done += cell
        if call.done == call.nbytes:
            return OK


def reduce_to(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """The root combines the stages that the others write, unless there are many and long ones."""
    if ring.size > 2 and call.nbytes * ring.size > caches.first:
        return _reduce_to_by_slices(ring, call)
    while True:
        nbytes: Py_ssize_t = _stage(ring, call)
        if not ring.stepping:
            slot: p_char = begin_step(ring, nbytes)
            if ring.rank != call.root:
                deliver(slot, call.source + call.done, nbytes, ring.stores.far)
            post(ring)
        status: cython.int = meet(ring)
        if status != OK:
            return status
        if ring.rank == call.root:
            _combine_posted(ring, call, call.target + call.done, Part(start=0, nbytes=nbytes))
        call.done += nbytes
        if call.done == call.nbytes:
            return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _combine_posted(
    ring: pointer[Ring], call: pointer[Call], out: p_char, part: Part
) -> cython.void:
    """Combine a part of this member's stage with the same part of all the others' slots."""
    total: p_char = call.source + call.done + part.start
    member: cython.int
    for member in range(ring.size):
        if member != ring.rank:
            combine(call.loop, out, total, data_of(ring, member) + part.start, part.nbytes)
            total = out


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _reduce_to_by_slices(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """Each member reduces one slice of a stage, and the root gathers them."""
    status: cython.int
    member: cython.int
    while call.done < call.nbytes:
        nbytes: Py_ssize_t = min(ring.stage_bytes, call.nbytes - call.done)
        if call.phase == 0:
            status = exchange_slices(ring, call.source + call.done, nbytes)
            if status != OK:
                return status
            mine: Part = slice_of(nbytes, ring.rank, ring.size)
            total: p_char = data_of(ring, ring.rank) + mine.start  # which no other member reads
            _combine_posted(ring, call, total, mine)
            deliver(begin_step(ring, nbytes) + mine.start, total, mine.nbytes, ring.stores.far)
            post(ring)
            call.phase = 1
        status = meet(ring)
        if status != OK:
            return status
        for member in range(ring.size if ring.rank == call.root else 0):
            part: Part = slice_of(nbytes, member, ring.size)
            target: p_char = call.target + call.done + part.start
            copy(target, data_of(ring, member) + part.start, part.nbytes)
        call.done += nbytes
        call.phase = 0
    return OK
