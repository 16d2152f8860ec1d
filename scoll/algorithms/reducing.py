# cython: language_level=3
"""The algorithms that combine data. They take any number n of members; m is the array's bytes.

Arrays go through in pieces that fit the channel's scratch. Two members that compute the same
value give the operands in the same order, so they get the same bits.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, declare, p_char
from cython.cimports.libc.string import memset
from cython.cimports.scoll.algorithms.channel import SCRATCH_BYTES
from cython.cimports.scoll.core.call import Block
from cython.cimports.scoll.platform.copy import copy

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.reducing import Call, Channel, Piece

_PIECE = declare(Py_ssize_t, SCRATCH_BYTES // 2)


@cython.cfunc
def _in_pieces(channel: Channel, call: Call, work: Piece) -> cython.int:
    """Do ``work`` on each piece of the arrays, and once on empty ones."""
    done: Py_ssize_t = 0
    while True:
        nbytes: Py_ssize_t = min(_PIECE, call.nbytes - done)
        work(channel, call, call.target + done, call.source + done, nbytes)
        done += nbytes
        if done == call.nbytes:
            return 0


def doubling_reduce(channel: Channel, call: Call) -> cython.int:
    """Swap partial results with the member 1, 2, 4... places off: log n steps of m bytes."""
    return _in_pieces(channel, call, _double)


@cython.cfunc
def _double(
    channel: Channel, call: Call, target: p_char, partial: p_char, nbytes: Py_ssize_t
) -> cython.int:
    rank: cython.int = channel.rank
    power: cython.int = 1
    while 2 * power <= channel.size:
        power *= 2
    if rank >= power:  # members past a power of two have another one stand in for them
        channel.send(partial, nbytes, rank - power)
        channel.wait()
        channel.receive(target, nbytes, rank - power)
        return channel.wait()
    theirs: p_char = channel.scratch()
    standing_in: cython.bint = rank + power < channel.size
    if standing_in:
        channel.receive(theirs, nbytes, rank + power)
        channel.wait()
        call.reducer.apply(target, partial, theirs, nbytes)
        partial = target
    distance: cython.int = 1
    while distance < power:
        channel.send(partial, nbytes, rank ^ distance)
        channel.receive(theirs, nbytes, rank ^ distance)
        channel.wait()
        if rank & distance:
            call.reducer.apply(target, theirs, partial, nbytes)
        else:
            call.reducer.apply(target, partial, theirs, nbytes)
        partial = target
        distance *= 2
    copy(target, partial, nbytes)
    if standing_in:
        channel.send(target, nbytes, rank + power)
    return channel.wait()


def ring_reduce(channel: Channel, call: Call) -> cython.int:
    """Reduce a slice each around a ring, then pass the slices round: 2(n - 1) steps of m / n."""
    n: cython.int = channel.size
    rank: cython.int = channel.rank
    if n == 1:
        return doubling_reduce(channel, call)
    theirs: p_char = channel.scratch()
    done: Py_ssize_t = 0
    step: cython.int
    while True:
        nbytes: Py_ssize_t = min(n * 2 * _PIECE, call.nbytes - done)
        target: p_char = call.target + done
        source: p_char = call.source + done
        part: Block = slice_of(nbytes, rank, n)
        for step in range(1, 2 * n - 1):
            channel.send(
                (source if step == 1 else target) + part.start, part.nbytes, (rank + 1) % n
            )
            part = slice_of(nbytes, (rank + 2 * n - step) % n, n)
            result: p_char = target + part.start
            channel.receive(theirs if step < n else result, part.nbytes, (rank + n - 1) % n)
            channel.wait()
            if step < n:
                call.reducer.apply(result, theirs, source + part.start, part.nbytes)
        done += nbytes
        if done == call.nbytes:
            return 0


def slice_of(nbytes: Py_ssize_t, index: cython.int, count: cython.int) -> Block:
    """Cut ``nbytes`` into ``count`` slices at multiples of 64, which no reducible element spans."""
    length: Py_ssize_t = (nbytes + 64 * count - 1) // (64 * count) * 64
    start: Py_ssize_t = min(nbytes, index * length)
    return Block(start=start, nbytes=min(length, nbytes - start))


def doubling_scan(channel: Channel, call: Call) -> cython.int:
    """Send the running sum to the member 1, 2, 4... places on: log n steps of m bytes."""
    return _in_pieces(channel, call, _scan)


@cython.cfunc
def _scan(
    channel: Channel, call: Call, target: p_char, running: p_char, nbytes: Py_ssize_t
) -> cython.int:
    rank: cython.int = channel.rank
    theirs: p_char = channel.scratch()
    inclusive: p_char = theirs + _PIECE if call.exclusive else target
    distance: cython.int = 1
    while distance < channel.size:
        if rank + distance < channel.size:
            channel.send(running, nbytes, rank + distance)
        if rank >= distance:
            channel.receive(theirs, nbytes, rank - distance)
        channel.wait()
        if rank >= distance:
            if not call.exclusive or rank + 2 * distance < channel.size:
                call.reducer.apply(inclusive, theirs, running, nbytes)
                running = inclusive
            if call.exclusive and distance == 1:
                copy(target, theirs, nbytes)
            elif call.exclusive:
                call.reducer.apply(target, theirs, target, nbytes)
        distance *= 2
    if rank == 0 and call.exclusive:
        memset(target, 0, nbytes)
    elif rank == 0:
        copy(target, running, nbytes)
    return 0
