# cython: language_level=3
"""The checks of PEs and addresses that all one-sided calls share, and the calls on single words.

The two are in one module so that the compiler can inline the first into the second.

Memory on another PE is named by the address that it has on this one. A ``pe`` of type ``int64_t``
is a number in the context's team and unchecked; one of type ``int`` is a checked number in the job.
A NULL context is the default one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_const_char, pointer, size_t
from cython.cimports.libc.stdint import int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core import distribution, failures
from cython.cimports.pyshmem.core.distribution import distributions
from cython.cimports.pyshmem.core.failures import refuse
from cython.cimports.pyshmem.core.state import (
    ATOMICS,
    BOUNDED_SLOTS,
    DISTRIBUTED_BLOCK,
    FREED_BLOCK,
    GETS,
    GRANULE_BITS,
    KIND_BITS,
    LINE_BITS,
    LIVE_BLOCK,
    PUTS,
    state,
)
from cython.cimports.pyshmem.transport import records
from cython.cimports.pyshmem.transport.atomic import COMPARE_SWAP, FETCH, apply
from cython.cimports.pyshmem.transport.shared_memory import move_bytes
from cython.cimports.pyshmem.transport.view import Run, span
from cython.cimports.pyshmem.transport.wire import IN_NODE
from cython.cimports.scoll.platform import progress
from cython.cimports.scoll.platform.intrinsics import (
    ACQUIRE,
    RELAXED,
    fetch_add,
    likely,
    load,
    store,
    thread_fence,
    unlikely,
)
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.access import Bounds, Context, Distribution, Place, View

_accesses = declare(uint32_t, 0)  # of an unattended PE, which polls at every so many
_POLL_PERIOD = declare(uint32_t, 64)


def job_pe(context: pointer[Context], pe: int64_t) -> cython.int:
    """Return the number in the job of a PE of the context's team, or a status."""
    return _job_pe(context if context else address(state.default), pe)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _job_pe(context: pointer[Context], pe: int64_t) -> cython.int:
    if unlikely(cast(size_t, pe) >= context.size):
        if not state.running:
            return failures.NOT_RUNNING
        return refuse(
            failures.BAD_PE if context.size else failures.BAD_CONTEXT, b"pe", pe, context.size
        )
    return (
        context.table[pe]
        if unlikely(context.table != NULL)
        else context.start + pe * context.stride
    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _entry(data: p_char) -> uint32_t:
    """Look an address up in the allocation map."""
    offset: size_t = cast(size_t, data) - cast(size_t, state.heap)
    if unlikely(offset >= state.heap_size):
        return 0
    entry: uint32_t = load(state.granules + (offset >> GRANULE_BITS), RELAXED)
    return entry if entry else load(state.lines + (offset >> LINE_BITS), RELAXED)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _kind(entry: uint32_t) -> cython.int:
    return entry & (1 << KIND_BITS) - 1


def check_range(start: p_char, nbytes: size_t, name: p_const_char) -> cython.int:
    """Refuse bytes that are not all inside one live allocation."""
    if unlikely(not state.running):
        return failures.NOT_RUNNING
    if nbytes == 0:
        return OK
    entry: uint32_t = _entry(start)
    if likely(_kind(entry) == LIVE_BLOCK and _entry(start + nbytes - 1) == entry):
        return OK
    spread: pointer[Distribution] = distribution_at(start)
    if spread and nbytes <= spread.size - (start - spread.start):
        entry = _entry(state.heap + spread.offset)
        if _kind(entry) == DISTRIBUTED_BLOCK:
            return OK
    status: cython.int = failures.FREED if _kind(entry) == FREED_BLOCK else failures.NOT_SYMMETRIC
    return refuse(status, name, cast(size_t, start), 0)


def distribution_at(data: p_char) -> pointer[Distribution]:
    """Return the distribution of the allocation at an address, if it has one. It may be freed."""
    in_node: size_t = cast(size_t, data) - cast(size_t, distributions.node)
    if likely(distributions.count == 0) or in_node >= distributions.node_size or not state.running:
        return NULL
    # A shared array lies in another PE's heap, at an offset that this PE's heap keeps for it too.
    spread: pointer[Distribution] = distributions.by_slot[
        _entry(state.heap + in_node % state.heap_size) >> KIND_BITS
    ]
    return spread if spread and cast(size_t, data - spread.start) < spread.size else NULL


def check_range_on(pe: cython.int, start: p_char, nbytes: size_t, name: p_const_char) -> cython.int:
    """Refuse symmetric bytes that a PE does not have."""
    spread: pointer[Distribution] = distribution_at(start)
    return distribution.check(spread, pe, start + nbytes, name) if spread and nbytes else OK


def check_view_on(pe: cython.int, view: pointer[View], name: p_const_char) -> cython.int:
    """Refuse symmetric elements that a PE does not have."""
    if likely(distributions.count == 0):
        return OK
    bounds: Run = span(view)
    return check_range_on(pe, view.data + bounds.offset, bounds.count, name)


def check_view(view: pointer[View], name: p_const_char) -> cython.int:
    """Refuse elements that are not all inside one live allocation."""
    if view.ndim == 0 and view.stride == 1 and view.step == view.itemsize:
        return check_range(view.data, view.count * view.itemsize, name)
    bounds: Run = span(view)
    return check_range(view.data + bounds.offset, bounds.count, name)


def check_word(word: p_char, size: size_t, name: p_const_char) -> cython.int:
    """Refuse a word that is not symmetric, or that the processor cannot change in one go."""
    status: cython.int = check_range(word, size, name)
    if status == OK and cast(size_t, word) & (size - 1):
        return refuse(failures.MISALIGNED, name, 0, size)
    return status


def find(
    context: pointer[Context], pe: cython.int, data: p_char, place: pointer[Place]
) -> cython.void:
    """Locate a PE's copy of a checked address."""
    _find_plain(context if context else address(state.default), pe, data, place)
    spread: pointer[Distribution] = distribution_at(data)
    if unlikely(spread != NULL) and spread.homes and distribution.rank_in(spread, pe) >= 0:
        # The access still goes through that PE, and so keeps its order among the others to it.
        home: int64_t = spread.homes[distribution.rank_in(spread, pe)]
        place.near = data if place.near else NULL
        place.far.offset = IN_NODE + home + spread.offset + (data - spread.start)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_plain(
    context: pointer[Context], pe: cython.int, data: p_char, place: pointer[Place]
) -> cython.void:
    offset: Py_ssize_t = data - state.heap
    place.near = state.heaps[pe] + offset if state.heaps[pe] else NULL
    place.far.outbox, place.far.pe, place.far.offset = context.outbox, pe, offset


def note(kind: cython.int, pe: cython.int, nbytes: Py_ssize_t) -> cython.void:
    """Do what ``state.slow`` asks of an access: count it, and now and then serve other nodes."""
    traffic: pointer[int64_t] = state.traffic
    if traffic:
        fetch_add(traffic + 2 * (kind * state.pes + pe), 1, RELAXED)
        fetch_add(traffic + 2 * (kind * state.pes + pe) + 1, nbytes, RELAXED)
    if state.unattended and fetch_add(address(_accesses), 1, RELAXED) % _POLL_PERIOD == 0:
        progress.poll(False)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _is_plain(context: pointer[Context], word: p_char, size: size_t, pe: int64_t) -> cython.bint:
    """Tell whether an access to a word is of the commonest kind, which needs no further check."""
    return (
        cast(size_t, pe) < context.size
        and not state.slow
        and not cast(size_t, word) & (size - 1)
        and _kind(_entry(word)) == LIVE_BLOCK
    )


def plain_block(context: pointer[Context], word: p_char) -> pointer[Bounds]:
    """Return the bounds of a word's allocation, if accesses to its aligned words are plain."""
    slot: uint32_t = _entry(word) >> KIND_BITS
    return state.bounds + slot if _is_plain(context, word, 1, 0) and slot < BOUNDED_SLOTS else NULL


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _find_word(
    context: pointer[Context],
    word: p_char,
    size: size_t,
    pe: int64_t,
    kind: cython.int,
    name: p_const_char,
    place: pointer[Place],
) -> cython.int:
    """Check an access to a word, and locate the PE's copy."""
    if not context:
        context = address(state.default)
    if unlikely(not _is_plain(context, word, size, pe)):
        return _find_any_word(context, word, size, pe, kind, name, place)
    _find_plain(context, _job_pe(context, pe), word, place)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _find_any_word(
    context: pointer[Context],
    word: p_char,
    size: size_t,
    pe: int64_t,
    kind: cython.int,
    name: p_const_char,
    place: pointer[Place],
) -> cython.int:
    peer: cython.int = _job_pe(context, pe)
    if peer < 0:
        return peer
    status: cython.int = (check_word if kind == ATOMICS else check_range)(word, size, name)
    if status == OK:
        status = check_range_on(peer, word, size, name)
    if status == OK:
        find(context, peer, word, place)
        if state.slow:
            note(kind, peer, size)
    return status


def put_word(
    context: pointer[Context], target: p_char, bits: uint64_t, size: size_t, pe: int64_t
) -> cython.int:
    """Put an element of 1, 2, 4 or 8 bytes, which are the low ones of ``bits``."""
    place = declare(Place)
    status: cython.int = _find_word(context, target, size, pe, PUTS, b"target", address(place))
    if status != OK:
        return status
    if not place.near:
        return records.put_word(address(place.far), bits, size)
    if unlikely(cast(size_t, target) & (size - 1)):
        move_bytes(place.near, cast(p_char, address(bits)), size)
    else:
        _store(place.near, bits, size)
    return OK


def get_word(
    context: pointer[Context], source: p_char, bits: pointer[uint64_t], size: size_t, pe: int64_t
) -> cython.int:
    """Get an element of 1, 2, 4 or 8 bytes into the low ones of ``bits``, and clear the others."""
    place = declare(Place)
    status: cython.int = _find_word(context, source, size, pe, GETS, b"source", address(place))
    bits[0] = 0
    if status != OK:
        return status
    if likely(place.near and not cast(size_t, source) & (size - 1)):
        bits[0] = load_word(place.near, size)
        return OK
    if place.near:
        move_bytes(cast(p_char, bits), place.near, size)
    else:
        word: View = View(cast(p_char, bits), size, 1, size, 1, 1, 0, NULL, NULL)
        status = records.get_in_packets(address(place.far), address(word), address(word), True)
    thread_fence(ACQUIRE)
    return status


def get_word_nbi(
    context: pointer[Context], target: p_char, source: p_char, size: size_t, pe: int64_t
) -> cython.int:
    """Get such an element. After ``IN_PROGRESS`` it is written by the next quiet."""
    place = declare(Place)
    status: cython.int = _find_word(context, source, size, pe, GETS, b"source", address(place))
    if status != OK:
        return status
    if not place.near:
        return records.get_word_nbi(address(place.far), target, size)
    move_bytes(target, place.near, size)
    thread_fence(ACQUIRE)
    return OK


def atomic(
    context: pointer[Context],
    target: p_char,
    op: cython.int,
    type: cython.int,
    value: uint64_t,
    expected: uint64_t,
    old: p_char,
    blocking: cython.bint,
    pe: int64_t,
) -> cython.int:
    """Change a word atomically, and store what it held at ``old`` unless that is NULL.

    Unless ``blocking``, this may return ``IN_PROGRESS``, and then writes ``old`` by the next quiet.
    """
    size: size_t = 8 if type & 1 else 4
    place = declare(Place)
    name: p_const_char = b"target"
    if op == FETCH:
        name = b"source"
    status: cython.int = _find_word(context, target, size, pe, ATOMICS, name, address(place))
    if status != OK:
        return status
    if not (place.near or old) and op != COMPARE_SWAP:
        return records.update(address(place.far), op, type, value)
    manner: cython.int = records.BLOCKING if blocking else records.BUFFERED
    return update(address(place), op, type, value, expected, old, manner)


def update(
    place: pointer[Place],
    op: cython.int,
    type: cython.int,
    value: uint64_t,
    expected: uint64_t,
    old: p_char,
    manner: cython.int,
) -> cython.int:
    """Do as ``atomic`` on a checked word. ``manner`` is one of those in records.pxd."""
    if not place.near:
        return records.atomic(address(place.far), op, type, value, expected, old, manner)
    bits: uint64_t = apply(op, type, place.near, value, expected)
    if old and type & 1:
        memcpy(old, address(bits), 8)
    elif old:
        memcpy(old, address(bits), 4)
    return OK


def load_word(word: p_char, size: size_t) -> uint64_t:
    """Read an aligned word of this node. What its writer wrote before it is then visible too."""
    if size == 8:
        return load(cast(pointer[uint64_t], word), ACQUIRE)
    if size == 4:
        return load(cast(pointer[uint32_t], word), ACQUIRE)
    if size == 2:
        return load(cast(pointer[uint16_t], word), ACQUIRE)
    return load(cast(pointer[uint8_t], word), ACQUIRE)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _store(word: p_char, bits: uint64_t, size: size_t) -> cython.void:
    if size == 8:
        store(cast(pointer[uint64_t], word), bits, RELAXED)
    elif size == 4:
        store(cast(pointer[uint32_t], word), bits, RELAXED)
    elif size == 2:
        store(cast(pointer[uint16_t], word), bits, RELAXED)
    else:
        store(cast(pointer[uint8_t], word), bits, RELAXED)
