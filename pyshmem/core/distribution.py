# cython: language_level=3
"""Allocations of a team, uneven ones and shared ones: who has them, how much, and where.

The allocation map marks them as ``DISTRIBUTED_BLOCK``, which keeps them off the fast path.
Their slot leads to a ``Distribution``. While there are none, no access looks for one.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare, p_char, p_const_char, pointer, size_t
from cython.cimports.libc.stdint import int32_t, int64_t
from cython.cimports.pyshmem.core.failures import NOT_HOLDER, PAST_THE_END, refuse
from cython.cimports.scoll.platform.intrinsics import RELAXED, fetch_add
from cython.cimports.scoll.platform.status import OK

from scoll.platform.segment import Segment

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.distribution import Distribution, distributions

_owners = declare(dict, {})  # the Python objects whose memory the table points to


def start(node: size_t, node_size: size_t, slots: size_t) -> None:
    """Make an empty table for up to ``slots`` allocations. Only the pages in use take memory."""
    _owners.clear()
    table = _owners["table"] = Segment(cython.sizeof(p_char) * (slots + 1))
    distributions.by_slot = cast(pointer[pointer[Distribution]], cast(size_t, table.address))
    distributions.node, distributions.node_size, distributions.count = (
        cast(p_char, node),
        node_size,
        0,
    )


def stop() -> None:
    """Forget the table."""
    distributions.count = 0
    _owners.clear()


def add(
    slot: size_t, start: size_t, size: size_t, offset: size_t, ranks: Any, sizes: Any, homes: Any
) -> None:
    """Describe the allocation in a slot. The last three are arrays or None."""
    room = bytearray(cython.sizeof(Distribution))
    _owners[slot] = room, ranks, sizes, homes
    distributions.by_slot[slot] = cast(pointer[Distribution], cast(p_char, room))
    distributions.by_slot[slot][0] = Distribution(
        start=cast(p_char, start),
        size=size,
        offset=offset,
        ranks=cast(pointer[int32_t], _address(ranks)),
        sizes=cast(pointer[int64_t], _address(sizes)),
        homes=cast(pointer[int64_t], _address(homes)),
    )
    fetch_add(address(distributions.count), 1, RELAXED)


def remove(slot: size_t) -> None:
    """Forget the allocation in a slot, if it was described."""
    if _owners.pop(slot, None):
        distributions.by_slot[slot] = NULL
        fetch_add(address(distributions.count), -1, RELAXED)


@cython.cfunc
def _address(table: Any) -> size_t:
    return 0 if table is None else table.ctypes.data


def rank_in(distribution: pointer[Distribution], pe: cython.int) -> cython.int:
    """Return the rank that a PE of the job has among the holders, or -1."""
    return distribution.ranks[pe] if distribution.ranks else pe


def check(
    distribution: pointer[Distribution], pe: cython.int, end: p_char, name: p_const_char
) -> cython.int:
    """Refuse a PE that does not hold the allocation, or whose array stops short of ``end``."""
    rank: cython.int = rank_in(distribution, pe)
    if rank < 0:
        return refuse(NOT_HOLDER, name, pe, 0)
    if distribution.sizes and end - distribution.start > distribution.sizes[rank]:
        return refuse(PAST_THE_END, name, end - distribution.start, distribution.sizes[rank])
    return OK
