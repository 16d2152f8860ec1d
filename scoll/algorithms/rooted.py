# cython: language_level=3
"""Gather, scatter, and the reduction to one member. There are n members; m is a block's bytes.

Each function posts one round of transfers at a time, as channel.py describes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, p_char, pointer
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memset
from cython.cimports.scoll.algorithms.blocks import doublings, subtree
from cython.cimports.scoll.algorithms.channel import MOST_PENDING, SCRATCH_BYTES, receive, send
from cython.cimports.scoll.call import Part, arriving, leaving
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.memory import allocate
from cython.cimports.scoll.platform.reduce import combine
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, RAISED

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.rooted import Call, Channel


def linear_gather(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Each member sends its block to the root: n - 1 messages of m bytes, several at a time."""
    own: Part = arriving(call, call.rank)
    if call.rank != call.root:
        send(channel, call.source, own.nbytes, call.root)
        return OK
    first: cython.int = call.round
    call.round = min(call.size, first + MOST_PENDING)
    member: cython.int
    for member in range(first, call.round):
        if member != call.root:
            block: Part = arriving(call, member)
            receive(channel, call.target + block.start, block.nbytes, member)
    if call.round < call.size:
        return IN_PROGRESS
    copy(call.target + own.start, call.source, own.nbytes)
    return OK


def linear_scatter(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """The root sends each member its block: n - 1 messages of m bytes, several at a time."""
    own: Part = leaving(call, call.rank)
    if call.rank != call.root:
        receive(channel, call.target, own.nbytes, call.root)
        return OK
    first: cython.int = call.round
    call.round = min(call.size, first + MOST_PENDING)
    member: cython.int
    for member in range(first, call.round):
        if member != call.root:
            block: Part = leaving(call, member)
            send(channel, call.source + block.start, block.nbytes, member)
    if call.round < call.size:
        return IN_PROGRESS
    copy(call.target, call.source + own.start, own.nbytes)
    return OK


def binomial_gather(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Each member passes the blocks of those below it in a tree on with its own: log n steps."""
    n: cython.int = call.size
    position: cython.int = (call.rank + n - call.root) % n
    below: cython.int = subtree(n, position)
    index: cython.int = 1
    call.round += 1
    if call.round == 1 and _take_cells(channel, call, below):
        copy(call.partial, call.source, arriving(call, call.rank).nbytes)
        while index < below:
            nbytes: Py_ssize_t = subtree(n, position + index) * call.nbytes
            receive(channel, call.partial + index * call.nbytes, nbytes, (call.rank + index) % n)
            index *= 2
    elif call.round == 2 and position:
        send(channel, call.partial, below * call.nbytes, _parent(call, position))
    elif call.round > 1:
        for index in range(0 if position else n):
            block: Part = arriving(call, (call.rank + index) % n)
            copy(call.target + block.start, call.partial + index * call.nbytes, block.nbytes)
        free(call.partial)
        return OK
    return IN_PROGRESS


def binomial_scatter(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Each member gets the blocks of those below it in a tree with its own: log n steps."""
    n: cython.int = call.size
    position: cython.int = (call.rank + n - call.root) % n
    below: cython.int = subtree(n, position)
    index: cython.int
    call.round += 1
    if call.round == 1 and _take_cells(channel, call, below):
        if position:
            receive(channel, call.partial, below * call.nbytes, _parent(call, position))
        for index in range(0 if position else n):
            block: Part = leaving(call, (call.rank + index) % n)
            copy(call.partial + index * call.nbytes, call.source + block.start, block.nbytes)
    elif call.round == 2:
        index = (1 << doublings(below)) // 2
        while index:
            nbytes: Py_ssize_t = subtree(n, position + index) * call.nbytes
            send(channel, call.partial + index * call.nbytes, nbytes, (call.rank + index) % n)
            index //= 2
    elif call.round == 3:
        copy(call.target, call.partial, leaving(call, call.rank).nbytes)
        free(call.partial)
        return OK
    return IN_PROGRESS


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _parent(call: pointer[Call], position: cython.int) -> cython.int:
    return (call.rank + call.size - (position & -position)) % call.size


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _take_cells(channel: pointer[Channel], call: pointer[Call], count: cython.int) -> cython.bint:
    """Point ``call.partial`` at zeroed cells of m bytes, so that only the root needs all sizes."""
    call.partial = allocate(count * call.nbytes)
    if not call.partial:
        channel.failure = RAISED
        return False
    memset(call.partial, 0, count * call.nbytes)
    return True


def binomial_reduce_to(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Halve the members that hold a partial result in each of log n steps of m bytes.

    The array goes in chunks, which follow each other up the tree.
    """
    n: cython.int = call.size
    relative: cython.int = (call.rank + n - call.root) % n
    most: Py_ssize_t = SCRATCH_BYTES // 2
    nbytes: Py_ssize_t = min(most, call.nbytes - call.done)
    if call.round == 0:
        call.partial = call.source + call.done
    else:  # a child's partial result has come
        total: p_char = channel.scratch + most if relative else call.target + call.done
        combine(call.loop, total, call.partial, channel.scratch, nbytes)
        call.partial = total
    distance: cython.int = 1 << call.round
    if not relative & distance and relative + distance < n:
        receive(channel, channel.scratch, nbytes, (call.rank + distance) % n)
        call.round += 1
        return IN_PROGRESS
    if relative:
        send(channel, call.partial, nbytes, _parent(call, relative))
    else:
        copy(call.target + call.done, call.partial, nbytes)
    call.done += nbytes
    call.round = 0
    return OK if call.done == call.nbytes else IN_PROGRESS
