# cython: language_level=3
"""The compiled part of a group: its roster, and the collectives that need no module.

Those run on the job's own communicator, so a group takes nothing from MPI for them. They belong to
the latest call in the group's call log, whose hash they carry.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_int, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.scoll.algorithms.channel import Channel, drive, receive, send
from cython.cimports.scoll.algorithms.moving import agreement, doubling_collect
from cython.cimports.scoll.algorithms.mpi_channel import open_mpi_channel
from cython.cimports.scoll.call import FCOLLECT, SYNC, Stall, aim, pause_on
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, checked
from cython.cimports.scoll.platform.waiting import Wait

if TYPE_CHECKING:
    from cython.cimports.scoll.core.group_base import Algorithm, Call, CallLog, Roster

cnp.import_array()


class GroupBase:
    """``pes`` has each member's PE number. If it is a ``range``, no table of them is made."""

    def __init__(self, world: Any, pes: Sequence[int], call_log: CallLog) -> None:
        self.world, self.pes, self.call_log = world, pes, call_log
        roster: pointer[Roster] = address(self.roster)
        roster.rank, roster.size = pes.index(world.rank), len(pes)
        if isinstance(pes, range):
            roster.start, roster.stride = pes.start, pes.step if roster.size > 1 else 1
        else:
            self.table = np.array(pes, np.intc)
            roster.table = cast(p_int, cnp.PyArray_DATA(self.table))
        open_mpi_channel(address(self.channel), address(self.link), roster, world, world.comm)

    @property
    def rank(self) -> int:
        """This member's rank."""
        return self.roster.rank

    @property
    def size(self) -> int:
        """The number of members."""
        return self.roster.size

    def all(self, vote: object) -> bool:
        """Tell whether every member gave something true. This is collective."""
        call = declare(Call)
        aim(address(call), SYNC, NULL, NULL, 0)
        self.channel.votes[0] = 1 if vote else 0
        self.complete(address(call), agreement)
        return self.channel.votes[0] == 1

    def same(self, number: uint64_t) -> bool:
        """Tell whether every member gave the same number. This is collective."""
        call = declare(Call)
        self.bounds[0] = self.bounds[1] = number
        aim(address(call), SYNC, cast(p_char, self.bounds), NULL, 0)
        self.complete(address(call), _find_bounds)
        return self.bounds[0] == self.bounds[1]

    def gather(self, *numbers: int) -> list[list[int]]:
        """Return the numbers that each member gave. This is collective."""
        return self.gather_array(*numbers).tolist()

    def gather_array(self, *numbers: int) -> Any:
        """Do as ``gather``, but return an array of int64 with a row for each member."""
        # The group keeps the array, which MPI may still write to if the wait is interrupted.
        rows = np.zeros((self.roster.size, len(numbers)), np.int64)
        self.rows: Any = rows
        rows[self.roster.rank] = numbers
        data: p_char = cnp.PyArray_BYTES(rows)
        nbytes: Py_ssize_t = 8 * len(numbers)
        call = declare(Call)
        aim(address(call), FCOLLECT, data, data + self.roster.rank * nbytes, nbytes)
        self.complete(address(call), doubling_collect)
        self.rows = None
        return rows

    def complete(self, call: pointer[Call], algorithm: Algorithm) -> cython.int:
        """Run an algorithm to its end."""
        stall: Stall = Stall(peer=-1, moved=True, driving=False, word=NULL, value=0, futex=NULL)
        wait = declare(Wait)
        call.rank, call.size = self.roster.rank, self.roster.size
        call.hash, call.stall = self.call_log.state.hash, address(stall)
        while checked(drive(address(self.channel), call, algorithm)) == IN_PROGRESS:
            checked(pause_on(call.stall, address(wait), cast(p_void, self.call_log)))
        return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _find_bounds(channel: pointer[Channel], call: pointer[Call]) -> cython.int:
    """Spread the least of the target's first words, and the greatest of its second ones."""
    words: pointer[uint64_t] = cast(pointer[uint64_t], call.target)
    if call.round:
        words[0], words[1] = min(words[0], words[2]), max(words[1], words[3])
    distance: cython.int = 1 << call.round
    if distance >= call.size:
        return OK
    send(channel, call.target, 16, (call.rank + distance) % call.size)
    receive(channel, call.target + 16, 16, (call.rank + call.size - distance) % call.size)
    call.round += 1
    return IN_PROGRESS
