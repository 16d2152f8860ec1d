# cython: language_level=3
"""The algorithms that only move data. They take any number n of members; m is a block's bytes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, p_char
from cython.cimports.scoll.algorithms.channel import MOST_PENDING
from cython.cimports.scoll.core.call import Block
from cython.cimports.scoll.platform.copy import copy

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.moving import Call, Channel


def dissemination_barrier(channel: Channel, call: Call) -> cython.int:
    """Signal the member 1, 2, 4... places on: log n steps."""
    n: cython.int = channel.size
    distance: cython.int = 1
    while distance < n:
        channel.send(NULL, 0, (channel.rank + distance) % n)
        channel.receive(NULL, 0, (channel.rank + n - distance) % n)
        channel.wait()
        distance *= 2
    return 0


def tournament_barrier(channel: Channel, call: Call) -> cython.int:
    """Losers report to winners, then the champion wakes all: 2 log n steps, but 2n messages."""
    distance: cython.int = 1
    while distance < channel.size:
        if channel.rank & distance:
            channel.send(NULL, 0, channel.rank - distance)
            channel.wait()
            break
        if channel.rank + distance < channel.size:
            channel.receive(NULL, 0, channel.rank + distance)
            channel.wait()
        distance *= 2
    return _down_the_tree(channel, NULL, 0, 0)


def binomial_broadcast(channel: Channel, call: Call) -> cython.int:
    """Double the members that have the data in each of log n steps."""
    if channel.rank != call.root:
        return _down_the_tree(channel, call.target, call.nbytes, call.root)
    _down_the_tree(channel, call.source, call.nbytes, call.root)
    copy(call.target, call.source, call.nbytes)
    return 0


@cython.cfunc
def _down_the_tree(
    channel: Channel, data: p_char, nbytes: Py_ssize_t, root: cython.int
) -> cython.int:
    n: cython.int = channel.size
    place: cython.int = (channel.rank + n - root) % n
    distance: cython.int = 1
    while distance < n and not place & distance:
        distance *= 2
    if place:
        channel.receive(data, nbytes, (channel.rank + n - distance) % n)
        channel.wait()
    while distance > 1:
        distance //= 2
        if place + distance < n:
            channel.send(data, nbytes, (channel.rank + distance) % n)
    return channel.wait()


def doubling_collect(channel: Channel, call: Call) -> cython.int:
    """Double the blocks that each member has in each of log n steps; (n - 1) m bytes in all."""
    n: cython.int = channel.size
    rank: cython.int = channel.rank
    own: Block = call.arriving(rank)
    copy(call.target + own.start, call.source, own.nbytes)
    distance: cython.int = 1
    while distance < n:
        count: cython.int = min(distance, n - distance)
        if n & (n - 1):
            after: cython.int = (rank + distance) % n
            _post_blocks(channel, call, rank, count, (rank + n - distance) % n, True)
            _post_blocks(channel, call, after, count, after, False)
        else:  # pairs, whose blocks never wrap around
            partner: cython.int = rank ^ distance
            _post_blocks(channel, call, rank & -distance, count, partner, True)
            _post_blocks(channel, call, partner & -distance, count, partner, False)
        channel.wait()
        distance *= 2
    return 0


@cython.cfunc
def _post_blocks(
    channel: Channel,
    call: Call,
    first: cython.int,
    count: cython.int,
    peer: cython.int,
    sending: cython.bint,
) -> cython.int:
    """Post the adjacent blocks of ``count`` members: one transfer, or two if they wrap around."""
    end: cython.int = min(first + count, channel.size)
    start: Py_ssize_t = call.arriving(first).start
    channel.post(call.target + start, call.extent(end) - start, peer, sending)
    if end < first + count:
        _post_blocks(channel, call, 0, first + count - end, peer, sending)
    return 0


def ring_collect(channel: Channel, call: Call) -> cython.int:
    """Hand each block on to the next member, in n - 1 steps of m bytes. Blocks may lie anywhere."""
    n: cython.int = channel.size
    rank: cython.int = channel.rank
    block: Block = call.arriving(rank)
    copy(call.target + block.start, call.source, block.nbytes)
    step: cython.int
    for step in range(1, n):
        channel.send(call.target + block.start, block.nbytes, (rank + 1) % n)
        block = call.arriving((rank + n - step) % n)
        channel.receive(call.target + block.start, block.nbytes, (rank + n - 1) % n)
        channel.wait()
    return 0


def pairwise_alltoall(channel: Channel, call: Call) -> cython.int:
    """Send to the member 1, 2, 3... places on: n - 1 messages of m bytes, several at a time."""
    n: cython.int = channel.size
    rank: cython.int = channel.rank
    step: cython.int
    for step in range(1, n):
        if channel.pending == MOST_PENDING:
            channel.wait()
        block: Block = call.leaving((rank + step) % n)
        channel.send(call.source + block.start, block.nbytes, (rank + step) % n)
        block = call.arriving((rank + n - step) % n)
        channel.receive(call.target + block.start, block.nbytes, (rank + n - step) % n)
    block = call.leaving(rank)
    copy(call.target + call.arriving(rank).start, call.source + block.start, block.nbytes)
    return channel.wait()
