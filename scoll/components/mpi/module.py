# cython: language_level=3
"""Choosing between our algorithms and MPI's.

MPI's collectives cannot carry the call hash, hang or corrupt when the members differ, and block.
So a barrier comes first, which carries the hash and finds out whether every member may block.
Only large blocks hide its cost.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import address, cast, p_void, pointer
from cython.cimports.scoll.algorithms.channel import Channel, drive
from cython.cimports.scoll.algorithms.moving import agreement
from cython.cimports.scoll.algorithms.mpi_channel import open_mpi_channel
from cython.cimports.scoll.call import Call, rewind
from cython.cimports.scoll.components.channel_module import AGREEING, CHOOSING, run_algorithm
from cython.cimports.scoll.components.mpi import native
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.scoll.components.mpi.module import ChannelModule, MpiState


class MpiModule(ChannelModule):
    """The mpi component's module."""

    def __init__(self, group: Any, large_size: int, native_size: int) -> None:
        ChannelModule.__init__(self, group, large_size, {})
        self.mpi.runner, self.mpi.native_size = address(self.runner), max(1, native_size)
        self.state.advance, self.state.context = _advance, address(self.mpi)

    def enable(self) -> None:
        from mpi4py import MPI

        ChannelModule.enable(self)
        native.load_handles()
        group = self.group
        if group.world.thread_level != MPI.THREAD_MULTIPLE:  # no thread may stay inside MPI
            self.mpi.native_size = 2**62
        channel: pointer[Channel] = address(self.runner.channel)
        open_mpi_channel(
            channel, address(self.mpi.link), address(group.roster), group.world, group.comm
        )


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance(context: p_void, call: pointer[Call]) -> cython.int:
    state: pointer[MpiState] = cast(pointer[MpiState], context)
    channel: pointer[Channel] = address(state.runner.channel)
    if call.module_phase == CHOOSING and call.nbytes >= state.native_size and native.takes(call):
        call.module_phase = AGREEING
        channel.votes[0] = not call.background
    if call.module_phase == AGREEING:
        status: cython.int = drive(channel, call, agreement)
        if status != OK:
            return status
        state.runner.unconfirmed = 0
        if channel.votes[0]:
            with cython.nogil:
                status = native.run(call, state.link.comm)
            return status
        call.module_phase = CHOOSING
        rewind(call)
    return run_algorithm(state.runner, call)
