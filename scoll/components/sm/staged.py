# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Collectives through the ring's slots, a stage at a time. They take arrays in any memory."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, p_char
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.scoll.algorithms.reducing import slice_of
from cython.cimports.scoll.call import SCAN, Block
from cython.cimports.scoll.cpu.copy import copy

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.staged import Call, Ring


def broadcast(ring: Ring, call: Call) -> cython.int:
    """The root writes each stage once and runs ahead of its readers."""
    done: Py_ssize_t = 0
    while True:
        nbytes: Py_ssize_t = min(ring.stage_bytes, call.nbytes - done)
        own: p_char = ring.advance(nbytes)
        if ring.rank == call.root:
            memcpy(own, call.source + done, nbytes)
            ring.post(0)
            copy(call.target + done, call.source + done, nbytes)
            ring.follow(call.root)
        else:
            ring.follow(call.root)
            memcpy(call.target + done, ring.data(call.root, nbytes), nbytes)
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
    carried: Py_ssize_t = ring.levels * nbytes
    own: p_char = ring.advance(carried)
    scanning: cython.bint = call.slot == SCAN
    memcpy(own, source, nbytes)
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
            part: p_char = ring.data(member, carried) + level * nbytes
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


def reduce_by_slices(ring: Ring, call: Call) -> cython.int:
    """Each member reduces one slice of a stage, then gathers the others: 2m bytes for any n."""
    member: cython.int
    done: Py_ssize_t = 0
    while done < call.nbytes:
        nbytes: Py_ssize_t = min(ring.stage_bytes, call.nbytes - done)
        target: p_char = call.target + done
        source: p_char = call.source + done
        mine: Block = slice_of(nbytes, ring.rank, ring.size)
        end: Py_ssize_t = mine.start + mine.nbytes
        own: p_char = ring.advance(nbytes)
        memcpy(own, source, mine.start)
        memcpy(own + end, source + end, nbytes - end)
        ring.post(0)
        ring.meet()
        total: p_char = source + mine.start
        for member in range(ring.size):
            if member != ring.rank:
                part: p_char = ring.data(member, nbytes) + mine.start
                total = _combine(call, target + mine.start, total, part, mine.nbytes)
        memcpy(ring.advance(nbytes) + mine.start, total, mine.nbytes)
        ring.post(0)
        ring.meet()
        for member in range(ring.size):
            theirs: Block = slice_of(nbytes, member, ring.size)
            if member != ring.rank:
                part = ring.data(member, nbytes) + theirs.start
                memcpy(target + theirs.start, part, theirs.nbytes)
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
        memcpy(ring.advance(nbytes), call.source + done, piece.nbytes)
        ring.post(0)
        copy(call.target + piece.start, call.source + done, piece.nbytes)
        ring.meet()
        for member in range(ring.size):
            if member != ring.rank:
                piece = _piece(call.arriving(member), done, nbytes)
                memcpy(call.target + piece.start, ring.data(member, nbytes), piece.nbytes)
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
        for member in range(ring.size):
            if member != ring.rank:
                piece: Block = _piece(call.leaving(member), done, cell)
                memcpy(own, call.source + piece.start, piece.nbytes)
                own += cell
        ring.post(0)
        piece = _piece(call.leaving(ring.rank), done, cell)
        start: Py_ssize_t = call.arriving(ring.rank).start + done
        memcpy(call.target + start, call.source + piece.start, piece.nbytes)
        ring.meet()
        for member in range(ring.size):
            if member != ring.rank:
                piece = _piece(call.arriving(member), done, cell)
                theirs: p_char = ring.data(member, cell * others)
                theirs += cell * (ring.rank - (ring.rank > member))
                memcpy(call.target + piece.start, theirs, piece.nbytes)
        done += cell
        if done == call.nbytes:
            return 0
