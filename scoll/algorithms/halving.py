# cython: language_level=3
"""Reducing by halves: the rounds of blocks.py's allgather backwards, with sums in place of copies.

That takes log n rounds and (n - 1) / n of the array's m bytes for any number n of members, which
is the least possible. The operands do not meet in the order of the ranks. A long round goes in
pieces that fit the channel's scratch.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, declare, p_char, pointer
from cython.cimports.libc.stdlib import free
from cython.cimports.scoll.algorithms.blocks import Swap, double_blocks, doublings, run_of, swap_at
from cython.cimports.scoll.algorithms.channel import SCRATCH_BYTES, receive, send
from cython.cimports.scoll.call import Part
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.memory import allocate
from cython.cimports.scoll.platform.reduce import combine
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, RAISED

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.halving import Call, Channel

# The phases after the first.
_HALVING = declare(cython.int, 1)
_HALVED = declare(cython.int, 2)

_HALF_SCRATCH = declare(Py_ssize_t, SCRATCH_BYTES // 2)  # for each side of a run that wraps around


def halving_reduce(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Reduce a slice each by halving, then gather them by doubling: 2 log n steps, 2m bytes."""
    if call.phase != _HALVED and _halve(channel, call, call.target) != OK:
        return IN_PROGRESS
    return double_blocks(channel, call, call.target)


def halving_reduce_scatter(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Halve in memory of its own that is as long as the source: log n steps."""
    if call.phase == 0:
        call.partial = allocate(run_of(call, 0, call.size, False).nbytes)
        if not call.partial:
            channel.failure = RAISED
            return IN_PROGRESS
    if _halve(channel, call, call.partial) != OK:
        return IN_PROGRESS
    own: Part = run_of(call, call.rank, 1, False)
    copy(call.target, call.partial + own.start, own.nbytes)
    free(call.partial)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _halve(channel: pointer[Channel], call: pointer[Call], sums: p_char) -> cython.int:
    """Advance a reduce-scatter of the source, in ``sums``, which is as long and may be the source.

    At ``OK`` nothing is pending, the member's own block is complete there, and the round is 0.
    """
    rounds: cython.int = doublings(call.size)
    if call.phase == _HALVING:
        if _combine_piece(channel, call, sums, _swap(call, rounds)):
            call.round += 1
            call.done = 0
    else:
        _copy_idle_blocks(call, sums, rounds)
        call.phase = _HALVING
    if call.round == rounds:
        call.phase, call.round = _HALVED, 0
        return OK
    swap: Swap = _swap(call, rounds)
    partial: p_char = sums if call.round else call.source
    wrapped: cython.int
    for wrapped in range(2):
        # Each round has a message, or a member without a block could run ahead of the others.
        opening: cython.bint = not (wrapped or call.done)
        piece: Part = _piece(call, swap.other, swap.count, wrapped)
        if piece.nbytes > 0 or opening:
            send(channel, partial + piece.start, piece.nbytes, swap.after)
        piece = _piece(call, swap.own, swap.count, wrapped)
        if piece.nbytes > 0 or opening:
            receive(channel, channel.scratch + wrapped * _HALF_SCRATCH, piece.nbytes, swap.before)
    return IN_PROGRESS


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _swap(call: pointer[Call], rounds: cython.int) -> Swap:
    return swap_at(call.size, call.rank, 1 << (rounds - 1 - call.round))


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _longest_piece(call: pointer[Call]) -> Py_ssize_t:
    return _HALF_SCRATCH - _HALF_SCRATCH % call.loop.itemsize


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _piece(call: pointer[Call], first: cython.int, count: cython.int, wrapped: cython.bint) -> Part:
    """Locate the current piece of a run. Past the run's end, its length is not positive."""
    run: Part = run_of(call, first, count, wrapped)
    nbytes: Py_ssize_t = min(_longest_piece(call), run.nbytes - call.done)
    return Part(start=run.start + call.done, nbytes=nbytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _combine_piece(
    channel: pointer[Channel], call: pointer[Call], sums: p_char, swap: Swap
) -> cython.bint:
    """Add in what has arrived, go on to the next piece, and tell whether the round is over."""
    partial: p_char = sums if call.round else call.source
    wrapped: cython.int
    for wrapped in range(2):
        piece: Part = _piece(call, swap.own, swap.count, wrapped)
        if piece.nbytes > 0:
            theirs: p_char = channel.scratch + wrapped * _HALF_SCRATCH
            combine(call.loop, sums + piece.start, theirs, partial + piece.start, piece.nbytes)
    call.done += _longest_piece(call)
    for wrapped in range(2):
        if _piece(call, swap.own, swap.count, wrapped).nbytes > 0:
            return False
        if _piece(call, swap.other, swap.count, wrapped).nbytes > 0:
            return False
    return True


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy_idle_blocks(call: pointer[Call], sums: p_char, rounds: cython.int) -> cython.void:
    """Copy the blocks that the first round neither sends nor adds to."""
    touched: cython.int = _swap(call, rounds).count if rounds else 0
    wrapped: cython.int
    for wrapped in range(2):
        run: Part = run_of(
            call, (call.rank + touched) % call.size, call.size - 2 * touched, wrapped
        )
        copy(sums + run.start, call.source + run.start, run.nbytes)
