# cython: language_level=3
"""The symmetric heap: an allocation has the same offset on all PEs that hold it.

An allocation is usually three collectives. The first checks the node's memory and reclaims what
was dropped, the second agrees on the offset, and the third waits until the array is filled.
"""

from __future__ import annotations

import bisect
import gc
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshmem.core import distribution, failures, state
from pyshmem.errors import HeapError
from pyshmem.heap import memory, reclaiming
from pyshmem.heap.block import Block, Extent
from pyshmem.heap.pages import LARGE, SCRATCH, Pages
from pyshmem.heap.space import Space
from pyshmem.heap.spec import LINE, ExtentSpec, Holders, Maximum
from scoll import Group
from scoll.checking.codes import mix

_OF_OTHERS = ". What a larger team has dropped comes back at that team's next allocation"
_NOWHERE = 2**62  # in place of an offset: this PE has no room


class Heap:
    """This PE's heap. Making one is collective over the job; ``node`` is those who share memory.

    ``size`` is the bytes that the user asked for, if any. A ``registered`` heap is behind an
    MPI window.
    """

    def __init__(self, everyone: Group, node: Group, size: int | None, registered: bool) -> None:
        self._pages = pages = Pages(everyone, node, size, registered)
        self.segment, self.base, self.stride = pages.segment, pages.base, pages.stride
        self.size, self.alignment = pages.size, pages.alignment
        self.addresses = range(self.base, self.base + self.stride)
        self.node_addresses = range(
            self.segment.address, self.segment.address + node.size * self.stride
        )
        distribution.start(self.segment.address, len(self.node_addresses), self.size // LINE)
        self._first_neighbour, self._place = node.pes[0], node.rank
        self._lock = threading.RLock()  # teams may allocate at once; nobody waits for PEs inside it
        self._space = Space(SCRATCH, self.size)
        self._extents: list[Extent] = []  # by offset
        self._named: dict[int, Extent] = {}
        self._spare_slots: list[int] = []
        self._dropped = reclaiming.Dropped()
        self._clock = 0  # later than that of every allocation in which this PE took part
        self._in_use = 0
        self._flagged = False

    def share(self, spec: ExtentSpec, maximum: Maximum) -> None:
        """Make an array one that each node has once. This is collective."""
        holders = spec.holders
        told = holders.gather(self._first_neighbour << 32 | self._place, maximum)
        nodes, places = np.divmod(told, 2**32)
        _, first, node = np.unique(nodes, return_index=True, return_inverse=True)
        homes = places[first][node]
        spec.make_shared(homes * self.stride, homes[holders.rank] == self._place)

    def allocate(
        self,
        spec: ExtentSpec,
        clear: bool,
        fill: Callable[[Block], NDArray[Any]],
        maximum: Maximum,
        complete: Callable[[], object],
    ) -> NDArray[Any]:
        """Take a block on all holders, and return the array that ``fill`` makes on it.

        ``complete`` completes this PE's puts, so that none is on its way to a block that is reused.
        """
        holders = spec.holders
        charge = spec.charge if spec.size <= self.size else 0
        self._pages.charge(charge)
        for last_try in (False, True):
            if last_try:
                gc.collect()  # arrays may be held by nothing but cycles
                self._prepare(holders, maximum, complete)
                maximum([0])  # only now has the whole node given back what was reclaimed
            backed, clock = self._prepare(holders, maximum, complete)
            offset = self._take(spec, maximum) if backed else _NOWHERE
            if offset != _NOWHERE:
                extent = self._enter(spec, mix(mix(1, holders.key), clock) >> 2, offset)
                block = Block(extent, self.segment, self._dropped.newly)
                with self._lock:
                    self._pages.hand_out(offset, charge, clear)
                array = fill(block)
                maximum([0])
                return array
        self._pages.charge(-charge)
        maximum([0])  # or the next allocation might still count this one
        raise self._refusal(spec, backed)

    def free(self, extent: Extent) -> None:
        """Refuse all further access to an allocation. It is reclaimed once it is dropped too."""
        extent.freed = True
        state.mark(extent.offset, extent.size, extent.slot << state.KIND_BITS | state.FREED_BLOCK)

    def find(self, address: int) -> Extent | None:
        """Return the allocation in which this PE's array holds an address."""
        offset = (address - self.base) % self.stride
        with self._lock:
            index = bisect.bisect_right(self._extents, offset, key=_offset)
            extent = self._extents[index - 1] if index else None
        return extent if extent and 0 <= address - extent.address < extent.size else None

    def announce_survivors(self) -> None:
        """Tell the node which memory this PE's arrays view, a barrier ahead of ``close``."""
        self._pages.flag(self._blocks())
        self._flagged = True

    def close(self) -> None:
        """Let go of all pages but those of arrays that are still around."""
        blocks = self._blocks()
        for block in blocks:
            start = block.extent.address
            failures.SURVIVORS[block] = range(start, start + block.extent.size)
        self._pages.close(blocks, self._flagged)
        distribution.stop()
        del self.segment

    def _blocks(self) -> list[Block]:
        return [block for extent in self._extents if (block := extent.owner())]

    def _prepare(
        self, holders: Holders, maximum: Maximum, complete: Callable[[], object]
    ) -> tuple[bool, int]:
        """Reclaim. Return whether all nodes have the memory, and the latest of the clocks."""
        with self._lock:
            self._dropped.note()
            dropped, digest = self._dropped.among(holders)
            news, holders.drops_seen = (
                holders.drops_seen != self._dropped.count,
                self._dropped.count,
            )
            self._clock += 1
        complete()
        own = [not self._pages.suffice(), self._clock, news, digest, -digest]
        lacking, clock, news, highest, lowest = maximum(own).tolist()
        unused = list(dropped.values())
        if highest != -lowest:
            unused = reclaiming.vote(holders, dropped, self._named, maximum) if news else []
        with self._lock:
            self._clock = max(self._clock, clock)
            for extent in unused:
                if self._dropped.remove(extent):
                    if extent.size >= LARGE:
                        self._pages.release(extent.offset, extent.size)
                    self._withdraw(extent)
                    self._pages.charge(-extent.charge)
        return not lacking, clock

    def _take(self, spec: ExtentSpec, maximum: Maximum) -> int:
        """Take room that all holders have.

        That is the best fit, unless allocations by teams have left their heaps different. Then it
        is the lowest, which they find by each starting from the highest that any has proposed.
        """
        size, least = spec.size, None
        while True:
            with self._lock:
                offset = self._space.take(size, spec.align, least) or _NOWHERE
            highest, lowest = maximum([offset, -offset]).tolist()
            if highest == -lowest:
                return offset
            least = 0 if least is None else highest
            if offset != _NOWHERE:
                with self._lock:
                    self._space.give(offset, size)

    def _enter(self, spec: ExtentSpec, name: int, offset: int) -> Extent:
        holders, sizes, homes = spec.holders, spec.sizes, spec.homes
        heap = self.base if homes is None else self.segment.address + int(homes[holders.rank])
        address, kind = heap + offset, state.LIVE_BLOCK
        with self._lock:
            slot = self._spare_slots.pop() if self._spare_slots else len(self._extents) + 1
            extent = self._named[name] = Extent(spec, name, offset, address, slot)
            bisect.insort(self._extents, extent, key=_offset)
            self._in_use += extent.size
            if not holders.everyone or sizes is not None or homes is not None:
                distribution.add(slot, address, extent.size, offset, holders.ranks, sizes, homes)
                kind = state.DISTRIBUTED_BLOCK
            state.mark(offset, extent.size, slot << state.KIND_BITS | kind)
        return extent

    def _withdraw(self, extent: Extent) -> None:
        with self._lock:
            state.mark(extent.offset, extent.size, 0)
            distribution.remove(extent.slot)
            del self._named[extent.name]
            del self._extents[bisect.bisect_left(self._extents, extent.offset, key=_offset)]
            self._spare_slots.append(extent.slot)
            self._space.give(extent.offset, extent.size)
            self._in_use -= extent.size

    def _refusal(self, spec: ExtentSpec, backed: bool) -> HeapError:
        others = "" if spec.holders.everyone else _OF_OTHERS
        nbytes = spec.nbytes if spec.sizes is None else int(spec.sizes.max())
        if backed and self.size < memory.installed():  # or else a larger heap would not help
            return HeapError(
                f"the symmetric heap has no room for {nbytes:,} bytes: on this PE {self._in_use:,} "
                f"of its {self.size:,} are in use, and the largest gap is "
                f"{self._space.largest():,}. "
                "Raise SHMEM_SYMMETRIC_SIZE, or drop arrays (a view on any PE keeps its block)"
                + others
            )
        whose = "its one copy" if spec.homes is not None else "each of its PEs"
        return HeapError(
            f"a node lacks the memory for {nbytes:,} bytes on {whose}. The PEs of this one have "
            f"allocated {self._pages.charge(0):,} bytes, and {memory.available():,} are "
            "available. Allocate less, or use more nodes" + others
        )


def _offset(extent: Extent) -> int:
    return extent.offset
