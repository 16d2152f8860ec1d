# cython: language_level=3
"""The reduction of which each member gets one block. There are n members; m is a block's bytes.

It posts one round of transfers at a time, as channel.py describes.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, p_char, pointer
from cython.cimports.scoll.algorithms.channel import MOST_PENDING, SCRATCH_BYTES, receive, send
from cython.cimports.scoll.call import Part, chunk_of, leaving
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.reduce import combine
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.reduce_scatter import Call, Channel


def pairwise_reduce_scatter(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Send to the member 1, 2, 3... ranks on: n - 1 messages of m bytes, several at a time.

    Blocks go in chunks, each of which arrives in a cell of the scratch. For the current chunk,
    ``call.round`` counts the members that have been sent to, and ``call.phase`` the last few.
    """
    n: cython.int = call.size
    own: Part = leaving(call, call.rank)
    if n == 1:
        copy(call.target, call.source, own.nbytes)
        return OK
    cells: cython.int = min(n - 1, MOST_PENDING // 2)
    most: Py_ssize_t = SCRATCH_BYTES // cells & -64
    mine: Part = chunk_of(own, call.done, most)
    target: p_char = call.target + call.done
    total: p_char = call.source + mine.start if call.round == call.phase else target
    cell: cython.int
    for cell in range(call.phase):
        combine(call.loop, target, total, channel.scratch + cell * most, mine.nbytes)
        total = target
    if call.round == n - 1:
        call.done += most
        call.round = call.phase = 0
        return OK if call.done >= call.nbytes else IN_PROGRESS
    call.phase = min(cells, n - 1 - call.round)
    for cell in range(call.phase):
        call.round += 1
        theirs: Part = chunk_of(leaving(call, (call.rank + call.round) % n), call.done, most)
        send(channel, call.source + theirs.start, theirs.nbytes, (call.rank + call.round) % n)
        receive(
            channel, channel.scratch + cell * most, mine.nbytes, (call.rank + n - call.round) % n
        )
    return IN_PROGRESS
