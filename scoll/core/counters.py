# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Counting collectives.

The traffic is what the operation means (a reduction sends each member's data to every other one),
not the route that a component picks, so it is the same under all of them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np
from cython import Py_ssize_t, p_int
from cython.cimports.scoll.checking.call_log import MOST_KINDS
from cython.cimports.scoll.core import call as slots

if TYPE_CHECKING:
    from cython.cimports.scoll.core.counters import Call


class Counters:
    """One PE's counts.

    ``calls[kind, component]`` holds calls and bytes sent, ``seconds[kind, component]`` their time,
    and ``pairs[pe]`` the messages and bytes sent to a PE.
    """

    def __init__(self, pes: int, components: int) -> None:
        self._calls = self.calls = np.zeros((MOST_KINDS, components, 2), np.int64)
        self._seconds = self.seconds = np.zeros((MOST_KINDS, components))
        self._pairs = self.pairs = np.zeros((pes, 2), np.int64)

    def record(
        self,
        kind: cython.int,
        component: cython.int,
        seconds: cython.double,
        call: Call,
        pes: p_int,
    ) -> cython.void:
        """Count a finished call in the group of ``pes``."""
        rank: cython.int = call.rank
        self._calls[kind, component, 0] += 1
        self._seconds[kind, component] += seconds
        if call.slot == slots.SYNC or (call.slot == slots.BROADCAST and rank != call.root):
            return
        member: cython.int
        for member in range(rank if call.slot == slots.SCAN else 0, call.size):
            nbytes: Py_ssize_t = (
                call.leaving(member) if call.outgoing else call.arriving(rank)
            ).nbytes
            if nbytes and member != rank:
                self._pairs[pes[member], 0] += 1
                self._pairs[pes[member], 1] += nbytes
                self._calls[kind, component, 1] += nbytes
