# cython: language_level=3
"""Writing accesses to another node as records, in the format of wire.pxd.

The arguments have been checked. These functions return ``IN_PROGRESS`` if the caller's memory is
still in use, as it is until the outbox is next completed. That also holds after a blocking bulk
transfer that a signal handler has cut short.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.transport import window, wire
from cython.cimports.pyshmem.transport.atomic import ADD, COMPARE_SWAP, FLOAT32, GET
from cython.cimports.pyshmem.transport.completion import finish, reserve
from cython.cimports.pyshmem.transport.link import link
from cython.cimports.pyshmem.transport.outbox import (
    Fetch,
    Room,
    abandon,
    append,
    commit,
    commit_bulk,
)
from cython.cimports.pyshmem.transport.view import Run, is_dense, move_run, run_at, span
from cython.cimports.pyshmem.transport.wire import MOST_BULK, MOST_DETAIL
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.records import (
        BLOCKING,
        SENT,
        STEADY,
        Batch,
        Destination,
        View,
    )

_SLACK = declare(Py_ssize_t, 128)  # bytes of a packet for headers and padding

_bulk_put = declare(Py_ssize_t, 0)
_bulk_get = declare(Py_ssize_t, 0)


def configure(bulk_put: int, bulk_get: int) -> None:
    """Set the bytes from which a range goes straight from or to the caller's array.

    For a put that costs a message and MPI's handshake. For a get it costs only that no other get
    shares the reply.
    """
    global _bulk_put, _bulk_get
    _bulk_put, _bulk_get = bulk_put, bulk_get


def put_bytes(to: pointer[Destination], data: p_char, nbytes: Py_ssize_t) -> cython.int:
    """Copy a range into packets."""
    room = declare(Room)
    done: Py_ssize_t = 0
    while done < nbytes:
        piece: Py_ssize_t = min(MOST_DETAIL, nbytes - done)
        status: cython.int = reserve(to.outbox, to.pe, piece + 15 & -8, NULL, address(room), False)
        if status != OK:
            return status
        room.words[0] = _head(to.offset + done, piece, wire.PUT_BYTES)
        memcpy(room.words + 1, data + done, piece)
        commit(to.outbox, address(room), False)
        done += piece
    return OK


def put_word(to: pointer[Destination], bits: uint64_t, size: Py_ssize_t) -> cython.int:
    """Put the low ``size`` bytes of a word."""
    return _short(to, _head(to.offset, size, wire.PUT_BYTES), bits, 16, NULL)


def get_word_nbi(of: pointer[Destination], target: p_char, size: Py_ssize_t) -> cython.int:
    """Ask for up to 8 bytes."""
    fetch: Fetch = Fetch(data=target, step=size, count=1, size=size)
    return _short(of, _head(of.offset, size, wire.GET_BYTES), 0, 8, address(fetch)) or IN_PROGRESS


def update(
    to: pointer[Destination], op: cython.int, type: cython.int, value: uint64_t
) -> cython.int:
    """Do an atomic that neither compares nor fetches. Counting takes only half the bytes."""
    amount: int64_t = cast(int64_t, value) if type & 1 else cast(int32_t, value)
    if op == ADD and type < FLOAT32 and -1024 <= amount < 1024:
        detail: uint64_t = 2 * amount & 0xFFF | type & 1
        return _short(to, _head(to.offset, detail, wire.SMALL_ADD), 0, 8, NULL)
    return _short(to, _head(to.offset, op | type << 4, wire.ATOMIC), value, 16, NULL)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _short(
    to: pointer[Destination],
    head: uint64_t,
    word: uint64_t,
    nbytes: Py_ssize_t,
    fetch: pointer[Fetch],
) -> cython.int:
    if append(to.outbox, to.pe, head, word, nbytes, fetch):
        return OK
    room = declare(Room)
    status: cython.int = reserve(to.outbox, to.pe, nbytes, fetch, address(room), False)
    if status == OK:
        room.words[0] = head
        if nbytes == 16:
            room.words[1] = word
        commit(to.outbox, address(room), False)
    return status


def put(
    to: pointer[Destination], target: pointer[View], source: pointer[View], blocking: cython.bint
) -> cython.int:
    """Put ``source`` in a view that is laid out like ``target``."""
    nbytes: Py_ssize_t = source.count * source.itemsize
    room = declare(Room)
    if not (is_dense(target) and is_dense(source)):
        return _in_runs(to, target, source, True, False, address(room))
    if link.window and to.offset < wire.IN_NODE:
        return window.transfer(to.outbox, to.pe, to.offset, source.data, nbytes, True, blocking)
    if nbytes < _bulk_put:
        return put_bytes(to, source.data, nbytes)
    return _bulk(to, source.data, nbytes, False, blocking)


def get(
    of: pointer[Destination], target: pointer[View], source: pointer[View], blocking: cython.bint
) -> cython.int:
    """Get a view that is laid out like ``source`` into ``target``."""
    nbytes: Py_ssize_t = source.count * source.itemsize
    if is_dense(target) and is_dense(source):
        if link.window and of.offset < wire.IN_NODE:
            return window.transfer(
                of.outbox, of.pe, of.offset, target.data, nbytes, False, blocking
            )
        if nbytes >= _bulk_get:
            return _bulk(of, target.data, nbytes, True, blocking)
    return get_in_packets(of, target, source, blocking)


def get_in_packets(
    of: pointer[Destination], target: pointer[View], source: pointer[View], blocking: cython.bint
) -> cython.int:
    """Do as ``get`` through the replies' buffers. If this fails, it is done with the target."""
    room = declare(Room)
    status: cython.int = _in_runs(of, source, target, False, blocking, address(room))
    if status == OK:
        status = finish(of.outbox, of.pe, room.number, False) if blocking else IN_PROGRESS
    if status < 0:
        bounds: Run = span(target)
        abandon(of.outbox, target.data + bounds.offset, bounds.count)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _bulk(
    there: pointer[Destination],
    data: p_char,
    nbytes: Py_ssize_t,
    getting: cython.bint,
    blocking: cython.bint,
) -> cython.int:
    room = declare(Room)
    done: Py_ssize_t = 0
    while done < nbytes:
        piece: Py_ssize_t = min(MOST_BULK, nbytes - done)
        status: cython.int = reserve(there.outbox, there.pe, 16, NULL, address(room), False)
        if status != OK:
            return status
        room.words[0] = _head(there.offset + done, 0, wire.GET_BULK if getting else wire.PUT_BULK)
        room.words[1] = piece
        commit_bulk(there.outbox, address(room), data + done, piece, getting)
        done += piece
    return finish(there.outbox, there.pe, room.number, False) if blocking else IN_PROGRESS


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _in_runs(
    there: pointer[Destination],
    remote: pointer[View],
    local: pointer[View],
    putting: cython.bint,
    urgent: cython.bint,
    room: pointer[Room],
) -> cython.int:
    """Write a record for each piece that is evenly spaced in both views."""
    size: Py_ssize_t = local.itemsize
    done: Py_ssize_t = 0
    while done < local.count:
        far: Run = run_at(remote, done)
        near: Run = run_at(local, done)
        count: Py_ssize_t = min(far.count, near.count, max(1, (link.packet_size - _SLACK) // size))
        done += count
        at: Py_ssize_t = 0  # an element too long for a record's detail goes in columns
        while at < size:
            part: Fetch = Fetch(
                data=local.data + near.offset + at,
                step=near.step,
                count=count,
                size=min(MOST_DETAIL, size - at),
            )
            offset: Py_ssize_t = there.offset + far.offset + at
            status: cython.int = _run(there, offset, far.step, address(part), putting, room)
            if status != OK:
                return status
            at += part.size
            commit(there.outbox, room, urgent and done == local.count and at == size)
    return OK


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _run(
    there: pointer[Destination],
    offset: Py_ssize_t,
    step: Py_ssize_t,
    part: pointer[Fetch],
    putting: cython.bint,
    room: pointer[Room],
) -> cython.int:
    nbytes: Py_ssize_t = part.count * part.size
    plain: cython.bint = nbytes <= MOST_DETAIL and (part.count == 1 or step == part.size)
    words: Py_ssize_t = 1 if plain else 3
    length: Py_ssize_t = 8 * words + (nbytes + 7 & -8 if putting else 0)
    status: cython.int = reserve(
        there.outbox, there.pe, length, NULL if putting else part, room, False
    )
    if status != OK:
        return status
    if plain:
        room.words[0] = _head(offset, nbytes, wire.PUT_BYTES if putting else wire.GET_BYTES)
    else:
        room.words[0] = _head(offset, part.size, wire.PUT_STRIDED if putting else wire.GET_STRIDED)
        room.words[1], room.words[2] = step, part.count
    if putting:
        data: p_char = cast(p_char, room.words + words)
        move_run(data, part.size, part.data, part.step, part.count, part.size)
    return OK


def atomic(
    to: pointer[Destination],
    op: cython.int,
    type: cython.int,
    value: uint64_t,
    expected: uint64_t,
    old: p_char,
    manner: cython.int,
) -> cython.int:
    """Change a word, and store what it held at ``old`` unless that is NULL."""
    room = declare(Room)
    size: cython.int = 8 if type & 1 else 4
    fetch: Fetch = Fetch(data=old, step=size, count=1, size=size)
    length: Py_ssize_t = 24 if op == COMPARE_SWAP else 16
    status: cython.int = reserve(
        to.outbox, to.pe, length, address(fetch) if old else NULL, address(room), manner == STEADY
    )
    if status != OK:
        return status
    room.words[0] = _head(to.offset, op | type << 4 | (wire.FETCHES if old else 0), wire.ATOMIC)
    room.words[1] = value
    if op == COMPARE_SWAP:
        room.words[2] = expected
    waiting: cython.bint = old and manner >= BLOCKING
    commit(to.outbox, address(room), waiting or manner == SENT)
    if not waiting:
        return IN_PROGRESS if old else OK
    status = finish(to.outbox, to.pe, room.number, manner == STEADY)
    if status != OK:
        abandon(to.outbox, old, 1)
    return status


def batch(to: pointer[Destination], batch: pointer[Batch]) -> cython.int:
    """Write the accesses of a batch, whose ``pe`` is ignored and whose indices are not negative.

    Without indices it goes through rows 0, 1, 2... Results arrive when the outbox is completed.
    """
    part: Batch = batch[0]
    column: Py_ssize_t = 0  # a row too long for a packet goes in columns
    while column < batch.itemsize:
        part.itemsize = min(MOST_DETAIL, batch.itemsize - column)
        each: Py_ssize_t = _index_size(batch) + part.itemsize * (
            (batch.value_step != 0) + (batch.expected_step != 0)
        )
        fixed: Py_ssize_t = part.itemsize * (
            2 - (batch.value_step != 0) - (batch.expected_step != 0)
        )
        most: Py_ssize_t = (link.packet_size - _SLACK - fixed) // max(each, 4)
        if batch.results:
            most = min(most, link.packet_size // part.itemsize)
        first: Py_ssize_t = 0
        while first < batch.count:
            part.count = min(max(most, 1), batch.count - first)
            part.index = batch.index + first if batch.index else NULL
            part.values = _entry(batch.values, first, batch.value_step, column)
            part.expected = _entry(batch.expected, first, batch.expected_step, column)
            part.results = _entry(batch.results, first, batch.result_step, column)
            skipped: Py_ssize_t = 0 if batch.index else first
            part.length = batch.length - skipped
            status: cython.int = _batch(
                to, to.offset + skipped * batch.step + column, address(part)
            )
            if status != OK:
                return status
            first += part.count
        column += part.itemsize
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _batch(to: pointer[Destination], offset: Py_ssize_t, batch: pointer[Batch]) -> cython.int:
    """Write one record of a batch."""
    count: Py_ssize_t = batch.count
    size: Py_ssize_t = batch.itemsize
    width: Py_ssize_t = _index_size(batch)
    values: Py_ssize_t = 0 if batch.op == GET else count if batch.value_step else 1
    expected: Py_ssize_t = 0 if batch.op != COMPARE_SWAP else count if batch.expected_step else 1
    values_at: Py_ssize_t = 40 + (count * width + 7 & -8)
    expected_at: Py_ssize_t = values_at + (values * size + 7 & -8)
    length: Py_ssize_t = expected_at + (expected * size + 7 & -8)
    fetch: Fetch = Fetch(data=batch.results, step=batch.result_step, count=count, size=size)
    room = declare(Room)
    status: cython.int = reserve(
        to.outbox, to.pe, length, address(fetch) if fetch.data else NULL, address(room), False
    )
    if status != OK:
        return status
    detail: cython.int = batch.op | batch.type << 4 | (wire.FETCHES if fetch.data else 0)
    detail |= wire.NARROW_INDICES if width == 4 else wire.WIDE_INDICES if width else 0
    detail |= (values == 1) * wire.ONE_VALUE | (expected == 1) * wire.ONE_EXPECTED
    words: pointer[uint64_t] = room.words
    words[0] = _head(offset, detail, wire.BATCH)
    words[1], words[2], words[3], words[4] = batch.step, batch.length, count, size
    index: pointer[int64_t] = batch.index
    at: Py_ssize_t
    if width == 8:
        memcpy(words + 5, index, 8 * count)
    for at in range(count if width == 4 else 0):
        cast(pointer[uint32_t], words + 5)[at] = index[at]
    record: p_char = cast(p_char, words)
    move_run(record + values_at, size, batch.values, batch.value_step, values, size)
    move_run(record + expected_at, size, batch.expected, batch.expected_step, expected, size)
    commit(to.outbox, address(room), False)
    return OK


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _index_size(batch: pointer[Batch]) -> Py_ssize_t:
    return 0 if not batch.index else 8 if batch.length >> 32 else 4


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _entry(data: p_char, row: Py_ssize_t, step: Py_ssize_t, column: Py_ssize_t) -> p_char:
    return data + row * step + column if data else NULL


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _head(offset: uint64_t, detail: uint64_t, kind: uint64_t) -> uint64_t:
    return offset << 16 | detail << 4 | kind
