# cython: language_level=3
"""Collectives through the ring's slots, a stage at a time. They take arrays in any memory.

Each function returns ``IN_PROGRESS`` where it would have to wait, and is then called again.
``call.done`` counts the bytes of the stages that are over.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, p_char, pointer
from cython.cimports.libc.string import memset
from cython.cimports.scoll.call import Part, arriving, chunk_of, leaving, slice_of, traits
from cython.cimports.scoll.components.sm.ring import (
    barrier,
    begin_step,
    data_of,
    follow,
    hear_level,
    meet,
    next_level,
    post,
    short_stage,
)
from cython.cimports.scoll.platform.copy import copy, deliver, deliver_and_copy
from cython.cimports.scoll.platform.reduce import combine
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.staged import Call, Ring


def sync(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """One meeting."""
    return barrier(ring)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _post_and_keep(
    ring: pointer[Ring], slot: p_char, data: p_char, own: p_char, nbytes: Py_ssize_t
) -> cython.void:
    """Post ``data``, and make this member's ``own`` copy of it at the moment that costs least."""
    if ring.stores.far:
        deliver_and_copy(slot, data, own, data, nbytes, ring.stores)
        post(ring)
    else:
        copy(slot, data, nbytes)
        post(ring)
        deliver(own, data, nbytes, ring.stores.own)


def broadcast(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """The root writes each stage once and runs ahead of its readers, who soon have one to read."""
    most: Py_ssize_t = short_stage(ring, call.nbytes)
    while True:
        nbytes: Py_ssize_t = min(most, call.nbytes - call.done)
        if not ring.stepping:
            slot: p_char = begin_step(ring, nbytes)
            if ring.rank == call.root:
                _post_and_keep(ring, slot, call.source + call.done, call.target + call.done, nbytes)
        status: cython.int = follow(ring, call.root)
        if status != OK:
            return status
        if ring.rank != call.root:
            copy(call.target + call.done, data_of(ring, call.root), nbytes)
        call.done += nbytes
        if call.done == call.nbytes:
            return OK


def fold(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """Reduce or scan along the butterfly. Every member does the same sums, in the ranks' order."""
    # The slot holds this member's sum so far for each level.
    most: Py_ssize_t = (
        ring.stage_bytes if ring.levels == 1 else ring.stage_bytes // ring.levels & -64
    )
    while True:
        nbytes: Py_ssize_t = min(most, call.nbytes - call.done)
        status: cython.int = _fold_stage(
            ring, call, call.target + call.done, call.source + call.done, nbytes
        )
        if status != OK:
            return status
        call.done += nbytes
        if call.done == call.nbytes:
            return OK


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fold_stage(
    ring: pointer[Ring], call: pointer[Call], target: p_char, source: p_char, nbytes: Py_ssize_t
) -> cython.int:
    scanning: cython.bint = traits[call.operation].prefix
    if not ring.stepping:
        slot: p_char = begin_step(ring, ring.levels * nbytes)
        if not (scanning and ring.levels == 1 and ring.rank == ring.size - 1):
            deliver(slot, source, nbytes, ring.stores.far)  # unless nobody would read it
        post(ring)
        call.partial = NULL if scanning and call.exclusive else source  # a scan's result so far
    index: cython.int
    member: cython.int
    part: p_char
    while True:
        status: cython.int = hear_level(ring)
        if status != OK:
            return status
        level: cython.int = ring.level
        last: cython.bint = level == ring.levels - 1
        if not (scanning and last):
            out: p_char = target if last else data_of(ring, ring.rank) + (level + 1) * nbytes
            total: p_char = NULL
            for index in range(ring.bounds[level], ring.bounds[level + 1]):
                member = ring.partners[index]
                own: cython.bint = member == ring.rank and level == 0 and source != target
                part = source if own else data_of(ring, member) + level * nbytes
                total = _combine(call, out, total, part, nbytes)
            copy(out, total, nbytes)
        if scanning:
            for index in range(ring.bounds[level + 1] - 1, ring.bounds[level] - 1, -1):
                if ring.partners[index] < ring.rank:
                    part = data_of(ring, ring.partners[index]) + level * nbytes
                    call.partial = _combine(call, target, part, call.partial, nbytes)
        if not next_level(ring):
            break
    if scanning and call.partial:
        copy(target, call.partial, nbytes)
    elif scanning:
        memset(target, 0, nbytes)
    return OK


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _combine(
    call: pointer[Call], out: p_char, left: p_char, right: p_char, nbytes: Py_ssize_t
) -> p_char:
    """Return where the result is: in ``out``, unless one operand is NULL."""
    if not left or not right:
        return left if left else right
    combine(call.loop, out, left, right, nbytes)
    return out


def exchange_slices(ring: pointer[Ring], source: p_char, nbytes: Py_ssize_t) -> cython.int:
    """Take a step in which each member posts the others' slices of a stage."""
    if not ring.stepping:
        mine: Part = slice_of(nbytes, ring.rank, ring.size)
        end: Py_ssize_t = mine.start + mine.nbytes
        slot: p_char = begin_step(ring, nbytes)
        deliver(slot, source, mine.start, ring.stores.far)
        deliver(slot + end, source + end, nbytes - end, ring.stores.far)
        post(ring)
    return meet(ring)


def reduce_by_slices(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """Each member reduces one slice of a stage, then gathers the others: 2m bytes for any n."""
    status: cython.int
    member: cython.int
    part: p_char
    while call.done < call.nbytes:
        nbytes: Py_ssize_t = min(ring.stage_bytes, call.nbytes - call.done)
        target: p_char = call.target + call.done
        source: p_char = call.source + call.done
        if call.phase == 0:
            status = exchange_slices(ring, source, nbytes)
            if status != OK:
                return status
            mine: Part = slice_of(nbytes, ring.rank, ring.size)
            total: p_char = source + mine.start
            for member in range(ring.size):
                if member != ring.rank:
                    part = data_of(ring, member) + mine.start
                    total = _combine(call, target + mine.start, total, part, mine.nbytes)
            deliver(begin_step(ring, nbytes) + mine.start, total, mine.nbytes, ring.stores.far)
            post(ring)
            call.phase = 1
        status = meet(ring)
        if status != OK:
            return status
        for member in range(ring.size):
            theirs: Part = slice_of(nbytes, member, ring.size)
            if member != ring.rank:
                part = data_of(ring, member) + theirs.start
                deliver(target + theirs.start, part, theirs.nbytes, ring.stores.own)
        call.done += nbytes
        call.phase = 0
    return OK


def collect(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """Each member writes a stage of its block and reads those of the others."""
    member: cython.int
    chunk: Part
    while True:
        nbytes: Py_ssize_t = min(ring.stage_bytes, call.nbytes - call.done)
        if not ring.stepping:
            chunk = chunk_of(arriving(call, ring.rank), call.done, nbytes)
            slot: p_char = begin_step(ring, nbytes)
            own: p_char = call.target + chunk.start
            _post_and_keep(ring, slot, call.source + call.done, own, chunk.nbytes)
        status: cython.int = meet(ring)
        if status != OK:
            return status
        for member in range(ring.size):
            if member != ring.rank:
                chunk = chunk_of(arriving(call, member), call.done, nbytes)
                theirs: p_char = data_of(ring, member)
                deliver(call.target + chunk.start, theirs, chunk.nbytes, ring.stores.own)
        call.done += nbytes
        if call.done == call.nbytes:
            return OK


def alltoall(ring: pointer[Ring], call: pointer[Call]) -> cython.int:
    """A stage has a cell for each other member."""
    others: cython.int = ring.size - 1
    most: Py_ssize_t = call.nbytes
    if most * others > ring.stage_bytes:
        most = ring.stage_bytes // others & -64
    member: cython.int
    while True:
        cell: Py_ssize_t = min(most, call.nbytes - call.done)
        if not ring.stepping:
            _post_cells(ring, call, cell)
        status: cython.int = meet(ring)
        if status != OK:
            return status
        for member in range(ring.size):
            if member != ring.rank:
                chunk: Part = chunk_of(arriving(call, member), call.done, cell)
                theirs: p_char = data_of(ring, member) + cell * (ring.rank - (ring.rank > member))
                deliver(call.target + chunk.start, theirs, chunk.nbytes, ring.stores.own)
        call.done += cell
        if call.done == call.nbytes:
            return OK


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _post_cells(ring: pointer[Ring], call: pointer[Call], cell: Py_ssize_t) -> cython.void:
    """Post a stage of an alltoall, and copy as much of this member's block for itself."""
    slot: p_char = begin_step(ring, cell * (ring.size - 1))
    kept: Part = chunk_of(leaving(call, ring.rank), call.done, cell)
    target: p_char = call.target + arriving(call, ring.rank).start + call.done
    both: Py_ssize_t = 0  # bytes of the own copy that went along with a delivery
    member: cython.int
    for member in range(ring.size):
        if member == ring.rank:
            continue
        chunk: Part = chunk_of(leaving(call, member), call.done, cell)
        data: p_char = call.source + chunk.start
        if ring.stores.far and both == 0 and chunk.nbytes <= kept.nbytes:
            both = chunk.nbytes
            deliver_and_copy(slot, data, target, call.source + kept.start, both, ring.stores)
        else:
            deliver(slot, data, chunk.nbytes, ring.stores.far)
        slot += cell
    post(ring)
    deliver(target + both, call.source + kept.start + both, kept.nbytes - both, ring.stores.own)
