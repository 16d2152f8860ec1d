# cython: language_level=3
"""The hier component's tables, its choice of steps for each operation, and its scan."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_int, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.scoll import call as operations
from cython.cimports.scoll.call import OPERATION_COUNT, REDUCE_TO, SCAN, Part
from cython.cimports.scoll.components.hier import combining
from cython.cimports.scoll.components.hier.levels import Level, due, restart, run, spread
from cython.cimports.scoll.components.hier.pipeline import pipeline
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.reduce import combine
from cython.cimports.scoll.platform.status import OK

from scoll.call import OPERATIONS

if TYPE_CHECKING:
    from cython.cimports.scoll.components.hier.module import Call, Hierarchy, Module, Steps

cnp.import_array()

_SCAN_CHUNK = declare(Py_ssize_t, 512 << 10)

_steps = declare(Steps[OPERATION_COUNT])  # filled at the end of the file


class HierModule(Module):
    """The compiled part of the hier component's module."""

    def __init__(self, chunk_size: int, combine_size: int) -> None:
        self.state.advance, self.state.context = _advance, address(self.hierarchy)
        self.state.compiled = True
        self.hierarchy.chunk_size, self.hierarchy.combine_size = chunk_size, combine_size
        self.arrays: list[Any] = []

    def connect(self, layout: Any, inside: Any, between: Any) -> None:
        """Take the group's ``Layout``, and each level's group and module, or None."""
        hier: pointer[Hierarchy] = address(self.hierarchy)
        _join(address(hier.inside), inside)
        _join(address(hier.between), between)
        hier.node, hier.nodes = layout.node, len(layout.firsts) - 1
        hier.deepest = np.diff(layout.firsts).max()
        hier.in_runs = (layout.ranks[1:] > layout.ranks[:-1]).all()
        hier.ranks = cast(p_int, self.keep(layout.ranks))
        hier.firsts = cast(p_int, self.keep(layout.firsts))
        hier.node_of = cast(p_int, self.keep(layout.node_of))
        parts = np.zeros((max(hier.deepest, hier.nodes), 2), np.intp)
        hier.parts = cast(pointer[Part], self.keep(parts))
        hier.scratch = cast(p_char, self.keep(np.empty(2 * _SCAN_CHUNK, np.uint8)))

    def keep(self, array: Any) -> p_void:
        """Keep an array alive, and return its address."""
        self.arrays.append(array)
        return cnp.PyArray_DATA(array)


@cython.cfunc
@cython.exceptval(-1)
def _join(level: pointer[Level], joined: Any) -> cython.int:
    level.module, level.rank, level.size = NULL, 0, 1
    if joined is not None:
        module: Module = joined[1]
        level.module, level.rank, level.size = address(module.state), joined[0].rank, joined[0].size
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance(context: p_void, call: pointer[Call]) -> cython.int:
    hier: pointer[Hierarchy] = cast(pointer[Hierarchy], context)
    status: cython.int = _steps[call.operation](hier, call)
    if status == OK:
        restart(hier)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _scan(hier: pointer[Hierarchy], call: pointer[Call]) -> cython.int:
    while True:
        most: Py_ssize_t = _SCAN_CHUNK - _SCAN_CHUNK % call.loop.itemsize
        nbytes: Py_ssize_t = min(most, call.nbytes - call.done)
        status: cython.int = _scan_chunk(
            hier, call, call.target + call.done, call.source + call.done, nbytes
        )
        if status != OK or call.done + nbytes == call.nbytes:
            return status
        call.done += nbytes
        restart(hier)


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
    inside: pointer[Level] = address(hier.inside)
    between: pointer[Level] = address(hier.between)
    before: p_char = hier.scratch
    total: p_char = before + _SCAN_CHUNK
    # Nobody needs the last node's total, so it scans while the others' are on their way.
    early: cython.bint = hier.node == hier.nodes - 1 and inside.module != NULL
    operation: cython.int = SCAN if early else REDUCE_TO
    if due(inside, 0, call, operation, target if early else total, source, nbytes):
        status = run(inside)
    if status == OK and between.module and due(between, 0, call, SCAN, before, total, nbytes):
        between.call.exclusive = True
        status = run(between)
    if inside.module:
        if status == OK and not early and due(inside, 1, call, SCAN, target, source, nbytes):
            status = run(inside)
        source = target
    if status == OK and hier.node:
        status = spread(hier, 2, call, before, nbytes)
    if status != OK:
        return status
    if call.exclusive and between.module:
        copy(target, before, nbytes)
    elif hier.node:
        combine(call.loop, target, before, source, nbytes)
    else:
        copy(target, source, nbytes)
    return OK


_steps[operations.SYNC] = _steps[operations.BROADCAST] = _steps[operations.REDUCE] = pipeline
_steps[operations.SCAN] = _scan
_steps[operations.COLLECT] = _steps[operations.FCOLLECT] = combining.collect
_steps[operations.ALLTOALL] = _steps[operations.ALLTOALLS] = combining.alltoall
SERVED = tuple([name for index, name in enumerate(OPERATIONS) if _steps[index] != NULL])
