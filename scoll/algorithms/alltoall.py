# cython: language_level=3
"""The algorithms in which each of n members has a block of up to m bytes for each other.

Each function posts one round of transfers at a time, as channel.py describes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, p_char, pointer
from cython.cimports.libc.stdlib import free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.scoll.algorithms.channel import MOST_PENDING, receive, send
from cython.cimports.scoll.call import Part, arriving, leaving
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.memory import allocate
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, RAISED

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.alltoall import Call, Channel


def pairwise_alltoall(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Send to the member 1, 2, 3... ranks on: up to n - 1 messages of m bytes, several at a time.

    Where blocks vary, the members have met to exchange their sizes, and empty ones are left out.
    """
    n: cython.int = call.size
    rank: cython.int = call.rank
    block: Part
    while call.round + 1 < n:
        if channel.pending + 2 > MOST_PENDING:
            return IN_PROGRESS
        call.round += 1
        block = leaving(call, (rank + call.round) % n)
        if block.nbytes or not call.outgoing:
            send(channel, call.source + block.start, block.nbytes, (rank + call.round) % n)
        block = arriving(call, (rank + n - call.round) % n)
        if block.nbytes or not call.incoming:
            receive(channel, call.target + block.start, block.nbytes, (rank + n - call.round) % n)
    block = leaving(call, rank)
    copy(call.target + arriving(call, rank).start, call.source + block.start, block.nbytes)
    return OK


def bruck_alltoall(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Pass blocks on by 1, 2, 4... ranks, as the bits of their way say: log n steps of n m / 2.

    It works in 2 n cells of m bytes. Cell i holds a block whose whole way is i ranks long. After
    those n come the cells of the message that leaves, and of the one that arrives.
    """
    n: cython.int = call.size
    distance: cython.int = 1 << call.round
    if call.round == 0:
        call.partial = allocate(2 * call.nbytes * n)
        if not call.partial:
            channel.failure = RAISED
            return IN_PROGRESS
        _fill_cells(call)
    given: p_char = call.partial + call.nbytes * n
    taken: p_char = given + call.nbytes * (n // 2)
    if call.round:
        _pack(call, taken, distance // 2, True)
    if distance >= n:
        _empty_cells(call)
        free(call.partial)  # a call that fails leaves them, as a transfer may still write there
        return OK
    nbytes: Py_ssize_t = _pack(call, given, distance, False)
    send(channel, given, nbytes, (call.rank + distance) % n)
    receive(channel, taken, nbytes, (call.rank + n - distance) % n)
    call.round += 1
    return IN_PROGRESS


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _fill_cells(call: pointer[Call]) -> cython.void:
    way: cython.int
    if call.outgoing:
        memset(call.partial, 0, call.nbytes * call.size)
    for way in range(call.size):
        block: Part = leaving(call, (call.rank + way) % call.size)
        memcpy(call.partial + way * call.nbytes, call.source + block.start, block.nbytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _empty_cells(call: pointer[Call]) -> cython.void:
    way: cython.int
    for way in range(call.size):
        block: Part = arriving(call, (call.rank + call.size - way) % call.size)
        memcpy(call.target + block.start, call.partial + way * call.nbytes, block.nbytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pack(call: pointer[Call], message: p_char, bit: cython.int, back: cython.bint) -> Py_ssize_t:
    """Copy the cells whose number has a bit to a message, or ``back``. Return its length."""
    length: Py_ssize_t = 0
    first: Py_ssize_t = bit
    while first < call.size:
        cells: p_char = call.partial + first * call.nbytes
        nbytes: Py_ssize_t = min(bit, call.size - first) * call.nbytes
        memcpy(cells if back else message + length, message + length if back else cells, nbytes)
        length += nbytes
        first += 2 * bit
    return length
