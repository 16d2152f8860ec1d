# cython: language_level=3
"""The algorithms that only move data. They take any number n of members; m is a block's bytes.

Each function posts one round of transfers at a time, as channel.py describes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, declare, p_char, pointer
from cython.cimports.scoll.algorithms.channel import MOST_PENDING, post, receive, send
from cython.cimports.scoll.call import Part, arriving, end_of, leaving
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.moving import Call, Channel

# The phases of a walk along a tree, after the first.
_DESCENDING = declare(cython.int, 1)
_RECEIVED = declare(cython.int, 2)


def dissemination_barrier(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Signal the member 1, 2, 4... ranks on: log n steps."""
    return _disseminate(channel, call, 0)


def agreement(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """A barrier that leaves in ``channel.votes[0]`` the AND of what all members had there."""
    if call.round:
        channel.votes[0] &= channel.votes[1]
    return _disseminate(channel, call, 1)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _disseminate(channel: pointer[Channel], call: pointer[Call], nbytes: Py_ssize_t) -> cython.int:
    n: cython.int = call.size
    distance: cython.int = 1 << call.round
    if distance >= n:
        return OK
    send(channel, channel.votes, nbytes, (call.rank + distance) % n)
    receive(channel, channel.votes + 1, nbytes, (call.rank + n - distance) % n)
    call.round += 1
    return IN_PROGRESS


def tournament_barrier(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Losers report to winners, then the champion wakes all: 2 log n steps, but 2n messages."""
    distance: cython.int = 1 << call.round
    if call.phase or distance >= call.size:
        return _down_the_tree(channel, call, NULL, 0, 0)
    if call.rank & distance:
        send(channel, NULL, 0, call.rank - distance)
        call.phase = _DESCENDING
    elif call.rank + distance < call.size:
        receive(channel, NULL, 0, call.rank + distance)
    call.round += 1
    return IN_PROGRESS


def binomial_broadcast(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Double the members that have the data in each of log n steps."""
    if call.rank != call.root:
        return _down_the_tree(channel, call, call.target, call.nbytes, call.root)
    _down_the_tree(channel, call, call.source, call.nbytes, call.root)
    copy(call.target, call.source, call.nbytes)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _down_the_tree(
    channel: pointer[Channel],
    call: pointer[Call],
    data: p_char,
    nbytes: Py_ssize_t,
    root: cython.int,
) -> cython.int:
    """Receive from the parent in a binomial tree, then send to the children."""
    n: cython.int = call.size
    relative: cython.int = (call.rank + n - root) % n
    distance: cython.int = 1
    while distance < n and not relative & distance:
        distance *= 2
    if relative and call.phase != _RECEIVED:
        receive(channel, data, nbytes, (call.rank + n - distance) % n)
        call.phase = _RECEIVED
        return IN_PROGRESS
    while distance > 1:
        distance //= 2
        if relative + distance < n:
            send(channel, data, nbytes, (call.rank + distance) % n)
    return OK


def doubling_collect(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Double the blocks that each member has in each of log n steps; (n - 1) m bytes in all."""
    n: cython.int = call.size
    rank: cython.int = call.rank
    if call.round == 0:
        own: Part = arriving(call, rank)
        copy(call.target + own.start, call.source, own.nbytes)
    distance: cython.int = 1 << call.round
    if distance >= n:
        return OK
    count: cython.int = min(distance, n - distance)
    if n & (n - 1):
        after: cython.int = (rank + distance) % n
        _post_blocks(channel, call, rank, count, (rank + n - distance) % n, True)
        _post_blocks(channel, call, after, count, after, False)
    else:  # pairs, whose blocks never wrap around
        partner: cython.int = rank ^ distance
        _post_blocks(channel, call, rank & -distance, count, partner, True)
        _post_blocks(channel, call, partner & -distance, count, partner, False)
    call.round += 1
    return IN_PROGRESS


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _post_blocks(
    channel: pointer[Channel],
    call: pointer[Call],
    first: cython.int,
    count: cython.int,
    peer: cython.int,
    sending: cython.bint,
) -> cython.void:
    """Post the adjacent blocks of ``count`` members: one transfer, or two if they wrap around."""
    end: cython.int = min(first + count, call.size)
    start: Py_ssize_t = arriving(call, first).start
    post(channel, call.target + start, end_of(call, end) - start, peer, sending)
    if end < first + count:
        _post_blocks(channel, call, 0, first + count - end, peer, sending)


def ring_collect(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Hand each block on to the next member, in n - 1 steps of m bytes. Blocks may lie anywhere."""
    n: cython.int = call.size
    block: Part = arriving(call, (call.rank + n - call.round) % n)
    if call.round == 0:
        copy(call.target + block.start, call.source, block.nbytes)
    call.round += 1
    if call.round == n:
        return OK
    send(channel, call.target + block.start, block.nbytes, (call.rank + 1) % n)
    block = arriving(call, (call.rank + n - call.round) % n)
    receive(channel, call.target + block.start, block.nbytes, (call.rank + n - 1) % n)
    return IN_PROGRESS


def pairwise_alltoall(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Send to the member 1, 2, 3... ranks on: n - 1 messages of m bytes, several at a time."""
    n: cython.int = call.size
    rank: cython.int = call.rank
    first: cython.int = 1 + call.round * (MOST_PENDING // 2)
    end: cython.int = min(n, first + MOST_PENDING // 2)
    block: Part
    distance: cython.int
    for distance in range(first, end):
        block = leaving(call, (rank + distance) % n)
        send(channel, call.source + block.start, block.nbytes, (rank + distance) % n)
        block = arriving(call, (rank + n - distance) % n)
        receive(channel, call.target + block.start, block.nbytes, (rank + n - distance) % n)
    call.round += 1
    if end < n:
        return IN_PROGRESS
    block = leaving(call, rank)
    copy(call.target + arriving(call, rank).start, call.source + block.start, block.nbytes)
    return OK
