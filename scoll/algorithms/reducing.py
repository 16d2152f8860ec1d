# cython: language_level=3
"""The algorithms that combine data. They take any number n of members; m is the array's bytes.

Each function posts one round of transfers at a time, as channel.py describes. Arrays go through in
chunks that fit the channel's scratch. Two members that compute the same value give the operands in
the same order, so they get the same bits. Except around the ring, that is the order of the ranks.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, declare, p_char, pointer
from cython.cimports.libc.string import memset
from cython.cimports.scoll.algorithms.channel import SCRATCH_BYTES, receive, send
from cython.cimports.scoll.call import Part, slice_of
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.reduce import combine
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.reducing import Call, Channel, ChunkAlgorithm

_HALF_SCRATCH = declare(Py_ssize_t, SCRATCH_BYTES // 2)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _in_chunks(
    channel: pointer[Channel], call: pointer[Call], algorithm: ChunkAlgorithm, most: Py_ssize_t
) -> cython.int:
    """Run an algorithm on each chunk of up to ``most`` bytes, and once on empty arrays."""
    nbytes: Py_ssize_t = min(most, call.nbytes - call.done)
    if algorithm(channel, call, call.target + call.done, call.source + call.done, nbytes) != OK:
        return IN_PROGRESS
    call.done += nbytes
    call.phase = call.round = 0
    return OK if call.done == call.nbytes else IN_PROGRESS


def doubling_reduce(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Swap partial results with the member 1, 2, 4... ranks off: log n steps of m bytes."""
    return _in_chunks(channel, call, _double, _HALF_SCRATCH)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _double(
    channel: pointer[Channel],
    call: pointer[Call],
    target: p_char,
    source: p_char,
    nbytes: Py_ssize_t,
) -> cython.int:
    # To leave a power of two, the first members form pairs, in which the even one acts for both.
    power: cython.int = 1
    while 2 * power <= call.size:
        power *= 2
    pairs: cython.int = call.size - power
    paired: cython.bint = call.rank < 2 * pairs
    first: cython.bint = call.phase == 0
    call.phase = 1
    if paired and call.rank & 1:
        if first:
            send(channel, source, nbytes, call.rank - 1)
            return IN_PROGRESS
        receive(channel, target, nbytes, call.rank - 1)
        return OK
    position: cython.int = call.rank // 2 if paired else call.rank - pairs
    theirs: p_char = channel.scratch
    distance: cython.int = 1 << call.round
    if first:
        call.partial = source
        if paired:
            receive(channel, theirs, nbytes, call.rank + 1)
            return IN_PROGRESS
    else:
        if position & (distance // 2):
            combine(call.loop, target, theirs, call.partial, nbytes)
        else:
            combine(call.loop, target, call.partial, theirs, nbytes)
        call.partial = target
    if distance < power:
        partner: cython.int = (position ^ distance) + min(position ^ distance, pairs)
        send(channel, call.partial, nbytes, partner)
        receive(channel, theirs, nbytes, partner)
        call.round += 1
        return IN_PROGRESS
    copy(target, call.partial, nbytes)
    if paired:
        send(channel, target, nbytes, call.rank + 1)
    return OK


def ring_reduce(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Reduce a slice each around a ring, then pass the slices round: 2(n - 1) steps of m / n."""
    if call.size == 1:
        return doubling_reduce(channel, call)
    return _in_chunks(channel, call, _circulate, call.size * 2 * _HALF_SCRATCH)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _circulate(
    channel: pointer[Channel],
    call: pointer[Call],
    target: p_char,
    source: p_char,
    nbytes: Py_ssize_t,
) -> cython.int:
    n: cython.int = call.size
    part: Part = slice_of(nbytes, (call.rank + 2 * n - call.round) % n, n)
    if 0 < call.round < n:
        combine(call.loop, target + part.start, channel.scratch, source + part.start, part.nbytes)
    given: p_char = target if call.round else source
    send(channel, given + part.start, part.nbytes, (call.rank + 1) % n)
    call.round += 1
    part = slice_of(nbytes, (call.rank + 2 * n - call.round) % n, n)
    into: p_char = channel.scratch if call.round < n else target + part.start
    receive(channel, into, part.nbytes, (call.rank + n - 1) % n)
    return OK if call.round == 2 * n - 2 else IN_PROGRESS


def doubling_scan(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Send the running sum to the member 1, 2, 4... ranks on: log n steps of m bytes."""
    return _in_chunks(channel, call, _scan, _HALF_SCRATCH)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _scan(
    channel: pointer[Channel],
    call: pointer[Call],
    target: p_char,
    source: p_char,
    nbytes: Py_ssize_t,
) -> cython.int:
    rank: cython.int = call.rank
    theirs: p_char = channel.scratch
    distance: cython.int = 1 << call.round
    if call.round == 0:
        call.partial = source
    elif rank >= distance // 2:  # the last round brought something
        if not call.exclusive or rank + distance < call.size:
            inclusive: p_char = theirs + _HALF_SCRATCH if call.exclusive else target
            combine(call.loop, inclusive, theirs, call.partial, nbytes)
            call.partial = inclusive
        if call.exclusive and call.round == 1:
            copy(target, theirs, nbytes)
        elif call.exclusive:
            combine(call.loop, target, theirs, target, nbytes)
    if distance < call.size:
        if rank + distance < call.size:
            send(channel, call.partial, nbytes, rank + distance)
        if rank >= distance:
            receive(channel, theirs, nbytes, rank - distance)
        call.round += 1
        return IN_PROGRESS
    if rank == 0 and call.exclusive:
        memset(target, 0, nbytes)
    elif rank == 0:
        copy(target, source, nbytes)
    return OK
