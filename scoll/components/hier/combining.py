# cython: language_level=3
"""Collects and alltoalls, in which the leaders carry the blocks of all their members at once.

A leader that has to sort blocks by node does so in memory of its own, at ``call.partial``.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, declare, p_char, p_int, pointer
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy
from cython.cimports.scoll.call import (
    ALLTOALLV,
    COLLECT,
    GATHER,
    PASSED,
    SCATTER,
    Part,
    arriving,
    end_of,
)
from cython.cimports.scoll.components.hier.levels import Level, due, run, spread
from cython.cimports.scoll.platform.memory import allocate
from cython.cimports.scoll.platform.status import OK, RAISED

if TYPE_CHECKING:
    from cython.cimports.scoll.components.hier.combining import Call, Hierarchy

_MOST_SORTED = declare(Py_ssize_t, 4 << 20)  # bytes; more would take one core too long
_LONG_RUN = declare(Py_ssize_t, 32 << 10)  # bytes that are worth another broadcast to leave out


def collect(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.int:
    """Collect inside the node, then between the leaders, who spread what their members lack."""
    total: Py_ssize_t = end_of(call, call.size)
    status: cython.int = _collect_inside(hier, call)
    if status == OK and hier.between.module:
        if hier.in_runs or total > _MOST_SORTED:
            status = _collect_in_place(hier, call)
        else:
            status = _collect_sorted(hier, call, total)
    if status != OK or not hier.inside.module:
        return status
    own: Part = _run_of(hier, call, hier.node) if hier.in_runs else Part(start=0, nbytes=0)
    if own.nbytes < _LONG_RUN:
        return spread(hier, 1, call, call.target, total)
    end: Py_ssize_t = own.start + own.nbytes
    status = spread(hier, 1, call, call.target, own.start)
    return status or spread(hier, 2, call, call.target + end, total - end)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _collect_inside(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.int:
    inside: pointer[Level] = address(hier.inside)
    if not inside.module:
        own: Part = arriving(call, call.rank)
        target: p_char = call.target + own.start
        return run(inside) if due(inside, 0, call, COLLECT, target, call.source, own.nbytes) else OK
    if not due(inside, 0, call, COLLECT, call.target, call.source, call.nbytes):
        return OK
    index: cython.int
    for index in range(0 if inside.running else inside.size):
        hier.parts[index] = arriving(call, hier.ranks[hier.firsts[hier.node] + index])
    inside.call.incoming = hier.parts
    return run(inside)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run_of(hier: pointer[Hierarchy], call: pointer[Call], node: cython.int) -> Part:
    """Locate the blocks of a node whose members have consecutive ranks."""
    start: Py_ssize_t = arriving(call, hier.firsts[node]).start
    return Part(start=start, nbytes=end_of(call, hier.firsts[node + 1]) - start)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _collect_in_place(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.int:
    """Collect each node's one run of blocks, or else the first block of each, the second..."""
    between: pointer[Level] = address(hier.between)
    layer: cython.int
    node: cython.int
    for layer in range(between.phase, 1 if hier.in_runs else hier.deepest):
        due(between, layer, call, COLLECT, call.target, NULL, 0)
        if not between.running:
            for node in range(hier.nodes):
                place: cython.int = hier.firsts[node] + layer
                if hier.in_runs:
                    hier.parts[node] = _run_of(hier, call, node)
                elif place < hier.firsts[node + 1]:
                    hier.parts[node] = arriving(call, hier.ranks[place])
                else:
                    hier.parts[node] = Part(start=0, nbytes=0)
            _take_parts(hier)
        status: cython.int = run(between)
        if status != OK:
            return status
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _take_parts(hier: pointer[Hierarchy]) -> cython.void:
    """Have the leaders' call collect ``hier.parts`` of its target."""
    inner: pointer[Call] = address(hier.between.call)
    end: Py_ssize_t = hier.parts[0].start
    node: cython.int
    for node in range(hier.nodes):
        inner.nbytes = max(inner.nbytes, hier.parts[node].nbytes)
        inner.gapped |= hier.parts[node].start != end
        end = hier.parts[node].start + hier.parts[node].nbytes
    inner.incoming, inner.source = hier.parts, inner.target + hier.parts[hier.node].start


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _collect_sorted(hier: pointer[Hierarchy], call: pointer[Call], total: Py_ssize_t) -> cython.int:
    """Collect the blocks node by node in one call, then put them in the order of the ranks."""
    between: pointer[Level] = address(hier.between)
    if not due(between, 0, call, COLLECT, NULL, NULL, 0):
        return OK
    if not between.running:
        between.call.target = call.partial = allocate(total)
        if not call.partial:
            return RAISED
        _sort_blocks(hier, call, False)
        _take_parts(hier)
    status: cython.int = run(between)
    if status == OK:
        _sort_blocks(hier, call, True)
        free(call.partial)  # a call that fails leaves it, as a transfer may still write there
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sort_blocks(hier: pointer[Hierarchy], call: pointer[Call], back: cython.bint) -> cython.void:
    """Lay out the nodes' parts, and copy this node's blocks there, or those of the others back."""
    at: Py_ssize_t = 0
    node: cython.int
    place: cython.int
    for node in range(hier.nodes):
        start: Py_ssize_t = at
        for place in range(hier.firsts[node], hier.firsts[node + 1]):
            block: Part = arriving(call, hier.ranks[place])
            if back and node != hier.node:
                memcpy(call.target + block.start, call.partial + at, block.nbytes)
            elif not back and node == hier.node:
                memcpy(call.partial + at, call.target + block.start, block.nbytes)
            at += block.nbytes
        hier.parts[node] = Part(start=start, nbytes=at - start)


def alltoall(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.int:
    """Gather small blocks at the leaders, who exchange one message for each pair of nodes."""
    inside: pointer[Level] = address(hier.inside)
    between: pointer[Level] = address(hier.between)
    row: Py_ssize_t = call.nbytes * call.size  # what one member gives, and gets
    if not 0 < call.nbytes <= hier.combine_size or row * hier.deepest > _MOST_SORTED:
        return PASSED
    if call.phase == 0:
        call.partial = allocate(2 * row * inside.size) if between.module else NULL
        if between.module and not call.partial:
            return RAISED
        call.phase = 1
    first: p_char = call.partial
    second: p_char = first + row * inside.size if first else NULL
    status: cython.int = OK
    if due(inside, 0, call, GATHER, first, call.source, row):
        status = run(inside)
    largest: Py_ssize_t = call.nbytes * hier.deepest * hier.deepest
    if status == OK and between.module and due(between, 0, call, ALLTOALLV, first, second, largest):
        if not between.running:
            _sort_by_node(hier, call, second, first)
            between.call.incoming = between.call.outgoing = hier.parts
        status = run(between)
        if status == OK:
            _sort_by_member(hier, call, second, first)
    if status == OK and due(inside, 1, call, SCATTER, call.target, second, row):
        status = run(inside)
    if status == OK:
        free(call.partial)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sort_by_node(
    hier: pointer[Hierarchy], call: pointer[Call], messages: p_char, rows: p_char
) -> cython.void:
    """Make of the members' rows a message for each node: blocks by sender, then by receiver."""
    at: Py_ssize_t = 0
    node: cython.int
    sender: Py_ssize_t
    place: cython.int
    for node in range(hier.nodes):
        start: Py_ssize_t = at
        for sender in range(hier.inside.size):
            for place in range(hier.firsts[node], hier.firsts[node + 1]):
                block: p_char = rows + (sender * call.size + hier.ranks[place]) * call.nbytes
                memcpy(messages + at, block, call.nbytes)
                at += call.nbytes
        hier.parts[node] = Part(start=start, nbytes=at - start)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sort_by_member(
    hier: pointer[Hierarchy], call: pointer[Call], rows: p_char, messages: p_char
) -> cython.void:
    """Make of the messages that have arrived a row for each member."""
    senders: p_int = hier.ranks
    place: cython.int
    receiver: Py_ssize_t
    for place in range(call.size):
        for receiver in range(hier.inside.size):
            block: p_char = rows + (receiver * call.size + senders[place]) * call.nbytes
            memcpy(block, messages, call.nbytes)
            messages += call.nbytes
