# cython: language_level=3
"""Applying the records of a packet to this PE's heap, with the code that serves its own node.

Every atomic in a job is therefore the processor's. A record is checked whole before it writes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, size_t
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.transport import wire
from cython.cimports.pyshmem.transport.atomic import ADD, COMPARE_SWAP, FLOAT64, GET, PUT, apply
from cython.cimports.pyshmem.transport.batch import Batch, first_out_of_range, sweep
from cython.cimports.pyshmem.transport.link import link
from cython.cimports.pyshmem.transport.shared_memory import move_bytes
from cython.cimports.pyshmem.transport.view import move_run
from cython.cimports.scoll.platform.intrinsics import ACQ_REL, prefetch, thread_fence

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.serving import Serving

_AHEAD = declare(Py_ssize_t, 384)  # bytes: a whole number of records of 8, 16 or 24


def apply_records(serving: pointer[Serving]) -> cython.bint:
    """Apply records up to the end, or return False at the first that is malformed."""
    serving.bulk_put = serving.bulk_get = NULL
    while serving.records < serving.end:
        head: uint64_t = cast(pointer[uint64_t], _take(serving, 8))[0]
        if serving.end - serving.records > _AHEAD:
            # In a run of single words this is a later record's place. If not, no harm is done.
            later: uint64_t = cast(pointer[uint64_t], serving.records + _AHEAD - 8)[0]
            prefetch(link.heap + (later >> 16))
        kind: cython.int = head & 15
        detail: cython.int = head >> 4 & 0xFFF
        thread_fence(ACQ_REL)  # the PEs of this node must see the records take effect in order
        if kind == wire.SMALL_ADD:
            applied: cython.bint = _small_add(head >> 16, detail)
        elif kind == wire.ATOMIC:
            applied = _atomic(serving, head >> 16, detail)
        elif kind == wire.BATCH:
            applied = _batch(serving, head >> 16, detail)
        elif kind in (wire.PUT_BULK, wire.GET_BULK):
            return _bulk(serving, head >> 16, kind == wire.PUT_BULK)
        else:
            applied = wire.PUT_BYTES <= kind <= wire.GET_STRIDED and _copy(
                serving, head >> 16, detail, kind
            )
        if not applied:
            return False
    return _reply_is_whole(serving)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy(
    serving: pointer[Serving], offset: size_t, size: Py_ssize_t, kind: cython.int
) -> cython.bint:
    step: Py_ssize_t = size
    count: Py_ssize_t = 1
    if kind >= wire.PUT_STRIDED:
        words: pointer[int64_t] = cast(pointer[int64_t], _take(serving, 16))
        if not words or not 0 < words[1] <= link.packet_size:
            return False
        step, count = words[0], words[1]
    putting: cython.bint = kind in (wire.PUT_BYTES, wire.PUT_STRIDED)
    there: p_char = _in_heap(offset, step, count, size)
    data: p_char = _take(serving, count * size) if putting else _give(serving, count * size)
    if not there or not data:
        return False
    if count == 1:
        move_bytes(there if putting else data, data if putting else there, size)
    elif putting:
        move_run(there, step, data, size, count, size)
    else:
        move_run(data, size, there, step, count, size)
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _atomic(serving: pointer[Serving], offset: size_t, detail: cython.int) -> cython.bint:
    op: cython.int = detail & 15
    type: cython.int = detail >> 4 & 7
    size: Py_ssize_t = 8 if type & 1 else 4
    words: pointer[uint64_t] = cast(
        pointer[uint64_t], _take(serving, 16 if op == COMPARE_SWAP else 8)
    )
    word: p_char = _in_heap(offset, 0, 1, size)
    old: p_char = _give(serving, 8) if detail & wire.FETCHES else NULL
    if not (words and word) or offset & (size - 1) or op > COMPARE_SWAP or type > FLOAT64:
        return False
    if detail & wire.FETCHES and not old:
        return False
    bits: uint64_t = apply(op, type, word, words[0], words[op == COMPARE_SWAP])
    if old:
        memcpy(old, address(bits), 8)
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _small_add(offset: size_t, detail: cython.int) -> cython.bint:
    size: size_t = 8 if detail & 1 else 4
    word: p_char = _in_heap(offset, 0, 1, size)
    if not word or offset & (size - 1):
        return False
    amount: int64_t = (detail >> 1 ^ 1024) - 1024
    apply(ADD, detail & 1, word, amount, 0)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _batch(serving: pointer[Serving], offset: size_t, detail: cython.int) -> cython.bint:
    words: pointer[int64_t] = cast(pointer[int64_t], _take(serving, 32))
    if not (words and 0 < words[2] <= link.packet_size // 4 and 0 < words[3] <= wire.MOST_DETAIL):
        return False
    count: Py_ssize_t = words[2]
    size: Py_ssize_t = words[3]
    only_member: int64_t = 0
    batch = declare(Batch)
    batch.op, batch.type = detail & 15, detail >> 4 & 7
    batch.step, batch.length, batch.count, batch.itemsize = words[0], words[1], count, size
    batch.pe, batch.pe_step, batch.index_step = address(only_member), 0, 1
    batch.index = _indices(serving, detail, count)
    batch.value_step = 0 if detail & wire.ONE_VALUE else size
    batch.expected_step = 0 if detail & wire.ONE_EXPECTED else size
    batch.values = batch.expected = batch.results = NULL
    if batch.op != GET:
        batch.values = _take(serving, size + (count - 1) * batch.value_step)
    if batch.op == COMPARE_SWAP:
        batch.expected = _take(serving, size + (count - 1) * batch.expected_step)
    if detail & wire.FETCHES:
        batch.results, batch.result_step = _give(serving, count * size), size
    table: p_char = _in_heap(offset, batch.step, batch.length, size)
    alignment: size_t = 1 if batch.op >= PUT else 8 if batch.type & 1 else 4
    return (
        table
        and batch.index
        and batch.op <= GET
        and batch.type <= FLOAT64
        and (offset | batch.step | size) & (alignment - 1) == 0
        and (batch.values or batch.op == GET)
        and (batch.expected or batch.op != COMPARE_SWAP)
        and (batch.results or not (detail & wire.FETCHES or batch.op == GET))
        and (batch.op == GET or first_out_of_range(address(batch), 1) < 0)
        and sweep(address(batch), address(table), 1, False)
    )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _indices(serving: pointer[Serving], detail: cython.int, count: Py_ssize_t) -> pointer[int64_t]:
    if detail & wire.WIDE_INDICES:
        return cast(pointer[int64_t], _take(serving, 8 * count))
    indices: pointer[int64_t] = serving.indices
    at: Py_ssize_t
    if not detail & wire.NARROW_INDICES:
        for at in range(count):
            indices[at] = at
        return indices
    narrow: pointer[uint32_t] = cast(pointer[uint32_t], _take(serving, 4 * count))
    if not narrow:
        return NULL
    for at in range(count):
        indices[at] = narrow[at]
    return indices


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _bulk(serving: pointer[Serving], offset: size_t, putting: cython.bint) -> cython.bint:
    words: pointer[int64_t] = cast(pointer[int64_t], _take(serving, 8))
    if not (words and serving.records == serving.end and 0 < words[0] <= wire.MOST_BULK):
        return False
    serving.bulk_size = words[0]
    there: p_char = _in_heap(offset, 0, 1, serving.bulk_size)
    if putting:
        serving.bulk_put = there
        return there and _reply_is_whole(serving)
    serving.bulk_get = there
    return there and serving.asked == serving.bulk_size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _reply_is_whole(serving: pointer[Serving]) -> cython.bint:
    return serving.room == 0 and serving.asked <= link.packet_size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _in_heap(offset: size_t, step: Py_ssize_t, count: Py_ssize_t, size: size_t) -> p_char:
    """Return the address of the first of some evenly spaced elements, if all are in the heap."""
    start: p_char = link.heap
    room: size_t = link.heap_size
    if offset >= cast(size_t, wire.IN_NODE):
        start, room, offset = link.node, link.node_size, offset - wire.IN_NODE
    if count < 1 or size > room or offset > room - size:
        return NULL
    if count > 1 and step:
        space: size_t = room - size - offset if step > 0 else offset
        distance: size_t = step if step > 0 else -cast(size_t, step)
        if cast(size_t, count - 1) > space // distance:
            return NULL
    return start + offset


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _take(serving: pointer[Serving], nbytes: Py_ssize_t) -> p_char:
    """Return the next bytes of the packet, or NULL if it has too few."""
    data: p_char = serving.records
    if nbytes > serving.end - data:
        return NULL
    serving.records += nbytes + 7 & -8
    return data


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _give(serving: pointer[Serving], nbytes: Py_ssize_t) -> p_char:
    """Return the next bytes of the reply, or NULL if the header has asked for too few."""
    data: p_char = serving.reply
    nbytes = nbytes + 7 & -8
    if nbytes > serving.room:
        return NULL
    serving.reply += nbytes
    serving.room -= nbytes
    return data
