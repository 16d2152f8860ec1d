# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""The flags and slots by which the members of a node pass data and keep in step.

All members count the same steps. In step s a member writes only its own slot s mod ``SLOTS``: data,
then the call log's hash, then the stamp (s, level). Whoever has seen the stamp may read the rest,
until it posts a later step itself.

A step ends in one of two ways. In ``meet`` everyone hears, level by level, from everyone. In
``follow`` everyone hears from one member, who does not wait. Having met at step m, a member knows
that all have finished reading the steps before m, so it may write up to step m + ``SLOTS`` - 1.
``follow`` turns into ``meet`` when that is reached. tests/model/ring.pml checks this protocol.
"""

from __future__ import annotations

import itertools
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, p_char, pointer, size_t
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.scoll.platform import waiting
from cython.cimports.scoll.platform.intrinsics import (
    ACQUIRE,
    RELEASE,
    load,
    prefetch_write,
    store,
    stream_fence,
)
from cython.cimports.scoll.platform.status import checked

from scoll.components.sm import ring_cache

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.ring import SLOT_BYTES, SLOTS, Head, Stores

_HEAD = cython.declare(Py_ssize_t, 128)  # two cache lines, which processors fetch together
_BESIDE = cython.declare(Py_ssize_t, _HEAD - cython.sizeof(Head))
_CLAIMED = cython.declare(Py_ssize_t, 2048)  # longer copies write whole lines without fetching them


def butterfly(rank: int, size: int, radix: int) -> list[list[int]]:
    """List the members that ``rank`` hears from at each level, itself among them.

    Level k joins up to ``radix`` runs of ``radix ** k`` members, through one member of each.
    """
    levels, span = [], 1
    while span < size:
        first = rank - rank % (span * radix)
        starts = range(first, min(size, first + span * radix), span)
        levels.append([start + rank % span % min(span, size - start) for start in starts])
        span *= radix
    return levels


class Ring:
    """One member's view of the slots of all. Making one is collective."""

    def __init__(self, group: Any, radix: int, stage_bytes: int) -> None:
        self.rank, self.size, self.pes = group.rank, group.size, group.members
        self.call_log = group.call_log
        levels = butterfly(self.rank, self.size, radix)
        self.levels = len(levels)
        self.partners = np.array([member for level in levels for member in level], np.intc)
        self.bounds = np.array([0, *itertools.accumulate(map(len, levels))], np.intc)
        self.stage_bytes = max(stage_bytes // 64, self.size) * 64
        heads: Py_ssize_t = SLOTS * _HEAD * self.size
        self.segment, self.step = ring_cache.take(group, heads + self.size * SLOTS * SLOT_BYTES)
        self.heads = cast(p_char, cast(size_t, self.segment.address))
        self.bodies = self.heads + heads
        self.met = self.step
        self.stores = Stores(far=False, own=False)

    def head(self, member: cython.int) -> pointer[Head]:
        return cast(pointer[Head], self.row + member * _HEAD)

    def body(self, member: cython.int, step: uint64_t) -> p_char:
        return self.bodies + (member * SLOTS + step % SLOTS) * SLOT_BYTES

    def advance(self, nbytes: Py_ssize_t) -> p_char:
        """Begin a step in which members post up to ``nbytes``, and return where this one's go."""
        self.step += 1
        self.carried = nbytes
        self.row = self.heads + self.step % SLOTS * _HEAD * self.size
        return self.data(self.rank)

    def data(self, member: cython.int) -> p_char:
        """Return where a member's data is in this step: beside its stamp, if it is short."""
        if self.carried <= _BESIDE:
            return cast(p_char, self.head(member) + 1)
        return self.body(member, self.step)

    def post(self, level: cython.int) -> cython.void:
        """Publish what this member has written."""
        head: pointer[Head] = self.head(self.rank)
        if level == 0:
            head.hash = self.call_log.hash
        if self.stores.far:
            stream_fence()
        store(address(head.stamp), self.step << 4 | level, RELEASE)

    def hear(self, member: cython.int, level: cython.int) -> cython.int:
        """Wait until a member has posted a level of this step, in the same call."""
        head: pointer[Head] = self.head(member)
        stamp: uint64_t = self.step << 4 | level
        if load(address(head.stamp), ACQUIRE) < stamp:
            wait: waiting.Wait = waiting.begin(cast(cython.p_void, self.call_log), self.pes[member])
            while load(address(head.stamp), ACQUIRE) < stamp:
                checked(waiting.pause(address(wait)))
        if head.hash != self.call_log.hash:
            self.call_log.owner.world.mismatch_finder.accuse(self.call_log, self.pes[member])
        return 0

    def meet(self) -> cython.int:
        """End a step, which this member has posted, with everyone."""
        level: cython.int
        index: cython.int
        for level in range(self.levels):
            if level:
                self.post(level)
            for index in range(self.bounds[level], self.bounds[level + 1]):
                if self.partners[index] != self.rank:
                    self.hear(self.partners[index], level)
        self.met = self.step
        return 0

    def follow(self, member: cython.int) -> cython.int:
        """End a step that only ``member`` has posted."""
        if self.step - self.met == SLOTS - 1:
            if member != self.rank:
                self.post(0)
            return self.meet()
        return 0 if member == self.rank else self.hear(member, 0)

    def claim(self) -> cython.void:
        """Take back the lines that a next step like this one would write, while nobody waits."""
        at: Py_ssize_t
        if _BESIDE < self.carried <= _CLAIMED:
            for at in range(0, self.carried, 64):
                prefetch_write(self.body(self.rank, self.step + 1) + at)

    def sync(self) -> cython.int:
        """Take a whole step without data."""
        self.advance(0)
        self.post(0)
        return self.meet()
