# cython: language_level=3
"""Sync, broadcast and reduce: up to the leader, across the nodes, and down to the other members.

A long array goes in chunks. While one crosses the network, the next comes up and the one before
goes down. ``call.round`` is the number of the chunk that comes up.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, p_char, pointer
from cython.cimports.scoll.call import BROADCAST, REDUCE, REDUCE_TO, Part
from cython.cimports.scoll.components.hier.levels import Level, due, restart, run, spread
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

if TYPE_CHECKING:
    from cython.cimports.scoll.components.hier.pipeline import Call, Hierarchy


def pipeline(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.int:
    """Advance a sync, a broadcast or a reduction."""
    chunks: Py_ssize_t = 1
    length: Py_ssize_t = call.nbytes
    if call.nbytes > hier.chunk_size:
        unit: Py_ssize_t = 64 * (call.loop.itemsize if call.operation == REDUCE else 1)
        chunks = (call.nbytes - 1) // hier.chunk_size + 1
        length = ((call.nbytes - 1) // (chunks * unit) + 1) * unit
        chunks = (call.nbytes - 1) // length + 1
    while call.round < chunks + 2:
        inside: cython.int = OK
        if call.round < chunks and hier.inside.module:
            inside = _up(hier, call, _chunk(call, call.round, length))
        if inside == OK and call.round >= 2 and not _has_passed_node(hier, call):
            chunk: Part = _chunk(call, call.round - 2, length)
            inside = spread(hier, 1, call, call.target + chunk.start, chunk.nbytes)
        if inside < OK:
            return inside
        if 1 <= call.round <= chunks and hier.between.module:
            between: cython.int = _across(hier, call, _chunk(call, call.round - 1, length))
            if between != OK:
                call.stall.word = NULL  # a wait for a flag alone would leave the messages lying
                return between
        if inside != OK:
            return IN_PROGRESS
        call.round += 1
        restart(hier)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _chunk(call: pointer[Call], index: Py_ssize_t, length: Py_ssize_t) -> Part:
    return Part(start=index * length, nbytes=min(length, call.nbytes - index * length))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _has_passed_node(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.bint:
    """Tell whether this is a broadcast whose way up to the leader reaches the whole node."""
    if call.operation != BROADCAST or hier.node_of[call.root] != hier.node:
        return False
    return call.root != hier.ranks[hier.firsts[hier.node]]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _up(hier: pointer[Hierarchy], call: pointer[Call], chunk: Part) -> cython.int:
    inside: pointer[Level] = address(hier.inside)
    operation: cython.int = REDUCE_TO if call.operation == REDUCE else call.operation
    if operation == BROADCAST and not _has_passed_node(hier, call):
        return OK
    target: p_char = call.target + chunk.start
    if not due(inside, 0, call, operation, target, call.source + chunk.start, chunk.nbytes):
        return OK
    neighbours: cython.p_int = hier.ranks + hier.firsts[hier.node]
    while operation == BROADCAST and neighbours[inside.call.root] != call.root:
        inside.call.root += 1
    return run(inside)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _across(hier: pointer[Hierarchy], call: pointer[Call], chunk: Part) -> cython.int:
    between: pointer[Level] = address(hier.between)
    came_up: cython.bint = hier.inside.module != NULL
    if call.operation == BROADCAST:
        came_up = _has_passed_node(hier, call)
    source: p_char = (call.target if came_up else call.source) + chunk.start
    if not due(between, 0, call, call.operation, call.target + chunk.start, source, chunk.nbytes):
        return OK
    if call.operation == BROADCAST:
        between.call.root = hier.node_of[call.root]
    return run(between)
