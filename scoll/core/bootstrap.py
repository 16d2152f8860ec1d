# cython: language_level=3
"""The two collectives that a group has before any module is enabled."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import cython
import numpy as np
from cython.cimports import numpy as cnp
from cython.cimports.scoll.algorithms.channel import MpiChannel
from cython.cimports.scoll.algorithms.moving import dissemination_barrier, doubling_collect
from cython.cimports.scoll.core.call import FCOLLECT, Call

cnp.import_array()


@cython.cclass
class Bootstrap:
    """They run on the job's own communicator, so a group takes nothing from MPI for them."""

    channel: MpiChannel
    call: Call

    def __init__(self, group: Any) -> None:
        self.channel = MpiChannel(group, group.world.comm)
        self.call = Call(group)

    def roll_call(self) -> None:
        """Wait for all members."""
        dissemination_barrier(self.channel, self.call)

    def gather(self, numbers: Sequence[int]) -> Any:
        """Return an array with each member's numbers as a row."""
        rows = np.zeros((self.call.size, len(numbers)), np.int64)
        rows[self.call.rank] = numbers
        data: cython.p_char = cnp.PyArray_BYTES(rows)
        nbytes: cython.Py_ssize_t = 8 * len(numbers)
        self.call.aim(FCOLLECT, data, data + self.call.rank * nbytes, nbytes)
        doubling_collect(self.channel, self.call)
        return rows
