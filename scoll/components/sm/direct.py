# cython: language_level=3
"""Collectives that write straight into the members' targets, when all are in the node's heap.

The members meet twice: to learn where the arrays are, which also shows that all have entered, and
to learn that all writing and reading is over.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, cast, declare, p_char, pointer, size_t, sizeof
from cython.cimports.libc.string import memset
from cython.cimports.scoll.call import (
    ALLTOALL,
    ALLTOALLS,
    BROADCAST,
    COLLECT,
    FCOLLECT,
    GATHER,
    OPERATION_COUNT,
    REDUCE,
    SCAN,
    Part,
    arriving,
    slice_of,
    traits,
)
from cython.cimports.scoll.components.sm.ring import barrier, begin_step, data_of, meet, post
from cython.cimports.scoll.components.sm.staged import exchange_slices
from cython.cimports.scoll.platform.caches import caches
from cython.cimports.scoll.platform.copy import copy, deliver, deliver_and_copy, deliver_and_fetch
from cython.cimports.scoll.platform.memory import allocate
from cython.cimports.scoll.platform.reduce import combine
from cython.cimports.scoll.platform.status import OK, RAISED

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.direct import (
        Call,
        Direct,
        DirectAlgorithm,
        Ring,
        SurveyAnswer,
    )

_algorithms = declare(DirectAlgorithm[OPERATION_COUNT])  # filled at the end of the file


def survey(
    direct: pointer[Direct], call: pointer[Call], if_staged: cython.bint, if_direct: cython.bint
) -> cython.int:
    """Meet, and find out whether all arrays are ``reachable``. Also settle the kind of store.

    The last two arguments say whether this member would use streaming stores.
    """
    ring: pointer[Ring] = direct.ring
    answer: pointer[SurveyAnswer]
    if not ring.stepping:
        if not direct.memory and _take_memory(direct) != OK:
            return RAISED
        answer = cast(pointer[SurveyAnswer], begin_step(ring, sizeof(SurveyAnswer)))
        answer.target, answer.source = _offset(direct, call.target), _offset(direct, call.source)
        answer.streaming[0], answer.streaming[1] = if_staged, if_direct
        post(ring)
    status: cython.int = meet(ring)
    if status != OK:
        return status
    direct.reachable = _algorithms[call.operation] != NULL
    member: cython.int
    for member in range(ring.size):
        answer = cast(pointer[SurveyAnswer], data_of(ring, member))
        direct.targets[member], direct.sources[member] = answer.target, answer.source
        read: cython.bint = traits[call.operation].reduces or (
            traits[call.operation].rooted and member == call.root
        )
        written: cython.bint = not traits[call.operation].to_root or member == call.root
        if (written and answer.target < 0) or (read and answer.source < 0):
            direct.reachable = False
    ring.stores.far = cast(pointer[SurveyAnswer], data_of(ring, 0)).streaming[direct.reachable]
    # To load from a distant core's cache is slow, and so is that core's next write there.
    direct.pulling = not ring.stores.far or call.nbytes >= direct.uncached_size
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _take_memory(direct: pointer[Direct]) -> cython.int:
    direct.tile = caches.first // 2
    direct.memory = allocate(64 + 2 * direct.tile + 2 * direct.ring.size * sizeof(Py_ssize_t))
    if not direct.memory:
        return RAISED
    direct.scratch = direct.memory + (-cast(size_t, direct.memory) & 63)
    direct.targets = cast(pointer[Py_ssize_t], direct.scratch + 2 * direct.tile)
    direct.sources = direct.targets + direct.ring.size
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _offset(direct: pointer[Direct], data: p_char) -> Py_ssize_t:
    """Return where every member finds ``data``, or -1 if only this one can."""
    return data - direct.base if direct.base <= data < direct.base + direct.limit else -1


def run_direct(direct: pointer[Direct], call: pointer[Call]) -> cython.int:
    """Advance a call whose survey found all within reach."""
    if not call.ending:
        status: cython.int = _algorithms[call.operation](direct, call)
        if status != OK:
            return status
        call.ending = True
    return barrier(direct.ring)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _target(direct: pointer[Direct], distance: cython.int) -> p_char:
    """Return the target of the member ``distance`` ranks on."""
    member: cython.int = direct.ring.rank + distance
    if member >= direct.ring.size:
        member -= direct.ring.size
    return direct.base + direct.targets[member]


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fan_out(direct: pointer[Direct], part: Part, data: p_char) -> cython.int:
    """Write a part of every target."""
    ring: pointer[Ring] = direct.ring
    most: Py_ssize_t = part.nbytes if ring.size == 2 else 4 * direct.tile
    start: Py_ssize_t = part.start
    end: Py_ssize_t = start + part.nbytes
    distance: cython.int
    while start < end:
        nbytes: Py_ssize_t = min(most, end - start)
        own: p_char = _target(direct, 0) + start
        deliver_and_copy(_target(direct, 1) + start, data, own, data, nbytes, ring.stores)
        for distance in range(2, ring.size):
            deliver(_target(direct, distance) + start, data, nbytes, ring.stores.far)
        start, data = start + nbytes, data + nbytes
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _collect(direct: pointer[Direct], call: pointer[Call]) -> cython.int:
    return _fan_out(direct, arriving(call, call.rank), call.source)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _gather(direct: pointer[Direct], call: pointer[Call]) -> cython.int:
    own: Part = arriving(call, call.rank)
    target: p_char = direct.base + direct.targets[call.root] + own.start
    ring: pointer[Ring] = direct.ring
    streaming: cython.bint = ring.stores.own if call.rank == call.root else ring.stores.far
    deliver(target, call.source, own.nbytes, streaming)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _broadcast(direct: pointer[Direct], call: pointer[Call]) -> cython.int:
    """Each member passes on one slice of the root's source, or the root all to a lone peer."""
    mine: Part = slice_of(call.nbytes, call.rank, call.size)
    if not direct.pulling and call.size == 2:
        mine = Part(start=0, nbytes=call.nbytes if call.rank == call.root else 0)
    return _fan_out(direct, mine, direct.base + direct.sources[call.root] + mine.start)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _reduce(direct: pointer[Direct], call: pointer[Call]) -> cython.int:
    """Each member reduces one slice of all sources, and writes it to all targets.

    Unless it is ``pulling``, it gets the slices through the slots.
    """
    ring: pointer[Ring] = direct.ring
    while call.done < call.nbytes:
        nbytes: Py_ssize_t = min(ring.stage_bytes, call.nbytes - call.done)
        if not direct.pulling:
            status: cython.int = exchange_slices(ring, call.source + call.done, nbytes)
            if status != OK:
                return status
        _reduce_slice(direct, call, call.done, slice_of(nbytes, ring.rank, ring.size))
        call.done += nbytes
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _reduce_slice(
    direct: pointer[Direct], call: pointer[Call], stage: Py_ssize_t, mine: Part
) -> cython.void:
    """Reduce tile by tile. The operands of the next arrive while one streams out."""
    ring: pointer[Ring] = direct.ring
    member: cython.int
    operand: p_char = NULL
    most: Py_ssize_t = direct.tile // 2 if ring.stores.far else direct.tile
    at: Py_ssize_t = mine.start
    while at < mine.start + mine.nbytes:
        nbytes: Py_ssize_t = min(most, mine.start + mine.nbytes - at)
        total: p_char = call.source + stage + at
        target: p_char = call.target + stage + at
        out: p_char = direct.scratch if ring.stores.own else target
        for member in range(ring.size):
            if member != ring.rank:
                operand = (
                    direct.base + direct.sources[member] + stage
                    if direct.pulling
                    else data_of(ring, member)
                )
                combine(call.loop, out, total, operand + at, nbytes)
                total = out
        deliver_and_fetch(target, out, nbytes, True, call.source + stage + at + nbytes)
        for member in range(1, ring.size):
            target = _target(direct, member) + stage + at
            deliver_and_fetch(target, out, nbytes, ring.stores.far, operand + at + nbytes)
        at += nbytes


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _scan(direct: pointer[Direct], call: pointer[Call]) -> cython.int:
    """Each member takes one slice through all sources in turn."""
    mine: Part = slice_of(call.nbytes, call.rank, call.size)
    member: cython.int
    start: Py_ssize_t = mine.start
    while start < mine.start + mine.nbytes:
        nbytes: Py_ssize_t = min(direct.tile, mine.start + mine.nbytes - start)
        before: p_char = direct.scratch
        through: p_char = direct.scratch + direct.tile
        if call.exclusive:
            memset(before, 0, nbytes)
        for member in range(call.size):
            operand: p_char = direct.base + direct.sources[member] + start
            if member == 0:
                copy(through, operand, nbytes)
            elif not call.exclusive or member < call.size - 1:
                combine(call.loop, through, before, operand, nbytes)
            target: p_char = direct.base + direct.targets[member] + start
            streaming: cython.bint = direct.ring.stores.far and member != call.rank
            deliver(target, before if call.exclusive else through, nbytes, streaming)
            before, through = through, before
        start += nbytes
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _alltoall(direct: pointer[Direct], call: pointer[Call]) -> cython.int:
    """Each member writes its blocks, starting with the next member's."""
    ring: pointer[Ring] = direct.ring
    nbytes: Py_ssize_t = call.nbytes
    start: Py_ssize_t = ring.rank * nbytes
    distance: cython.int
    for distance in range(1, ring.size):
        target: p_char = _target(direct, distance) + start
        data: p_char = call.source + (ring.rank + distance) % ring.size * nbytes
        if distance == 1:
            own: p_char = call.target + start
            deliver_and_copy(target, data, own, call.source + start, nbytes, ring.stores)
        else:
            deliver(target, data, nbytes, ring.stores.far)
    return OK


# An alltoallv has none: only its receivers know where its blocks go.
_algorithms[BROADCAST] = _broadcast
_algorithms[GATHER] = _gather
_algorithms[REDUCE] = _reduce
_algorithms[SCAN] = _scan
_algorithms[COLLECT] = _algorithms[FCOLLECT] = _collect
_algorithms[ALLTOALL] = _algorithms[ALLTOALLS] = _alltoall
