# cython: language_level=3
"""What the core knows of the job between ``init`` and the last ``finalize``.

The *allocation map* tells in constant time, and without a lock, which allocation an address of
this PE's heap belongs to. It has an entry for each granule of 64 KiB that lies wholly inside one
allocation, and else an entry for each line of 64 bytes. Only the pages in use take memory.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare, p_char, pointer, pp_char, size_t
from cython.cimports.libc.stdint import int64_t, uint32_t
from cython.cimports.pyshmem.transport import outbox
from cython.cimports.scoll.platform.intrinsics import RELAXED, RELEASE, fetch_add, store

from scoll.platform.segment import Segment

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.state import (
        BOUNDED_SLOTS,
        GRANULE_BITS,
        KIND_BITS,
        LINE_BITS,
        Bounds,
        Context,
        state,
    )

TRAFFIC = ("put", "get", "atomic")

_owners = declare(dict, {})  # the Python objects whose memory the state points to


def start(me: int, heaps: Any, heap_size: int, unattended: bool) -> None:
    """Open the core. ``heaps`` has the address of each PE's heap, which is 0 on other nodes."""
    granules = (heap_size >> GRANULE_BITS) + 1
    allocation_map = Segment(4 * (granules + (heap_size >> LINE_BITS) + 1))
    _owners.update(heaps=heaps, allocation_map=allocation_map)
    state.heaps = cast(pp_char, cast(size_t, heaps.ctypes.data))
    state.me, state.pes, state.spans_nodes = me, len(heaps), not heaps.all()
    state.heap, state.heap_size = cast(p_char, state.heaps[me]), heap_size
    state.granules = cast(pointer[uint32_t], cast(size_t, allocation_map.address))
    state.lines = state.granules + cast(size_t, granules)
    state.slow = state.unattended = unattended
    state.default = Context(size=state.pes, start=0, stride=1, table=NULL, outbox=NULL)
    if state.spans_nodes:
        state.default.outbox = outbox.take(False)
    state.running = True


def refuse_calls() -> None:
    """Close the core, but keep its memory, as a forked child must."""
    state.running, state.heap_size, state.default.size = False, 0, 0
    void_grants()


def stop() -> None:
    """Close the core."""
    refuse_calls()
    state.default.outbox, state.traffic = NULL, NULL
    state.epoch += 1
    _owners.clear()


def count_in(traffic: Any) -> None:
    """Add messages and bytes to the int64 ``traffic[kind, pe]`` from now on, or stop with None."""
    if traffic is None:
        state.traffic = NULL
    else:
        _owners["traffic"] = traffic
        state.traffic = cast(pointer[int64_t], cast(size_t, traffic.ctypes.data))
    state.slow = state.unattended or state.traffic != NULL
    void_grants()


def void_grants() -> cython.void:
    """Make compiled code ask again before it accesses a word directly; see table.pxd."""
    fetch_add(address(state.changes), 1, RELEASE)


def mark(offset: size_t, size: size_t, entry: uint32_t) -> cython.void:
    """Enter whole lines of the heap in the allocation map."""
    if entry >> KIND_BITS < BOUNDED_SLOTS:
        state.bounds[entry >> KIND_BITS] = Bounds(offset, size)
    end: size_t = offset + size
    granule: size_t = 1 << GRANULE_BITS
    while offset < end:
        if offset % granule == 0 and end - offset >= granule:
            store(address(state.granules[offset >> GRANULE_BITS]), entry, RELAXED)
            offset += granule
        else:
            store(address(state.lines[offset >> LINE_BITS]), entry, RELAXED)
            offset += 1 << LINE_BITS
    void_grants()
