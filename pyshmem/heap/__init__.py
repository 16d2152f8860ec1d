"""The symmetric heap: the same offsets on every PE, in one shared segment for each node."""

import bisect
import ctypes
import gc
import heapq
import mmap
import time
from collections.abc import Callable

from pyshmem.core import failures, state
from pyshmem.errors import HeapError
from pyshmem.heap import memory
from pyshmem.heap.block import Block, Extent
from pyshmem.heap.space import Space
from scoll import Group
from scoll.errors import ExhaustedError

LINE = 64
MOST_ALIGNED = 2 << 20
SCRATCH = 32 << 20  # at the start of each PE's part: for components
_DEFAULT_REGISTERED = 1 << 30  # RDMA may pin all of it
_LARGE = 4 << 20  # from here a block's pages go back to the system

# Takes a word and returns the AND of those of all PEs; the second argument is its length in bytes.
Agree = Callable[[int, int], int]


class Heap:
    """This PE's heap. Making one is collective over the job; ``node`` is those who share memory.

    ``size`` is the bytes that the user asked for, if any. A ``registered`` heap is behind an
    MPI window.
    """

    def __init__(self, everyone: Group, node: Group, size: int | None, registered: bool) -> None:
        # Memory that a network card may have registered has to keep its pages.
        self._may_punch = not registered
        if size is None:
            room = memory.addressable() - MOST_ALIGNED  # the segment's header takes that much
            fitting = (room // node.size & -MOST_ALIGNED) - SCRATCH
            wanted = memory.installed() if self._may_punch else _DEFAULT_REGISTERED
            size = min(row[0] for row in everyone.gather(max(0, min(wanted, fitting))))
        self.size = _round_up(size, LINE)
        self.stride = _round_up(SCRATCH + self.size, MOST_ALIGNED)
        self._neighbours = node.size
        try:
            self.segment = node.share_memory(min(node.size * self.stride, 2**62), MOST_ALIGNED)
        except (ExhaustedError, OSError) as error:
            raise HeapError(f"{error}; lower SHMEM_SYMMETRIC_SIZE from {size:,}") from None
        self.segment.advise(self.segment.address, self.segment.size, mmap.MADV_DONTDUMP)
        self.base = self.segment.address + node.rank * self.stride
        self._space = Space(SCRATCH, self.size)
        self._untouched = SCRATCH  # nothing from here on was ever handed out
        self._extents: list[Extent] = []  # by offset
        self._slots: dict[int, Extent] = {}
        self._spare_slots: list[int] = []
        self._newly_dropped: list[int] = []
        self._dropped = 0  # a bit for each slot on which this PE has no array
        self._in_use = self._credit = 0
        self._credit_ends = 0.0

    def allocate(self, nbytes: int, align: int, clear: bool, agree: Agree) -> Block:
        """Take a block on all PEs, after reclaiming those on which no PE has an array."""
        size = _round_up(max(nbytes, 1), LINE)
        for last_try in (False, True):
            if last_try:
                gc.collect()  # arrays may be held by nothing but cycles
            backed = self._reclaim(size > self.size or self._can_back(size), agree)
            offset = self._space.take(size, max(align, LINE)) if backed else None
            if offset is not None:
                break
        else:
            raise self._refusal(nbytes, backed)
        slot = heapq.heappop(self._spare_slots) if self._spare_slots else len(self._slots) + 1
        extent = self._slots[slot] = Extent(offset, size, slot, self._newly_dropped)
        bisect.insort(self._extents, extent, key=_offset)
        self._in_use += size
        if clear and offset < self._untouched:
            self._zero(offset, min(size, self._untouched - offset))
        self._untouched = max(self._untouched, offset + size)
        state.mark(offset, size, slot << state.KIND_BITS | state.LIVE_BLOCK)
        return Block(extent, self.segment)

    def mark_freed(self, extent: Extent) -> None:
        """Have every later use of an allocation refused. Its arrays keep it from being reused."""
        extent.freed = True
        state.mark(extent.offset, extent.size, extent.slot << state.KIND_BITS | state.FREED_BLOCK)

    def find(self, address: int) -> Extent | None:
        """Return the allocation that holds an address of this PE."""
        offset = address - self.base
        index = bisect.bisect_right(self._extents, offset, key=_offset)
        extent = self._extents[index - 1] if index else None
        return extent if extent and offset < extent.offset + extent.size else None

    def close(self) -> None:
        """Let go of all pages but those of arrays that are still around."""
        end = 0
        for extent in self._extents:
            if block := extent.owner():
                start = self.base + extent.offset
                failures.SURVIVORS[block] = range(start, start + extent.size)
                self._punch(end, extent.offset - end)
                end = extent.offset + extent.size
        self._punch(end, max(0, self._untouched - end))
        self.segment.seal()

    def _reclaim(self, backed: bool, agree: Agree) -> bool:
        """Agree on what can be reused. Bit 0 tells whether every node has the memory."""
        while self._newly_dropped:
            self._dropped |= 1 << self._newly_dropped.pop()
        slots = len(self._slots) + len(self._spare_slots)
        common = agree(self._dropped | backed, 8 * (slots // 64 + 1))
        unused = common & ~1
        self._dropped ^= unused
        while unused:
            extent = self._slots.pop(unused.bit_length() - 1)
            unused ^= 1 << extent.slot
            heapq.heappush(self._spare_slots, extent.slot)
            del self._extents[bisect.bisect_left(self._extents, extent.offset, key=_offset)]
            self._space.give(extent.offset, extent.size)
            state.mark(extent.offset, extent.size, 0)
            self._in_use -= extent.size
            if extent.size >= _LARGE:
                self._punch(extent.offset, extent.size)
        return bool(common & 1)

    def _can_back(self, size: int) -> bool:
        """Tell whether the node could give pages to this block and to all that lack theirs."""
        wanted = size * self._neighbours
        if wanted > self._credit or time.monotonic() > self._credit_ends:
            untouched = max(0, self._in_use * self._neighbours - self.segment.committed())
            room = memory.available() - untouched
            if wanted > room:
                return False
            # Looking costs as much as many allocations, so some of the room is taken on trust.
            self._credit, self._credit_ends = max(wanted, room // 8), time.monotonic() + 1
        self._credit -= wanted
        return True

    def _refusal(self, nbytes: int, backed: bool) -> HeapError:
        if backed and self._may_punch and self.size >= memory.installed():
            backed = False  # a larger heap would not help
        if backed:
            return HeapError(
                f"the symmetric heap has no room for {nbytes:,} bytes: {self._in_use:,} of its "
                f"{self.size:,} are in use, and the largest gap is {self._space.largest():,}. "
                "Raise SHMEM_SYMMETRIC_SIZE, or drop arrays (a view on any PE keeps its block)"
            )
        return HeapError(
            f"a node lacks the memory for {nbytes:,} bytes on each of its PEs. This one has "
            f"{self._neighbours} PEs with {self._in_use:,} bytes allocated each, and "
            f"{memory.available():,} bytes available. Allocate less, or use more nodes"
        )

    def _punch(self, offset: int, size: int) -> tuple[int, int]:
        """Return the whole pages of a range to the system, and say which range is now zero."""
        start, end = _round_up(offset, mmap.PAGESIZE), (offset + size) & -mmap.PAGESIZE
        punched = (
            self._may_punch
            and start < end
            and self.segment.advise(self.base + start, end - start, mmap.MADV_REMOVE)
        )
        return (start, end) if punched else (offset, offset)

    def _zero(self, offset: int, size: int) -> None:
        start, end = self._punch(offset, size) if size >= _LARGE else (offset, offset)
        ctypes.memset(self.base + offset, 0, start - offset)
        ctypes.memset(self.base + end, 0, offset + size - end)


def _offset(extent: Extent) -> int:
    return extent.offset


def _round_up(size: int, unit: int) -> int:
    return size + -size % unit
