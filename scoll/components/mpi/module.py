# cython: language_level=3
"""Choosing between our algorithms and MPI's.

MPI's collectives cannot carry the call hash, and hang or corrupt when the members differ. They run
only after a roll call, so only on blocks large enough to hide its cost.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython

from scoll.algorithms.channel import MpiChannel

if TYPE_CHECKING:
    from cython.cimports.scoll.components.mpi.module import Call, ChannelModule, Module


class MpiModule(ChannelModule):
    """The mpi component's module."""

    def __init__(self, group: Any, native: Module, large_size: int, native_size: int) -> None:
        ChannelModule.__init__(self, large_size)
        self.group = group
        self.native = native
        self.native_size = max(1, native_size)

    def enable(self) -> None:
        self.channel = MpiChannel(self.group, self.group.comm)

    def run(self, call: Call) -> cython.int:
        if call.nbytes >= self.native_size and self.native.takes(call.slot, call.nbytes):
            self.confirm(call)
            if self.native.run(call):
                return 1
        return ChannelModule.run(self, call)
