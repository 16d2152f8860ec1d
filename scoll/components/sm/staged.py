# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Collectives through the ring's slots, a stage at a time. They take arrays in any memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, p_char
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.scoll.algorithms.reducing import slice_of
from cython.cimports.scoll.core.call import SCAN
from cython.cimports.scoll.platform.copy import copy, deliver, deliver_and_copy

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.staged import Block, Call, Ring

_SHORTEST_STAGE = cython.declare(Py_ssize_t, 32 << 10)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _post(
    ring: Ring, slot: p_char, data: p_char, own: p_char, own_data: p_char, nbytes: Py_ssize_t
) -> cython.void:
    """Post ``data``, and make this member's own copy of as many bytes where that costs least."""
    if ring.stores.far:
        deliver_and_copy(slot, data, own, own_data, nbytes, ring.stores)
        ring.post(0)
    else:
        memcpy(slot, data, nbytes)
        ring.post(0)
        deliver(own, own_data, nbytes, ring.stores.own)


def broadcast(ring: Ring, call: Call) -> cython.int:
    """The root writes each stage once and runs ahead of its readers, who soon have one to read."""
    most: Py_ssize_t = min(ring.stage_bytes, max(_SHORTEST_STAGE, call.nbytes // 16 & -64))
    done: Py_ssize_t = 0
    while True:
        nbytes: Py_ssize_t = min(most, call.nbytes - done)
        own: p_char = ring.advance(nbytes)
        if ring.rank == call.root:
            _post(ring, own, call.source + done, call.target + done, call.source + done, nbytes)
            ring.follow(call.root)
        else:
            ring.follow(call.root)
            memcpy(call.target + done, ring.data(call.root), nbytes)
        done += nbytes
        if done == call.nbytes:
            return 0


def fold(ring: Ring, call: Call) -> cython.int:
    """Reduce or scan along the butterfly. Every member does the same sums in the same order."""
    # The slot holds this member's sum so far for each level.
    most: Py_ssize_t = (
        ring.stage_bytes if ring.levels == 1 else ring.stage_bytes // ring.levels & -64
    )
    done: Py_ssize_t = 0
    while True:
        nbytes: Py_ssize_t = min(most, call.nbytes - done)
        _fold_stage(ring, call, call.target + done, call.source + done, nbytes)
        done += nbytes
        if done == call.nbytes:
            return 0


@cython.cfunc
@cython.exceptval(-1)
def _fold_stage(
    ring: Ring, call: Call, target: p_char, source: p_char, nbytes: Py_ssize_t
) -> cython.int:
    own: p_char = ring.advance(ring.levels * nbytes)
    scanning: cython.bint = call.slot == SCAN
    if not (scanning and ring.levels == 1 and ring.rank == ring.size - 1 and source != target):
        deliver(own, source, nbytes, ring.stores.far)  # unless nobody would read it
    prefix: p_char = NULL if call.exclusive and scanning else source  # a scan's result so far
    level: cython.int
    index: cython.int
    for level in range(ring.levels):
        ring.post(level)
        last: cython.bint = level == ring.levels - 1
        out: p_char = target if last else own + (level + 1) * nbytes
        total: p_char = NULL
        for index in range(ring.bounds[level], ring.bounds[level + 1]):
            member: cython.int = ring.partners[index]
            part: p_char = ring.data(member) + level * nbytes
            if member != ring.rank:
                ring.hear(member, level)
            elif level == 0 and source != target:
                part = source
            if scanning:
                if member < ring.rank:
                    prefix = _combine(call, target, part, prefix, nbytes)
                if last:
                    continue
            total = _combine(call, out, total, part, nbytes)
        if total:
            copy(out, total, nbytes)
    ring.met = ring.step
    if scanning and prefix:
        copy(target, prefix, nbytes)
    elif scanning:
        memset(target, 0, nbytes)
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _combine(call: Call, out: p_char, left: p_char, right: p_char, nbytes: Py_ssize_t) -> p_char:
    """Return where the result is: in ``out``, unless one operand is NULL."""
    if not left or not right:
        return left if left else right
    call.reducer.apply(out, left, right, nbytes)
    return out


def scatter(ring: Ring, source: p_char, nbytes: Py_ssize_t) -> Block:
    """Take a step that posts the others' slices of a stage. Return this member's slice."""
    mine: Block = slice_of(nbytes, ring.rank, ring.size)
    end: Py_ssize_t = mine.start + mine.nbytes
    own: p_char = ring.advance(nbytes)
    deliver(own, source, mine.start, ring.stores.far)
    deliver(own + end, source + end, nbytes - end, ring.stores.far)
    ring.post(0)
    ring.meet()
    return mine


def reduce_by_slices(ring: Ring, call: Call) -> cython.int:
    """Each member reduces one slice of a stage, then gathers the others: 2m bytes for any n."""
    member: cython.int
    done: Py_ssize_t = 0
    while done < call.nbytes:
        nbytes: Py_ssize_t = min(ring.stage_bytes, call.nbytes - done)
        target: p_char = call.target + done
        source: p_char = call.source + done
        mine: Block = scatter(ring, source, nbytes)
        total: p_char = source + mine.start
        for member in range(ring.size):
            if member != ring.rank:
                part: p_char = ring.data(member) + mine.start
                total = _combine(call, target + mine.start, total, part, mine.nbytes)
        deliver(ring.advance(nbytes) + mine.start, total, mine.nbytes, ring.stores.far)
        ring.post(0)
        ring.meet()
        for member in range(ring.size):
            theirs: Block = slice_of(nbytes, member, ring.size)
            if member != ring.rank:
                part = ring.data(member) + theirs.start
                deliver(target + theirs.start, part, theirs.nbytes, ring.stores.own)
        done += nbytes
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _piece(block: Block, done: Py_ssize_t, most: Py_ssize_t) -> Block:
    """Return up to ``most`` bytes of a block, after the first ``done``."""
    return Block(start=block.start + done, nbytes=max(0, min(most, block.nbytes - done)))


def collect(ring: Ring, call: Call) -> cython.int:
    """Each member writes a stage of its block and reads those of the others."""
    member: cython.int
    done: Py_ssize_t = 0
    while True:
        nbytes: Py_ssize_t = min(ring.stage_bytes, call.nbytes - done)
        piece: Block = _piece(call.arriving(ring.rank), done, nbytes)
        data: p_char = call.source + done
        _post(ring, ring.advance(nbytes), data, call.target + piece.start, data, piece.nbytes)
        ring.meet()
        for member in range(ring.size):
            if member != ring.rank:
                piece = _piece(call.arriving(member), done, nbytes)
                deliver(call.target + piece.start, ring.data(member), piece.nbytes, ring.stores.own)
        done += nbytes
        if done == call.nbytes:
            return 0


def alltoall(ring: Ring, call: Call) -> cython.int:
    """A stage has a cell for each other member."""
    others: cython.int = ring.size - 1
    most: Py_ssize_t = call.nbytes
    if most * others > ring.stage_bytes:
        most = ring.stage_bytes // others & -64
    member: cython.int
    done: Py_ssize_t = 0
    while True:
        cell: Py_ssize_t = min(most, call.nbytes - done)
        own: p_char = ring.advance(cell * others)
        kept: Block = _piece(call.leaving(ring.rank), done, cell)
        target: p_char = call.target + call.arriving(ring.rank).start + done
        both: Py_ssize_t = 0  # bytes of the own copy that went along with a delivery
        for member in range(ring.size):
            if member == ring.rank:
                continue
            piece: Block = _piece(call.leaving(member), done, cell)
            data: p_char = call.source + piece.start
            if ring.stores.far and both == 0 and piece.nbytes <= kept.nbytes:
                both = piece.nbytes
                deliver_and_copy(own, data, target, call.source + kept.start, both, ring.stores)
            else:
                deliver(own, data, piece.nbytes, ring.stores.far)
            own += cell
        ring.post(0)
        deliver(target + both, call.source + kept.start + both, kept.nbytes - both, ring.stores.own)
        ring.meet()
        for member in range(ring.size):
            if member != ring.rank:
                piece = _piece(call.arriving(member), done, cell)
                theirs: p_char = ring.data(member)
                theirs += cell * (ring.rank - (ring.rank > member))
                deliver(call.target + piece.start, theirs, piece.nbytes, ring.stores.own)
        done += cell
        if done == call.nbytes:
            return 0
