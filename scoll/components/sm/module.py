# cython: language_level=3
"""Choosing the way through shared memory for each call."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython.cimports.scoll.call import ALLTOALL, ALLTOALLV, BROADCAST, REDUCE, SCAN, SYNC
from cython.cimports.scoll.components.sm import staged

from scoll.call import SLOTS

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.module import Call, Direct, Module, Ring


class SmModule(Module):
    """The sm component's module."""

    def __init__(
        self, group: Any, radix: int, direct_size: int, stage_size: int, stream_size: int
    ) -> None:
        self.checks_calls = True
        self.group, self.radix = group, radix
        self.direct_size, self.stage_size, self.stream_size = direct_size, stage_size, stream_size

    def slots(self) -> list[str]:
        return list(SLOTS)

    def enable(self) -> None:
        self.ring = Ring(self.group, self.radix, self.stage_size)
        self.direct = Direct(self.ring, self.group.world.shared, self.stream_size)

    def disable(self) -> None:
        self.ring = self.direct = None

    def run(self, call: Call) -> cython.int:
        ring: Ring = self.ring
        large: cython.bint = call.nbytes >= self.direct_size
        if call.slot == SYNC:
            ring.sync()
        elif large and call.slot != ALLTOALLV and self.direct.run(call):
            pass
        elif call.slot == BROADCAST:
            staged.broadcast(ring, call)
        elif call.slot == REDUCE and large and ring.size > 2:
            staged.reduce_by_slices(ring, call)
        elif call.slot in (REDUCE, SCAN):
            staged.fold(ring, call)
        elif call.slot < ALLTOALL:
            staged.collect(ring, call)
        else:
            staged.alltoall(ring, call)
        return 1
