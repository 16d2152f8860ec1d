# cython: language_level=3
"""Each collective as calls inside the node and calls between the leaders.

Each function here is a numbered list of phases. It is called again and again, and goes through the
list from the top: ``_due`` skips the phases that are over, and aims the inner call of a new one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_int, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.scoll.call import (
    BROADCAST,
    COLLECT,
    FCOLLECT,
    OPERATION_COUNT,
    REDUCE,
    SCAN,
    SYNC,
    aim,
    arriving,
    end_of,
)
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.reduce import combine
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.scoll.components.hier.module import (
        Call,
        Hierarchy,
        Level,
        Module,
        Part,
        Steps,
    )

cnp.import_array()

_SCAN_CHUNK = declare(Py_ssize_t, 512 << 10)
_steps = declare(Steps[OPERATION_COUNT])  # filled at the end of the file


class HierModule(Module):
    """The compiled part of the hier component's module."""

    def __init__(self) -> None:
        self.state.advance, self.state.context = _advance, address(self.hierarchy)
        self.state.compiled = True
        self.arrays: list[Any] = []

    def connect(self, nodes: list[list[int]], node: int, inside: Any, between: Any) -> None:
        """Take the ranks on each node, this member's node, and each level's group and module."""
        hier: pointer[Hierarchy] = address(self.hierarchy)
        hier.inside, hier.between = _level(inside), _level(between)
        order = [rank for ranks in nodes for rank in ranks]
        deepest = max([len(ranks) for ranks in nodes])
        hier.node, hier.nodes, hier.deepest = node, len(nodes), deepest
        hier.in_runs = order == sorted(order)
        padded = [ranks + [-1] * (deepest - len(ranks)) for ranks in nodes]
        hier.ranks = cast(p_int, self.keep(np.array(padded, np.intc)))
        hier.node_of = cast(p_int, self.keep(np.zeros(len(order), np.intc)))
        hier.local_rank_of = cast(p_int, self.keep(np.zeros(len(order), np.intc)))
        for index, ranks in enumerate(nodes):
            for local_rank, rank in enumerate(ranks):
                hier.node_of[rank], hier.local_rank_of[rank] = index, local_rank
        parts = np.zeros((max(deepest, len(nodes)), 2), np.intp)
        hier.parts = cast(pointer[Part], self.keep(parts))
        hier.scratch = cast(p_char, self.keep(np.empty(2 * _SCAN_CHUNK, np.uint8)))

    def keep(self, array: Any) -> p_void:
        """Keep an array alive, and return its address."""
        self.arrays.append(array)
        return cnp.PyArray_DATA(array)


@cython.cfunc
def _level(level: Any) -> Level:
    if level is None:
        return Level(module=NULL, rank=0, size=1)
    module: Module = level[1]
    return Level(module=address(module.state), rank=level[0].rank, size=level[0].size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance(context: p_void, call: pointer[Call]) -> cython.int:
    return _steps[call.operation](cast(pointer[Hierarchy], context), call)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _due(
    hier: pointer[Hierarchy],
    call: pointer[Call],
    phase: cython.int,
    operation: cython.int,
    target: p_char,
    source: p_char,
    nbytes: Py_ssize_t,
) -> cython.bint:
    """Tell whether a phase has yet to end. If it has yet to begin, aim the inner call."""
    if call.phase > phase:
        return False
    if not hier.inner_running:
        call.phase = phase
        hier.inner = call[0]
        aim(address(hier.inner), operation, target, source, nbytes)
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _run(hier: pointer[Hierarchy], call: pointer[Call], level: pointer[Level]) -> cython.int:
    """Advance the inner call on a level. For a member that is alone there, it is a copy."""
    status: cython.int = OK
    inner: pointer[Call] = address(hier.inner)
    if level.module:
        inner.rank, inner.size = level.rank, level.size
        status = level.module.advance(level.module.context, inner)
    else:
        copy(inner.target, inner.source, inner.nbytes)
    hier.inner_running = status != OK
    call.phase += status == OK
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _spread(
    hier: pointer[Hierarchy],
    call: pointer[Call],
    phase: cython.int,
    data: p_char,
    nbytes: Py_ssize_t,
) -> cython.int:
    """The phase in which a leader broadcasts inside its node."""
    if not _due(hier, call, phase, BROADCAST, data, data, nbytes):
        return OK
    hier.inner.root = 0
    return _run(hier, call, address(hier.inside))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _broadcast(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.int:
    status: cython.int = OK
    first: cython.int = hier.node_of[call.root]
    to_leader: cython.bint = hier.node == first and hier.local_rank_of[call.root] != 0
    if to_leader and _due(hier, call, 0, BROADCAST, call.target, call.source, call.nbytes):
        hier.inner.root = hier.local_rank_of[call.root]
        status = _run(hier, call, address(hier.inside))
    source: p_char = call.target if to_leader else call.source
    leading: cython.bint = status == OK and hier.between.module != NULL
    if leading and _due(hier, call, 1, BROADCAST, call.target, source, call.nbytes):
        hier.inner.root = first
        status = _run(hier, call, address(hier.between))
    if status != OK or to_leader:
        return status
    return _spread(hier, call, 2, call.target, call.nbytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _reduce(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.int:
    """Reduce, or with no data, sync."""
    status: cython.int = OK
    partial: p_char = call.source
    if hier.inside.module:
        if _due(hier, call, 0, call.operation, call.target, partial, call.nbytes):
            status = _run(hier, call, address(hier.inside))
        partial = call.target
    leading: cython.bint = status == OK and hier.between.module != NULL
    if leading and _due(hier, call, 1, call.operation, call.target, partial, call.nbytes):
        status = _run(hier, call, address(hier.between))
    return status or _spread(hier, call, 2, call.target, call.nbytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _scan(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.int:
    while True:
        nbytes: Py_ssize_t = min(_SCAN_CHUNK, call.nbytes - call.done)
        status: cython.int = _scan_chunk(
            hier, call, call.target + call.done, call.source + call.done, nbytes
        )
        if status != OK or call.done + nbytes == call.nbytes:
            return status
        call.done += nbytes
        call.phase = 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _scan_chunk(
    hier: pointer[Hierarchy],
    call: pointer[Call],
    target: p_char,
    source: p_char,
    nbytes: Py_ssize_t,
) -> cython.int:
    """Scan inside the node, then add the total of the nodes before."""
    status: cython.int = OK
    before: p_char = hier.scratch
    total: p_char = before + _SCAN_CHUNK
    # Nobody needs the last node's total, so it scans while the others' are on their way.
    early: cython.bint = hier.node == hier.nodes - 1 and hier.inside.module != NULL
    if _due(hier, call, 0, SCAN if early else REDUCE, target if early else total, source, nbytes):
        status = _run(hier, call, address(hier.inside))
    if status == OK and hier.between.module and _due(hier, call, 1, SCAN, before, total, nbytes):
        hier.inner.exclusive = True
        status = _run(hier, call, address(hier.between))
    if hier.inside.module:
        if status == OK and not early and _due(hier, call, 2, SCAN, target, source, nbytes):
            status = _run(hier, call, address(hier.inside))
        source = target
    if status == OK and hier.node:
        status = _spread(hier, call, 3, before, nbytes)
    if status != OK:
        return status
    if call.exclusive and hier.between.module:
        copy(target, before, nbytes)
    elif hier.node:
        combine(call.loop, target, before, source, nbytes)
    else:
        copy(target, source, nbytes)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _collect(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.int:
    status: cython.int = OK
    index: cython.int
    if not hier.inside.module:
        own: Part = arriving(call, call.rank)
        if _due(hier, call, 0, COLLECT, call.target + own.start, call.source, own.nbytes):
            status = _run(hier, call, address(hier.inside))
    elif _due(hier, call, 0, COLLECT, call.target, call.source, call.nbytes):
        if not hier.inner_running:
            for index in range(hier.inside.size):
                hier.parts[index] = arriving(call, hier.ranks[hier.node * hier.deepest + index])
            hier.inner.incoming = hier.parts
        status = _run(hier, call, address(hier.inside))
    layers: cython.int = 1 if hier.in_runs else hier.deepest
    for index in range(layers if hier.between.module else 0):
        if status == OK and _due(hier, call, 1 + index, COLLECT, call.target, NULL, 0):
            if not hier.inner_running:
                _lay_out_layer(hier, call, index)
            status = _run(hier, call, address(hier.between))
    return status or _spread(hier, call, 1 + layers, call.target, end_of(call, call.size))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _lay_out_layer(hier: pointer[Hierarchy], call: pointer[Call], layer: cython.int) -> cython.void:
    """Have the leaders collect each node's one run of blocks, or else its ``layer``-th block."""
    inner: pointer[Call] = address(hier.inner)
    node: cython.int
    for node in range(hier.nodes):
        rank: cython.int = hier.ranks[node * hier.deepest + layer]
        part: Part = arriving(call, rank) if rank >= 0 else Part(start=0, nbytes=0)
        if hier.in_runs:
            last: cython.bint = node + 1 == hier.nodes
            end: cython.int = call.size if last else hier.ranks[(node + 1) * hier.deepest]
            part.nbytes = end_of(call, end) - part.start
        hier.parts[node] = part
        inner.nbytes = max(inner.nbytes, part.nbytes)
    inner.source = call.target + hier.parts[hier.node].start
    inner.incoming, inner.gapped = hier.parts, not hier.in_runs


_steps[SYNC] = _steps[REDUCE] = _reduce
_steps[BROADCAST] = _broadcast
_steps[SCAN] = _scan
_steps[COLLECT] = _steps[FCOLLECT] = _collect
