# cython: language_level=3
"""Running a collective on any arrays, by copying those that are not flat buffers.

A collective is planned first, which changes nothing but its own struct. Its arrays are copied only
when its turn has come, so it sees what the collectives before it have written.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, p_char, pointer, size_t
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.pyshmem.core.access import distribution_at
from cython.cimports.pyshmem.core.distribution import Distribution, distributions
from cython.cimports.pyshmem.transport.view import is_dense, move, packed
from cython.cimports.scoll.call import BROADCAST, Call, Traits, aim, arriving, traits
from cython.cimports.scoll.core.request import announce_work, dispatch, prepare
from cython.cimports.scoll.platform.memory import allocate
from cython.cimports.scoll.platform.reduce import ReduceLoop
from cython.cimports.scoll.platform.status import OK, RAISED

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.staging import (
        Collective,
        ElementType,
        Part,
        Request,
        Share,
        View,
    )


def plan(
    collective: pointer[Collective],
    kind: cython.int,
    count: int64_t,
    first: int64_t,
    second: int64_t,
) -> cython.void:
    """Begin the plan of a collective whose team and element type are set. So far it is a sync.

    The members must agree on these arguments, and on the element type.
    """
    request: pointer[Request] = address(collective.request)
    prepare(request, collective.team.router, kind, collective.element.code, count, first, second)
    collective.target_unused = collective.staging = False
    collective.phase = 0


def plan_call(
    collective: pointer[Collective],
    operation: cython.int,
    filled: Py_ssize_t,
    given: Py_ssize_t,
    count: Py_ssize_t,
) -> cython.void:
    """Plan to fill so many elements of the target from so many of the source, in such blocks.

    The caller then sets what else the operation needs in the request's call, such as its root.
    """
    collective.target.count, collective.source.count = filled, given
    nbytes: Py_ssize_t = count * collective.source.itemsize
    call: pointer[Call] = address(collective.request.call)
    aim(call, operation, collective.target.data, collective.source.data, nbytes)
    collective.request.step = _step


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _step(request: pointer[Request]) -> cython.int:
    return advance_staged(cast(pointer[Collective], request))


def advance_staged(collective: pointer[Collective]) -> cython.int:
    """Advance the call of ``plan_call``."""
    status: cython.int = OK
    if not collective.staging:
        status = _stage_in(collective)
    if status == OK:
        collective.staging = True
        status = dispatch(address(collective.request))
    if status > OK:
        return status
    collective.staging = False
    if collective.staged_target and status == OK:
        _stage_out(collective)
    if (collective.staged_target or collective.staged_source) and may_free(collective, status):
        free(collective.staged_target)
        free(collective.staged_source)
    return status


def may_free(collective: pointer[Collective], status: cython.int) -> cython.bint:
    """Tell whether a call has ended, and left no transfer going that could touch its buffers."""
    module = collective.request.routing.module
    return status == OK or (status < OK and not (module and module.compiled))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _stage_in(collective: pointer[Collective]) -> cython.int:
    """Aim the call at copies of the arrays that modules cannot take as they are."""
    call: pointer[Call] = address(collective.request.call)
    trait: pointer[Traits] = address(traits[call.operation])
    target: pointer[View] = address(collective.target)
    source: pointer[View] = address(collective.source)
    filled: Py_ssize_t = target.count * target.itemsize
    given: Py_ssize_t = source.count * source.itemsize
    # NumPy's loops need aligned elements in native byte order.
    swapped: cython.bint = trait.reduces and collective.element.swapped
    misaligned: size_t = call.loop.alignment - 1 if trait.reduces else 0
    copy_target: cython.bint = not collective.target_unused and (
        swapped
        or cast(size_t, target.data) & misaligned
        or collective.element.fields != NULL
        or not is_dense(target)
        or (distributions.count and call.operation != BROADCAST and _is_shared(target.data))
    )
    reads: cython.bint = not trait.rooted or call.root == call.rank
    copy_source: cython.bint = reads and (
        swapped or cast(size_t, source.data) & misaligned or not is_dense(source)
    )
    overlapping: cython.bint = (
        source.data < target.data + filled and target.data < source.data + given
    )
    if overlapping and reads and not (copy_target or collective.target_unused):
        own: Py_ssize_t = arriving(call, call.rank).start if trait.gathers else 0
        copy_source = copy_source or trait.scatters or source.data != target.data + own

    collective.staged_target = collective.staged_source = NULL
    if copy_target or copy_source:
        status: cython.int = announce_work(address(collective.request), filled + given)
        if status != OK:
            return status
    if copy_target:
        call.target = collective.staged_target = allocate(filled)
        if not call.target:
            return RAISED
    if copy_source:
        call.source = collective.staged_source = allocate(given)
        if not call.source:
            return RAISED
        dense: View = packed(call.source, source)
        move(address(dense), source)
        if swapped:
            _swap_bytes(call.source, given, call.loop)
    if not reads:
        call.source = call.target
    elif collective.target_unused and trait.rooted:
        call.target = call.source
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _is_shared(data: p_char) -> cython.bint:
    """Tell whether other members may have the same memory as their target.

    Such a target must get only final values, but algorithms keep partial ones in theirs.
    """
    spread: pointer[Distribution] = distribution_at(data)
    return spread != NULL and spread.homes != NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _stage_out(collective: pointer[Collective]) -> cython.void:
    call: pointer[Call] = address(collective.request.call)
    result: View = packed(collective.staged_target, address(collective.target))
    if traits[call.operation].reduces and collective.element.swapped:
        _swap_bytes(result.data, result.count * result.itemsize, call.loop)
    move_fields(address(collective.target), address(result), address(collective.element))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _swap_bytes(data: p_char, nbytes: Py_ssize_t, loop: pointer[ReduceLoop]) -> cython.void:
    """Reverse the bytes of each number. A complex element has two."""
    width: Py_ssize_t = loop.itemsize // 2 if loop.kind == ord("c") else loop.itemsize
    end: p_char = data + nbytes
    at: Py_ssize_t
    while data < end:
        for at in range(width // 2):
            data[at], data[width - 1 - at] = data[width - 1 - at], data[at]
        data += width


def move_fields(
    target: pointer[View], source: pointer[View], element: pointer[ElementType]
) -> cython.void:
    """Copy elements, but for the gaps of records, which may be fields of a wider record."""
    if not element.fields:
        move(target, source)
        return
    to: View = target[0]
    fro: View = source[0]
    index: cython.int
    for index in range(element.field_count):
        field: Part = element.fields[index]
        to.data, fro.data = target.data + field.start, source.data + field.start
        to.itemsize = fro.itemsize = field.nbytes
        move(address(to), address(fro))


def lay_out(
    parts: pointer[Part], shares: pointer[Share], members: cython.int, row_bytes: Py_ssize_t
) -> Py_ssize_t:
    """Lay the members' shares end to end, and return the bytes of the longest."""
    start: Py_ssize_t = 0
    longest: Py_ssize_t = 0
    member: cython.int
    for member in range(members):
        parts[member] = Part(start=start, nbytes=shares[member].rows * row_bytes)
        start += parts[member].nbytes
        longest = max(longest, parts[member].nbytes)
    return longest


def total_rows(shares: pointer[Share], members: cython.int) -> Py_ssize_t:
    """Add up the rows."""
    total: Py_ssize_t = 0
    member: cython.int
    for member in range(members):
        total += shares[member].rows
    return total
