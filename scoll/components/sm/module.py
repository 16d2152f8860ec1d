# cython: language_level=3
"""Choosing the way through shared memory for each call."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, cast, p_char, pointer
from cython.cimports.scoll.components.sm import cross_memory, staged
from cython.cimports.scoll.components.sm.store_tuner import choice, favour_streaming, learn
from cython.cimports.scoll.core.call import ALLTOALL, BROADCAST, REDUCE, SCAN, SLOT_COUNT, SYNC
from cython.cimports.scoll.platform.intrinsics import leading_zeros, stream_fence
from cython.cimports.scoll.platform.progress import now

from scoll.components.sm import ring_cache
from scoll.core.call import SLOTS

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.module import Call, Direct, Module, Ring, StoreTuner

# Reading another member's source has a cost that the call's time leaves out: its owner's next
# write has to take the lines back.
_PULL_COST = cython.declare(cython.double, 1.9)
_FOLDED = cython.declare(cython.int, 48 << 10)  # bytes of all sources, up to which each reads all


class SmModule(Module):
    """The sm component's module."""

    def __init__(
        self,
        group: Any,
        radix: int,
        direct_size: int,
        stage_size: int,
        stream_size: int,
        uncached_size: int,
        kernel_size: int,
    ) -> None:
        self.checks_calls = True
        self.uncached_size, self.kernel_size = uncached_size, kernel_size
        self.memory: Any = None
        self.direct: Any = None
        self.group, self.radix = group, radix
        self.direct_size, self.stage_size, self.stream_size = direct_size, stage_size, stream_size

    def slots(self) -> list[str]:
        return list(SLOTS)

    def enable(self) -> None:
        self.ring = Ring(self.group, self.radix, self.stage_size)

    def disable(self) -> None:
        ring_cache.keep(self.group, self.ring.segment, self.ring.step)
        self.ring = self.direct = None

    def run(self, call: Call) -> cython.int:
        if call.slot == SYNC:
            self.ring.sync()
        elif call.nbytes < self.direct_size:
            self.stage(call)
            self.ring.claim()
        else:
            self.run_large(call)
        return 1

    def run_large(self, call: Call) -> cython.int:
        if self.direct is None:
            self.direct = Direct(self.ring, self.group.world.shared, self.uncached_size)
        # The first member keeps a tuner for each slot, power of two and way: staged, or direct.
        pair: pointer[StoreTuner] = NULL
        if self.ring.rank == 0 and call.nbytes >= self.stream_size:
            if self.memory is None:
                self.memory = bytearray(SLOT_COUNT * 64 * 2 * cython.sizeof(StoreTuner))
                self.tuners = cast(pointer[StoreTuner], cast(p_char, self.memory))
            pair = self.tuners + 2 * (64 * call.slot + leading_zeros(call.nbytes))
            if call.nbytes >= self.uncached_size:  # such calls are too few to start badly
                favour_streaming(pair + 1)
        self.ring.stores.own = _blocks(call) * call.nbytes // 4 >= self.uncached_size
        direct: cython.bint = self.direct.survey(
            call, pair != NULL and choice(pair), pair != NULL and choice(pair + 1)
        )
        began: cython.double = now() if pair else 0
        if direct:
            self.direct.run(call)
        elif self.through_kernel(call):
            pair = NULL  # no kind of store was tried
        elif call.slot == REDUCE and call.size > 2 and call.nbytes * call.size > _FOLDED:
            staged.reduce_by_slices(self.ring, call)
        else:
            self.stage(call)
        if self.ring.stores.own:
            stream_fence()
        self.ring.stores.far = self.ring.stores.own = False
        if pair:
            cost: cython.double = (now() - began) / call.nbytes
            pulled: cython.bint = direct and call.slot <= REDUCE and not choice(pair + direct)
            learn(pair + direct, cost * _PULL_COST if pulled else cost)
        return 0

    def through_kernel(self, call: Call) -> cython.int:
        """Make the call that way if it is the quickest, and tell whether that was done."""
        if call.slot < ALLTOALL or call.nbytes < self.kernel_size:
            return 0
        if cross_memory.pull(self.ring, call):
            return 1
        self.kernel_size = 2**62  # it would be refused again
        return 0

    def stage(self, call: Call) -> cython.int:
        if call.slot == BROADCAST:
            return staged.broadcast(self.ring, call)
        if call.slot in (REDUCE, SCAN):
            return staged.fold(self.ring, call)
        if call.slot < ALLTOALL:
            return staged.collect(self.ring, call)
        return staged.alltoall(self.ring, call)


@cython.cfunc
@cython.exceptval(check=False)
def _blocks(call: Call) -> cython.int:
    """Count the blocks of one member's source and target. Its own plain stores suit a broadcast."""
    if call.slot <= SCAN:
        return 0 if call.slot == BROADCAST else 2
    return call.size + (1 if call.slot < ALLTOALL else call.size)
