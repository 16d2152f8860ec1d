# cython: language_level=3
"""A checked batch that reaches other nodes: sorted by PE, a chunk at a time.

The sort is a counting sort, which keeps the order of each PE's accesses and has no branch that
depends on the data. A bucket for another node becomes records, and one for this node is swept.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pyshmem.core import access
from cython.cimports.pyshmem.core.failures import NO_MEMORY, refuse
from cython.cimports.pyshmem.transport import completion, records
from cython.cimports.pyshmem.transport.batch import sweep
from cython.cimports.pyshmem.transport.outbox import abandon
from cython.cimports.scoll.platform import progress
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.buckets import Batch, Buckets, Context

_CHUNK = declare(Py_ssize_t, 512 << 10)  # bytes of sorted accesses, which should stay in the cache
_PER_MEMBER = declare(Py_ssize_t, 64)  # accesses, so that buckets stay worth a record
_MOST = declare(Py_ssize_t, 64 << 20)  # bytes, whatever the number of members


def run(context: pointer[Context], table: p_char, batch: pointer[Batch]) -> cython.int:
    """Make the accesses, and complete them."""
    members: Py_ssize_t = context.size
    size: Py_ssize_t = batch.itemsize
    arrays: Py_ssize_t = (
        (batch.value_step != 0) + (batch.expected_step != 0) + (batch.results != NULL)
    )
    each: Py_ssize_t = 12 + arrays * size
    chunk: Py_ssize_t = max(_CHUNK // each, min(_PER_MEMBER * members, _MOST // each))
    chunk = min(chunk, batch.count) + 8 & -8  # so that all arrays are aligned
    # A job of many PEs would spend a short batch on going through empty buckets.
    singly: cython.bint = 8 * batch.count < members
    nbytes: Py_ssize_t = chunk * each + (0 if singly else 4 * members)
    memory: p_char = cast(p_char, malloc(nbytes))
    if not memory:
        return refuse(NO_MEMORY, b"a batch", nbytes, 0)
    buckets = declare(Buckets)
    buckets.sorted = batch[0]
    buckets.sorted.index = cast(pointer[int64_t], memory)
    buckets.places = cast(pointer[int32_t], memory + 8 * chunk)
    spare: p_char = memory + 12 * chunk
    if batch.value_step:
        buckets.sorted.values, buckets.sorted.value_step, spare = spare, size, spare + size * chunk
    if batch.expected_step:
        buckets.sorted.expected, buckets.sorted.expected_step = spare, size
        spare += size * chunk
    if batch.results:
        buckets.sorted.results, buckets.sorted.result_step = spare, size
        spare += size * chunk
    buckets.ends = NULL if singly else cast(pointer[int32_t], spare)

    status: cython.int = OK
    first: Py_ssize_t = 0
    while first < batch.count and status == OK:
        count: Py_ssize_t = min(chunk, batch.count - first)
        buckets.last = first + count == batch.count
        _sort(batch, first, count, members, address(buckets))
        status = _visit(context, table, batch.pe + first * batch.pe_step, count, address(buckets))
        if batch.results or buckets.last:
            status = complete(context, status, memory, nbytes)
        else:
            progress.poll(False)
        if batch.results and status == OK:
            results: p_char = batch.results + first * batch.result_step
            _permute(
                results,
                batch.result_step,
                buckets.sorted.results,
                buckets.places,
                count,
                size,
                False,
            )
        first += count
    free(memory)
    return status


def complete(
    context: pointer[Context], status: cython.int, results: p_char, nbytes: Py_ssize_t
) -> cython.int:
    """Complete a batch that has ``status`` so far. After a failure ``results`` is free."""
    if not context.outbox:
        return status
    if status == OK:
        status = completion.complete(context.outbox, completion.EVERY_PE)
    if status != OK:
        abandon(context.outbox, results, nbytes)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sort(
    batch: pointer[Batch],
    first: Py_ssize_t,
    count: Py_ssize_t,
    members: Py_ssize_t,
    buckets: pointer[Buckets],
) -> cython.void:
    pe: pointer[int64_t] = batch.pe + first * batch.pe_step
    ends: pointer[int32_t] = buckets.ends
    places: pointer[int32_t] = buckets.places
    at: Py_ssize_t
    if ends and batch.pe_step:
        memset(ends, 0, 4 * members)
        for at in range(count):  # each access learns its place within its bucket
            places[at] = ends[pe[at]]
            ends[pe[at]] = places[at] + 1
        for at in range(1, members):
            ends[at] += ends[at - 1]
        for at in range(count):
            places[at] += ends[pe[at] - (pe[at] != 0)] * (pe[at] != 0)
    else:
        for at in range(count):
            places[at] = at
        if ends:
            ends[0] = count
    index: pointer[int64_t] = batch.index + first * batch.index_step
    index_step: Py_ssize_t = batch.index_step
    length: int64_t = batch.length
    sorted_index: pointer[int64_t] = buckets.sorted.index
    for at in range(count):
        row: int64_t = index[at * index_step]
        sorted_index[places[at]] = row + (length & row >> 63)
    size: Py_ssize_t = batch.itemsize
    if batch.value_step:
        values: p_char = batch.values + first * batch.value_step
        _permute(values, batch.value_step, buckets.sorted.values, places, count, size, True)
    if batch.expected_step:
        expected: p_char = batch.expected + first * batch.expected_step
        _permute(expected, batch.expected_step, buckets.sorted.expected, places, count, size, True)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _visit(
    context: pointer[Context],
    table: p_char,
    pe: pointer[int64_t],
    count: Py_ssize_t,
    buckets: pointer[Buckets],
) -> cython.int:
    """Make each bucket's accesses, other nodes' first. Without ``ends`` each access is one."""
    whole: pointer[Batch] = address(buckets.sorted)
    total: Py_ssize_t = context.size if buckets.ends else count
    only_member: int64_t = 0
    bucket: Batch = whole[0]
    bucket.pe, bucket.pe_step, bucket.index_step = address(only_member), 0, 1
    place = declare(access.Place)
    turn: Py_ssize_t
    for turn in range(2 * total):
        which: Py_ssize_t = turn % total
        start: Py_ssize_t = which
        bucket.count = 1
        if buckets.ends:
            start = buckets.ends[which - 1] if which else 0
            bucket.count = buckets.ends[which] - start
        if bucket.count == 0:
            continue
        member: int64_t = which if buckets.ends else pe[which]
        access.find(context, access.job_pe(context, member), table, address(place))
        bucket.index = whole.index + start
        bucket.values = whole.values + start * whole.value_step
        bucket.expected = whole.expected + start * whole.expected_step
        bucket.results = whole.results + start * whole.result_step if whole.results else NULL
        if place.near and turn >= total:
            sweep(address(bucket), address(place.near), 1, False)
        elif not place.near and turn < total:
            status: cython.int = records.batch(address(place.far), address(bucket))
            if status != OK:
                return status
            if buckets.ends and (whole.results or buckets.last):
                completion.ask(place.far.outbox, place.far.pe)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _permute(
    rows: p_char,
    step: Py_ssize_t,
    sorted: p_char,
    places: pointer[int32_t],
    count: Py_ssize_t,
    size: Py_ssize_t,
    sorting: cython.bint,
) -> cython.void:
    """Copy rows to their places among the sorted ones, or back from there."""
    if size == 8:  # for the compiler, which then makes each copy one load and one store
        _permute_rows(rows, step, sorted, places, count, 8, sorting)
    elif size == 4:
        _permute_rows(rows, step, sorted, places, count, 4, sorting)
    else:
        _permute_rows(rows, step, sorted, places, count, size, sorting)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _permute_rows(
    rows: p_char,
    step: Py_ssize_t,
    sorted: p_char,
    places: pointer[int32_t],
    count: Py_ssize_t,
    size: Py_ssize_t,
    sorting: cython.bint,
) -> cython.void:
    at: Py_ssize_t
    for at in range(count if sorting else 0):
        memcpy(sorted + places[at] * size, rows + at * step, size)
    for at in range(0 if sorting else count):
        memcpy(rows + at * step, sorted + places[at] * size, size)
