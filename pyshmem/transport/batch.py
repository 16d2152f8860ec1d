# cython: language_level=3
"""The loops that make a batch of scattered accesses in memory that this process can reach.

They serve this PE's batches inside its node, and those that other nodes send it. ``tables`` has
the address of row 0 for each member.

An atomic costs several plain additions, and far more when PEs fight for its cache line. So a batch
with many updates for each row can sweep *private* tables of 64-bit totals instead, and then
``merge`` each into the real one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, pp_char
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pyshmem.transport.atomic import (
    ADD,
    AND,
    FLOAT32,
    FLOAT64,
    GET,
    INT32,
    MAX,
    MIN,
    PUT,
    Word,
    apply,
    combine,
)
from cython.cimports.scoll.platform.caches import caches
from cython.cimports.scoll.platform.intrinsics import (
    RELAXED,
    fetch_add,
    prefetch,
    prefetch_write,
    unlikely,
)

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.batch import Batch, Cursor

_AHEAD = declare(Py_ssize_t, 64)  # accesses that are located and prefetched ahead of their turn


def first_out_of_range(batch: pointer[Batch], members: Py_ssize_t) -> Py_ssize_t:
    """Return the first access whose index or PE is out of range, or -1."""
    cursor: Cursor = _cursor(batch, NULL, members, 0)
    at: Py_ssize_t
    for at in range(batch.count if batch.pe_step or batch.index_step else min(1, batch.count)):
        if not _next(address(cursor), NULL):
            return at
    return -1


def sweep(
    batch: pointer[Batch], tables: pp_char, members: Py_ssize_t, private: cython.bint
) -> cython.bint:
    """Make the accesses in order. Stop, and return False, on coming near one out of range."""
    step: Py_ssize_t = 8 if private else batch.step
    cursor: Cursor = _cursor(batch, tables, members, step)
    result: p_char = batch.results
    value: p_char = batch.values
    value_step: Py_ssize_t = batch.value_step
    # On a table in the cache, the processor runs far enough ahead in the two simplest loops.
    simple: cython.bint = (
        batch.itemsize == 8 and batch.length * max(step, -step) * members < caches.last // 4
    )
    word: p_char = NULL
    at: Py_ssize_t
    if simple and batch.op == GET and batch.result_step == 8:
        for at in range(batch.count):
            if not _next(address(cursor), address(word)):
                return False
            memcpy(result + 8 * at, word, 8)
    elif simple and private and _only_adds_integers(batch):
        cursor.step = 8  # as before, but the compiler now knows it and shifts
        for at in range(batch.count):
            if not _next(address(cursor), address(word)):
                return False
            cast(pointer[uint64_t], word)[0] += _bits(value + at * value_step, 8)
    else:
        return _sweep_ahead(batch, cursor, private)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sweep_ahead(batch: pointer[Batch], cursor: Cursor, private: cython.bint) -> cython.bint:
    """Do as ``sweep``, prefetching each run of accesses while making the one before."""
    runs = declare(p_char[128])
    memset(runs, 0, cython.sizeof(runs))
    words: pp_char = runs
    later: pp_char = runs + _AHEAD
    size: Py_ssize_t = batch.itemsize
    value_step: Py_ssize_t = batch.value_step
    result_step: Py_ssize_t = batch.result_step
    adding: cython.bint = _only_adds_integers(batch)
    at: Py_ssize_t
    first: Py_ssize_t = 0
    count: Py_ssize_t = 0
    while first < batch.count:
        coming: Py_ssize_t = min(_AHEAD, batch.count - first - count)
        for at in range(coming):
            if not _next(address(cursor), later + at):
                return False
        value: p_char = batch.values + first * value_step
        if batch.op == GET:
            result: p_char = batch.results + first * result_step
            for at in range(count):
                prefetch(later[at])
                _copy(result + at * result_step, words[at], size)
        elif batch.op == PUT:
            for at in range(count):
                prefetch_write(later[at])
                _copy(words[at], value + at * value_step, size)
        elif adding and private:
            for at in range(count):
                prefetch_write(later[at])
                cast(pointer[uint64_t], words[at])[0] += _bits(value + at * value_step, size)
        elif adding and size == 8 and batch.type & 1:
            for at in range(count):
                prefetch_write(later[at])
                addend: uint64_t = _bits(value + at * value_step, 8)
                fetch_add(cast(pointer[uint64_t], words[at]), addend, RELAXED)
        else:
            for at in range(count):
                prefetch_write(later[at])
                _update_row(batch, first + at, words[at], private)
        words, later, first, count = later, words, first + count, coming
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _update_row(
    batch: pointer[Batch], access: Py_ssize_t, row: p_char, private: cython.bint
) -> cython.void:
    size: Py_ssize_t = 8 if batch.type & 1 else 4
    at: Py_ssize_t = 0
    while at < batch.itemsize:
        value: uint64_t = _bits(batch.values + access * batch.value_step + at, size)
        old: uint64_t = 0
        if private:
            old = _bits(row, 8)
            cast(pointer[uint64_t], row)[0] = combine(batch.op, batch.type, old, value)
        else:
            if batch.expected:
                old = _bits(batch.expected + access * batch.expected_step + at, size)
            old = apply(batch.op, batch.type, row + at, value, old)
        if batch.results:
            _copy(batch.results + access * batch.result_step + at, cast(p_char, address(old)), size)
        at += size


def identity(op: cython.int, type: cython.int) -> uint64_t:
    """Return the word with which ``op`` changes nothing, for a private table to start from."""
    ones: uint64_t = ~cast(uint64_t, 0) >> (0 if type & 1 else 32)
    if type >= FLOAT32:
        real: cython.double = INFINITY if op == MIN else -INFINITY if op == MAX else -0.0
        word = declare(Word)
        word.bits = 0
        if type == FLOAT64:
            word.float64 = real
        else:
            word.float32 = real
        return word.bits
    highest: uint64_t = ones >> 1 if type >= INT32 else ones
    return ones if op == AND else highest if op == MIN else ones ^ highest if op == MAX else 0


def merge(batch: pointer[Batch], table: p_char, totals: pointer[uint64_t]) -> cython.void:
    """Apply a private table to the real one, and leave in it what the rows held."""
    unchanged: uint64_t = identity(batch.op, batch.type)
    adding: cython.bint = batch.op == ADD and batch.itemsize == 8 and batch.type < FLOAT32
    step: Py_ssize_t = batch.step
    at: Py_ssize_t
    for at in range(batch.length):
        word: p_char = table + at * step
        if at & 7 == 0:
            prefetch_write(word + 4 * _AHEAD * step)
        if totals[at] == unchanged and not batch.results:
            continue
        if adding:
            totals[at] = fetch_add(cast(pointer[uint64_t], word), totals[at], RELAXED)
        else:
            totals[at] = apply(batch.op, batch.type, word, totals[at], 0)


def add_bases(batch: pointer[Batch], bases: pp_char, members: Py_ssize_t) -> cython.void:
    """Finish the results of a private sweep, given the private tables as ``merge`` left them."""
    cursor: Cursor = _cursor(batch, bases, members, 8)
    size: Py_ssize_t = batch.itemsize
    word: p_char = NULL
    at: Py_ssize_t
    for at in range(batch.count):
        if _next(address(cursor), address(word)):
            result: p_char = batch.results + at * batch.result_step
            old: uint64_t = combine(batch.op, batch.type, _bits(word, size), _bits(result, size))
            _copy(result, cast(p_char, address(old)), size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _only_adds_integers(batch: pointer[Batch]) -> cython.bint:
    return batch.op == ADD and batch.type < FLOAT32 and not batch.results


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _cursor(
    batch: pointer[Batch], tables: pp_char, members: Py_ssize_t, step: Py_ssize_t
) -> Cursor:
    return Cursor(
        index=batch.index,
        pe=batch.pe,
        index_step=batch.index_step,
        pe_step=batch.pe_step,
        length=batch.length,
        members=members,
        tables=tables,
        step=step,
    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _next(cursor: pointer[Cursor], row: pp_char) -> cython.bint:
    """Find the row of an access and move on, or return False if it is out of range."""
    index: uint64_t = cursor.index[0]
    pe: uint64_t = cursor.pe[0]
    if unlikely(index >= cursor.length):
        index += cursor.length
        if index >= cursor.length:
            return False
    if unlikely(pe >= cursor.members):
        return False
    if row:
        row[0] = cursor.tables[pe] + cast(Py_ssize_t, index) * cursor.step
    cursor.index += cursor.index_step
    cursor.pe += cursor.pe_step
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bits(data: p_char, size: Py_ssize_t) -> uint64_t:
    return cast(pointer[uint64_t], data)[0] if size == 8 else cast(pointer[uint32_t], data)[0]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy(target: p_char, source: p_char, size: Py_ssize_t) -> cython.void:
    if size == 8:
        memcpy(target, source, 8)
    elif size == 4:
        memcpy(target, source, 4)
    else:
        memcpy(target, source, size)
