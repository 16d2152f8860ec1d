# cython: language_level=3
"""Barriers, broadcasts and collects. They take any number n of members; m is a block's bytes.

Each function posts one round of transfers at a time, as channel.py describes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, declare, p_char, pointer
from cython.cimports.scoll.algorithms.blocks import double_blocks, doublings, post_blocks, subtree
from cython.cimports.scoll.algorithms.channel import post, receive, send
from cython.cimports.scoll.call import Part, arriving
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.moving import Call, Channel

# The phases of a walk along a tree, after the first.
_DESCENDING = declare(cython.int, 1)
_RECEIVED = declare(cython.int, 2)
_GATHERING = declare(cython.int, 3)

# In place of a length: each member of a tree gets the slices of itself and of those below it.
_SLICES = declare(Py_ssize_t, -1)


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
    data: p_char = call.source if call.rank == call.root else call.target
    status: cython.int = _down_the_tree(channel, call, data, call.nbytes, call.root)
    copy(call.target, data, call.nbytes)
    return status


def scatter_allgather_broadcast(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Scatter slices down the tree, then gather them everywhere: 2 log n steps, 2m bytes in all."""
    data: p_char = call.source if call.rank == call.root else call.target
    if call.phase == _GATHERING:
        return double_blocks(channel, call, data)
    if _down_the_tree(channel, call, data, _SLICES, call.root) == OK:
        copy(call.target, data, call.nbytes)
        call.phase = _GATHERING
    return IN_PROGRESS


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
    position: cython.int = (call.rank + n - root) % n
    distance: cython.int = position & -position if position else 1 << doublings(n)
    if position and call.phase != _RECEIVED:
        _post_edge(channel, data, nbytes, position, (call.rank + n - distance) % n, False)
        call.phase = _RECEIVED
        return IN_PROGRESS
    while distance > 1:
        distance //= 2
        if position + distance < n:
            _post_edge(channel, data, nbytes, position + distance, (call.rank + distance) % n, True)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _post_edge(
    channel: pointer[Channel],
    data: p_char,
    nbytes: Py_ssize_t,
    child: cython.int,
    peer: cython.int,
    sending: cython.bint,
) -> cython.void:
    """Post what goes to the member at position ``child`` in the tree."""
    if nbytes == _SLICES:
        post_blocks(channel, data, child, subtree(channel.call.size, child), peer, sending)
    else:
        post(channel, data, nbytes, peer, sending)


def doubling_collect(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Double the blocks that each member has in each of log n steps; (n - 1) m bytes in all."""
    if call.round == 0:
        own: Part = arriving(call, call.rank)
        copy(call.target + own.start, call.source, own.nbytes)
    return double_blocks(channel, call, call.target)


def ring_collect(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Hand each block on to the next member, in n - 1 steps of m bytes. Blocks may lie anywhere."""
    n: cython.int = call.size
    block: Part = arriving(call, (call.rank + n - call.round) % n)
    if call.round == 0:
        copy(call.target + block.start, call.source, block.nbytes)
    call.round += 1
    if call.round == n:
        return OK
    if block.nbytes or not call.nbytes:
        send(channel, call.target + block.start, block.nbytes, (call.rank + 1) % n)
    block = arriving(call, (call.rank + n - call.round) % n)
    if block.nbytes or not call.nbytes:
        receive(channel, call.target + block.start, block.nbytes, (call.rank + n - 1) % n)
    return IN_PROGRESS
