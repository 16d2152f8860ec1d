# cython: language_level=3
"""The module that runs the algorithms over any channel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import cython
from cython import NULL, address, cast, p_void, pointer
from cython.cimports.scoll.algorithms.channel import (
    Carrier,
    close_channel,
    drive,
    need_scratch,
    open_channel,
)
from cython.cimports.scoll.algorithms.table import choose, tune
from cython.cimports.scoll.call import SYNC, rewind, traits
from cython.cimports.scoll.checking.call_log import DEPTH
from cython.cimports.scoll.platform.status import OK, RAISED

from scoll.algorithms.table import SERVED

if TYPE_CHECKING:
    from cython.cimports.scoll.components.channel_module import (
        CHOOSING,
        CONFIRMING,
        RUNNING,
        Call,
        Channel,
        ChannelRunner,
        GroupBase,
        Module,
    )


class ChannelModule(Module):
    """``chosen`` names algorithms by family; the others go by size.

    A subclass opens the channel anew in its ``enable``. This class itself serves a lone member,
    for whom every algorithm is a copy.
    """

    def __init__(self, group: GroupBase, large_size: int, chosen: Mapping[str, str]) -> None:
        self.group, self.large_size, self.chosen = group, large_size, chosen
        self.state.advance, self.state.context = run_algorithm, address(self.runner)
        self.state.compiled = True

    def __dealloc__(self) -> None:
        close_channel(address(self.runner.channel))

    def operations(self) -> Sequence[str]:
        return SERVED

    def enable(self) -> None:
        tune(address(self.runner.tuning), self.large_size, self.chosen)
        nothing: Carrier = Carrier(start=NULL, test=NULL)
        open_channel(address(self.runner.channel), address(self.group.roster), nothing, NULL)

    def disable(self) -> None:
        close_channel(address(self.runner.channel))


def run_algorithm(context: p_void, call: pointer[Call]) -> cython.int:
    """Advance a call in the ``ChannelRunner`` at ``context``."""
    runner: pointer[ChannelRunner] = cast(pointer[ChannelRunner], context)
    channel: pointer[Channel] = address(runner.channel)
    if call.module_phase == CHOOSING:
        if traits[call.operation].reduces and call.size > 1 and need_scratch(channel) != OK:
            return RAISED
        runner.algorithm = choose(address(runner.tuning), call)
        call.module_phase = RUNNING
    status: cython.int = drive(channel, call, runner.algorithm)
    if status != OK or call.module_phase == CONFIRMING:
        return status
    # Senders do not hear from their receivers in a one-way call. They must not get further ahead
    # than the call log remembers, nor flood them, so now and then a barrier follows.
    runner.unconfirmed = runner.unconfirmed + 1 if traits[call.operation].one_way else 0
    if runner.unconfirmed < DEPTH // 2:
        return OK
    runner.unconfirmed, runner.algorithm = 0, runner.tuning.small[SYNC]
    call.module_phase = CONFIRMING
    rewind(call)
    return drive(channel, call, runner.algorithm)
