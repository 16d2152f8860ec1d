# cython: language_level=3
"""A batch of scattered accesses: checking it, and choosing how to make it.

There are three ways. With several accesses for each row of the tables, it pays to work on private
tables and to visit each real row once. Otherwise the accesses are made as they come if all are
inside this node, and else they are first sorted into a bucket for each PE.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, pp_char, sizeof
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.stdlib import calloc, free, malloc
from cython.cimports.pyshmem.core import access, buckets, distribution, failures
from cython.cimports.pyshmem.core.access import Place
from cython.cimports.pyshmem.core.distribution import Distribution
from cython.cimports.pyshmem.core.failures import refuse
from cython.cimports.pyshmem.core.state import ATOMICS, GETS, PUTS, state
from cython.cimports.pyshmem.transport import completion, records
from cython.cimports.pyshmem.transport.atomic import ADD, GET, MAX, PUT
from cython.cimports.pyshmem.transport.batch import (
    add_bases,
    first_out_of_range,
    identity,
    merge,
    sweep,
)
from cython.cimports.pyshmem.transport.view import move_run
from cython.cimports.scoll.platform.intrinsics import SEQ_CST, thread_fence
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.batches import Batch, Context

_LONG = declare(Py_ssize_t, 4096)  # accesses from which other threads may run meanwhile


def run(context: pointer[Context], table: p_char, batch: pointer[Batch]) -> cython.int:
    """Check a batch on the symmetric rows that start at ``table``, make it and complete it."""
    if not context:
        context = address(state.default)
    status: cython.int = _check_table(table, batch)
    if status != OK or batch.count == 0:
        return status
    # The loops then see the one PE as member 0 of a team of its own.
    numbering: Context = context[0]
    accesses: Batch = batch[0]
    zero: int64_t = 0
    if batch.pe_step == 0:
        status = access.job_pe(context, batch.pe[0])
        if status < 0:
            return status
        numbering = Context(size=1, start=status, stride=1, table=NULL, outbox=context.outbox)
        accesses.pe = address(zero)
    spread: pointer[Distribution] = access.distribution_at(table)
    if spread and (spread.ranks or spread.sizes):
        accesses.sparse = True  # some members lack some of the rows
        status = _check_owners(address(numbering), spread, table, address(accesses))
        if status != OK:
            return status
    if batch.count < _LONG:
        status = _make(address(numbering), table, address(accesses))
    else:
        with cython.nogil:
            status = _make(address(numbering), table, address(accesses))
    thread_fence(SEQ_CST)  # the loops' own accesses are relaxed
    if status == OK and state.traffic:
        _note(address(numbering), address(accesses))
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _check_table(table: p_char, batch: pointer[Batch]) -> cython.int:
    name: cython.p_const_char = b"target"
    if batch.op == GET:
        name = b"source"
    reach: Py_ssize_t = (batch.length - 1) * batch.step
    nbytes: Py_ssize_t = max(reach, -reach) + batch.itemsize if batch.length else 0
    status: cython.int = access.check_range(table + min(reach, 0), nbytes, name)
    word: cython.size_t = 1 if batch.op >= PUT else 8 if batch.type & 1 else 4
    if status == OK and (cast(cython.size_t, table) | batch.step) & (word - 1):
        return refuse(failures.MISALIGNED, name, 0, word)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _check_owners(
    context: pointer[Context], spread: pointer[Distribution], table: p_char, batch: pointer[Batch]
) -> cython.int:
    """Refuse a batch that names a row which its PE does not have."""
    if first_out_of_range(batch, context.size) >= 0:
        return _refuse_range(context, batch)
    at: Py_ssize_t
    for at in range(batch.count):
        row: int64_t = batch.index[at * batch.index_step]
        end: p_char = table + (row + batch.length * (row < 0)) * batch.step + batch.itemsize
        pe: cython.int = access.job_pe(context, batch.pe[at * batch.pe_step])
        status: cython.int = distribution.check(spread, pe, end, b"the array")
        if status != OK:
            return status
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _make(context: pointer[Context], table: p_char, batch: pointer[Batch]) -> cython.int:
    members: Py_ssize_t = context.size
    near: cython.bint = not state.spans_nodes or (
        members == 1 and state.heaps[access.job_pe(context, 0)] != NULL
    )
    word_rows: cython.bint = batch.itemsize == (8 if batch.type & 1 else 4)
    if batch.sparse or batch.length > batch.count * 3 // 4 // members or batch.length == 0:
        dense: cython.bint = False
    else:
        dense = (ADD <= batch.op <= MAX and word_rows) or (batch.op == GET and not near)
    # A get, or a sweep of private tables, can look as it goes, since it writes nothing shared.
    if not (dense or (near and batch.op == GET)) and first_out_of_range(batch, members) >= 0:
        return _refuse_range(context, batch)
    if not (dense or near):
        return buckets.run(context, table, batch)
    row: Py_ssize_t = batch.itemsize if batch.op == GET else 8
    nbytes: Py_ssize_t = members * (sizeof(p_char) + (batch.length * row if dense else 0))
    tables: pp_char = cast(pp_char, malloc(nbytes))
    if not tables:
        return refuse(failures.NO_MEMORY, b"a batch", nbytes, 0)
    place = declare(Place)
    member: Py_ssize_t
    for member in range(members):
        if dense:
            tables[member] = cast(p_char, tables + members) + member * batch.length * row
        else:
            access.find(context, access.job_pe(context, member), table, address(place))
            tables[member] = place.near
    status: cython.int = OK
    if not dense:
        status = OK if sweep(batch, tables, members, False) else _refuse_range(context, batch)
    elif batch.op == GET:
        status = _get_from_copies(context, table, batch, tables)
    else:
        status = _update_in_private(context, table, batch, tables)
    free(tables)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _update_in_private(
    context: pointer[Context], table: p_char, batch: pointer[Batch], totals: pp_char
) -> cython.int:
    members: Py_ssize_t = context.size
    words: pointer[uint64_t] = cast(pointer[uint64_t], totals[0])
    unchanged: uint64_t = identity(batch.op, batch.type)
    at: Py_ssize_t
    for at in range(members * batch.length):
        words[at] = unchanged
    if not sweep(batch, totals, members, True):
        return _refuse_range(context, batch)
    status: cython.int = _visit_every_row(context, table, batch, totals, 8)
    if status == OK and batch.results:
        add_bases(batch, totals, members)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _get_from_copies(
    context: pointer[Context], table: p_char, batch: pointer[Batch], copies: pp_char
) -> cython.int:
    status: cython.int = _visit_every_row(context, table, batch, copies, batch.itemsize)
    of_copies: Batch = batch[0]
    of_copies.step = batch.itemsize
    if status == OK and not sweep(address(of_copies), copies, context.size, False):
        return _refuse_range(context, batch)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _visit_every_row(
    context: pointer[Context],
    table: p_char,
    batch: pointer[Batch],
    private: pp_char,
    row: Py_ssize_t,
) -> cython.int:
    """Apply each private table to its real one, and leave in it what the real one held."""
    members: Py_ssize_t = context.size
    whole: Batch = batch[0]
    whole.index, whole.count, whole.value_step, whole.result_step = NULL, batch.length, row, row
    place = declare(Place)
    status: cython.int = OK
    turn: Py_ssize_t
    # Other nodes come first, to work meanwhile. Each PE starts elsewhere, to spread the load.
    for turn in range(0 if state.spans_nodes else members, 2 * members):
        member: Py_ssize_t = (state.me + turn) % members
        access.find(context, access.job_pe(context, member), table, address(place))
        if not place.near and turn < members and status == OK:
            whole.values = private[member]
            whole.results = private[member] if batch.results else NULL
            status = records.batch(address(place.far), address(whole))
            completion.ask(place.far.outbox, place.far.pe)
        elif place.near and turn >= members and batch.op == GET:
            move_run(private[member], row, place.near, batch.step, batch.length, row)
        elif place.near and turn >= members:
            merge(batch, place.near, cast(pointer[uint64_t], private[member]))
    return buckets.complete(context, status, private[0], members * batch.length * row)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _refuse_range(context: pointer[Context], batch: pointer[Batch]) -> cython.int:
    at: Py_ssize_t = first_out_of_range(batch, context.size)
    status: cython.int = access.job_pe(context, batch.pe[at * batch.pe_step])
    if status < 0:
        return status
    return refuse(failures.BAD_INDEX, b"elements", batch.index[at * batch.index_step], batch.length)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _note(context: pointer[Context], batch: pointer[Batch]) -> cython.void:
    """Count the batch as one message to each PE that it has reached."""
    accesses: pointer[int64_t] = cast(pointer[int64_t], calloc(context.size, 8))
    kind: cython.int = GETS if batch.op == GET else PUTS if batch.op == PUT else ATOMICS
    at: Py_ssize_t
    for at in range(batch.count if accesses else 0):
        accesses[batch.pe[at * batch.pe_step]] += 1
    for at in range(context.size if accesses else 0):
        if accesses[at]:
            access.note(kind, access.job_pe(context, at), accesses[at] * batch.itemsize)
    free(accesses)
