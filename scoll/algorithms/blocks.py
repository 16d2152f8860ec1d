# cython: language_level=3
"""An array as a block for each member, and the rounds in which the members double what they have.

The blocks are the parts of a collect's target, or of a reduce-scatter's source. The array of any
other call is cut into slices of nearly equal length. Runs of blocks wrap around, so that any number
n of members takes log n rounds.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, p_char, pointer
from cython.cimports.scoll.algorithms.channel import post
from cython.cimports.scoll.call import arriving, end_of, leaving, traits
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.blocks import Call, Channel, Part, Swap


def doublings(members: cython.int) -> cython.int:
    """Return the logarithm of a number of members to base 2, rounded up."""
    count: cython.int = 0
    while (members - 1) >> count:
        count += 1
    return count


def subtree(members: cython.int, position: cython.int) -> cython.int:
    """Count a member and those below it in a binomial tree, whose root has the position 0."""
    return min(position & -position, members - position) if position else members


def swap_at(members: cython.int, rank: cython.int, distance: cython.int) -> Swap:
    """Describe the round that a member begins with ``distance`` blocks, a power of two."""
    if members & (members - 1):
        after: cython.int = (rank + distance) % members
        before: cython.int = (rank + members - distance) % members
        count: cython.int = min(distance, members - distance)
        return Swap(own=rank, other=after, count=count, before=before, after=after)
    partner: cython.int = rank ^ distance  # in pairs, no run wraps around
    own: cython.int = rank & -distance
    return Swap(own=own, other=own ^ distance, count=distance, before=partner, after=partner)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _boundary(call: pointer[Call], index: cython.int) -> Py_ssize_t:
    """Return where a block begins, or for the index after the last, where that ends."""
    if traits[call.operation].gathers:
        return end_of(call, index) if index else arriving(call, 0).start
    if traits[call.operation].scatters:
        last: Part = leaving(call, max(0, index - 1))
        return last.start + last.nbytes if index else last.start
    unit: Py_ssize_t = call.loop.itemsize if traits[call.operation].reduces else 64
    units: Py_ssize_t = (call.nbytes + unit - 1) // unit
    return min(call.nbytes, units * index // call.size * unit)


def run_of(call: pointer[Call], first: cython.int, count: cython.int, wrapped: cython.bint) -> Part:
    """Locate ``count`` blocks from ``first`` on: those up to the last block, or the ``wrapped``."""
    start: Py_ssize_t = _boundary(call, 0 if wrapped else first)
    end: cython.int = first + count
    end = max(0, end - call.size) if wrapped else min(end, call.size)
    return Part(start=start, nbytes=_boundary(call, end) - start)


def post_blocks(
    channel: pointer[Channel],
    data: p_char,
    first: cython.int,
    count: cython.int,
    peer: cython.int,
    sending: cython.bint,
) -> cython.void:
    """Post a run of blocks: one transfer, two if it wraps around, and none if it is empty.

    A call that has no data at all does send, or its members would not notice if they differed.
    """
    call: pointer[Call] = channel.call
    wrapped: cython.int
    for wrapped in range(1 + (first + count > call.size)):
        run: Part = run_of(call, first, count, wrapped)
        if run.nbytes or not (call.nbytes or wrapped):
            post(channel, data + run.start, run.nbytes, peer, sending)


def double_blocks(channel: pointer[Channel], call: pointer[Call], data: p_char) -> cython.int:
    """Post the next round of an allgather in ``data``, where each member has its own block.

    In a broadcast the blocks are numbered from the root, and a binomial tree has scattered them.
    """
    n: cython.int = call.size
    distance: cython.int = 1 << call.round
    if distance >= n:
        return OK
    scattered: cython.bint = traits[call.operation].rooted
    origin: cython.int = call.root if scattered else 0
    position: cython.int = (call.rank + n - origin) % n
    swap: Swap = swap_at(n, position, distance)
    # A member needs no block that has passed through it on the way down the tree.
    if not (scattered and distance + swap.count <= subtree(n, swap.before)):
        post_blocks(channel, data, swap.own, swap.count, (origin + swap.before) % n, True)
    if not (scattered and distance + swap.count <= subtree(n, position)):
        post_blocks(channel, data, swap.other, swap.count, (origin + swap.after) % n, False)
    call.round += 1
    return IN_PROGRESS
