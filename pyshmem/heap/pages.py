"""The memory behind the heaps of a node: mapping it, counting it and giving it back.

The node's segment has a heap for each PE, ``stride`` apart, and then two things that all of them
write: a count of the bytes that they have allocated, and a flag for each 64 KiB of the heaps.
"""

import bisect
import ctypes
import mmap
import time
from collections.abc import Iterable

import numpy as np

from pyshmem.errors import HeapError
from pyshmem.heap import memory
from pyshmem.heap.block import Block, add_to_word
from pyshmem.heap.spec import LINE, round_up
from scoll import Group
from scoll.errors import ExhaustedError

SCRATCH = 32 << 20  # at the start of each PE's heap: for components
LARGE = 4 << 20  # from here a block's pages go back to the system
_DEFAULT_REGISTERED = 1 << 30  # RDMA may pin all of it
_FLAG_BYTES = 64 << 10


class Pages:
    """Making one is collective over the job; ``node`` is the PEs that share memory.

    ``size`` is the bytes for each PE that the user asked for, if any. Memory that a network
    card may have ``registered`` has to keep its pages.
    """

    def __init__(self, everyone: Group, node: Group, size: int | None, registered: bool) -> None:
        self._registered = registered
        if size is None:
            room = memory.addressable()
            wanted = min(
                _DEFAULT_REGISTERED if registered else memory.installed(), room // node.size
            )
            unit = _alignment(wanted)
            room -= unit + _trailer(room)  # the segment's header takes one unit
            fitting = max(0, min(wanted, (room // node.size & -unit) - SCRATCH))
            size = everyone.world.least(fitting)
        self.size = round_up(size, LINE)
        self.alignment = _alignment(self.size)
        self.stride = round_up(SCRATCH + self.size, self.alignment)
        heaps = min(node.size * self.stride, 2**62)
        try:
            self.segment = node.share_memory(heaps + _trailer(heaps), self.alignment)
        except (ExhaustedError, OSError) as error:
            raise HeapError(f"{error}; lower SHMEM_SYMMETRIC_SIZE from {size:,}") from None
        self.segment.advise(self.segment.address, self.segment.size, mmap.MADV_DONTDUMP)
        self.base = self.segment.address + node.rank * self.stride
        self._count = self.segment.address + heaps
        self._touched = SCRATCH  # nothing from this offset on was ever handed out
        self._trusted, self._trust_ends = 0, 0.0

    def charge(self, nbytes: int) -> int:
        """Add to the bytes that the node's PEs have allocated, and return those."""
        total: int = add_to_word(self._count, nbytes)
        return total

    def suffice(self) -> bool:
        """Tell whether the node could give pages to all that is charged and still lacks them."""
        total = self.charge(0)
        if total > self._trusted or time.monotonic() > self._trust_ends:
            room = memory.available() - max(0, total - self.segment.committed())
            if room < 0:
                return False
            # Looking costs as much as many allocations, so some of the room is taken on trust.
            self._trusted, self._trust_ends = total + room // 8, time.monotonic() + 1
        return True

    def hand_out(self, offset: int, size: int, clear: bool) -> None:
        """Note that a range of this PE's heap is in use, and make it zero if ``clear``."""
        dirty = min(size, self._touched - offset) if clear else 0
        self._touched = max(self._touched, offset + size)
        if 0 < dirty < LARGE:
            ctypes.memset(self.base + offset, 0, dirty)
        elif dirty > 0:
            start, end = self.release(offset, dirty)
            ctypes.memset(self.base + offset, 0, start - offset)
            ctypes.memset(self.base + end, 0, offset + dirty - end)

    def release(self, offset: int, size: int) -> tuple[int, int]:
        """Return the whole pages of a range to the system, and say which range is now zero."""
        start, end = round_up(offset, mmap.PAGESIZE), (offset + size) & -mmap.PAGESIZE
        released = (
            not self._registered
            and start < end
            and self.segment.advise(self.base + start, end - start, mmap.MADV_REMOVE)
        )
        return (start, end) if released else (offset, offset)

    def flag(self, blocks: Iterable[Block]) -> None:
        """Ask the node's PEs to keep, when they ``close``, the memory that these blocks view."""
        for block in blocks:
            for start, end in _viewed(block):
                first, last = (
                    (address - self.segment.address) // _FLAG_BYTES for address in (start, end - 1)
                )
                ctypes.memset(self._count + LINE + first, 1, last - first + 1)

    def close(self, blocks: list[Block], flagged: bool) -> None:
        """Leave each block with only its own pages mapped, and let go of the segment.

        If all PEs have ``flagged`` their blocks, this PE's other pages go back to the system now.
        Otherwise they go with the node's last block.
        """
        if flagged:
            first = self._count + LINE + (self.base - self.segment.address) // _FLAG_BYTES
            flags = ctypes.string_at(first, -(-self._touched // _FLAG_BYTES))
            edges = np.diff(np.frombuffer(b"\1" + flags + b"\1", np.uint8)).nonzero()[0]
            for start, end in (edges * _FLAG_BYTES).reshape(-1, 2).tolist():
                self.release(start, end - start)
        runs: list[list[int]] = []
        for start, end in sorted(pages for block in blocks for pages in _viewed(block)):
            if runs and start < runs[-1][1]:
                runs[-1][1] = max(runs[-1][1], end)
            else:
                runs.append([start, end])
        mappings = [self.segment.split_off(start, end) for start, end in runs]
        starts = [start for start, _ in runs]
        for block in blocks:
            block.segment = [
                mappings[bisect.bisect_right(starts, start) - 1] for start, _ in _viewed(block)
            ]
        self.segment.seal()
        del self.segment


def _viewed(block: Block) -> list[tuple[int, int]]:
    """List the start and end of the pages of each PE's copy on which the block has an array."""
    extent = block.extent
    starts = [extent.address + distance for distance in {0, *block.distances.values()}]
    return [
        (start & -mmap.PAGESIZE, round_up(start + extent.size, mmap.PAGESIZE)) for start in starts
    ]


def _alignment(size: int) -> int:
    """Return the power of two at which heaps of this size start, and so can align an array."""
    return min(max(1 << (size // 32).bit_length(), 8 << 20), 1 << 30)


def _trailer(heaps: int) -> int:
    return round_up(LINE + heaps // _FLAG_BYTES + 1, mmap.PAGESIZE)
