# cython: language_level=3
"""Counting collectives.

The traffic is what the operation means (a reduction sends each member's data to every other one),
not the route that a component picks, so it is the same under all of them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.scoll.call import Traits, arriving, leaving, pe_of, traits
from cython.cimports.scoll.checking.call_log import MOST_KINDS
from cython.cimports.scoll.platform.intrinsics import RELAXED, fetch_add

if TYPE_CHECKING:
    from cython.cimports.scoll.core.counters import Call, CounterTables, Roster

cnp.import_array()

_latest = None  # outlives the stop, since another thread may be adding to it


class Counters:
    """One PE's counts.

    ``calls[kind, component]`` holds calls and bytes sent, ``seconds[kind, component]`` their time,
    and ``pairs[pe]`` the messages and bytes sent to a PE.
    """

    def __init__(self, pes: int, components: int) -> None:
        self.calls = np.zeros((MOST_KINDS, components, 2), np.int64)
        self.nanoseconds = np.zeros((MOST_KINDS, components), np.int64)
        self.pairs = np.zeros((pes, 2), np.int64)
        self.tables.calls = cast(pointer[int64_t], cnp.PyArray_DATA(self.calls))
        self.tables.nanoseconds = cast(pointer[int64_t], cnp.PyArray_DATA(self.nanoseconds))
        self.tables.pairs = cast(pointer[int64_t], cnp.PyArray_DATA(self.pairs))
        self.tables.components = components

    @property
    def seconds(self) -> Any:
        return self.nanoseconds / 1e9


def count_in(counters: Counters | None) -> None:
    """Record every call from now on, or stop with None."""
    global counting, _latest
    _latest = counters or _latest
    counting = NULL if counters is None else address(counters.tables)  # type: ignore[name-defined]


def record(
    kind: cython.int,
    component: cython.int,
    seconds: cython.double,
    call: pointer[Call],
    roster: pointer[Roster],
) -> cython.void:
    """Count a finished call, unless counting is off."""
    tables: pointer[CounterTables] = counting  # type: ignore[name-defined]
    if not tables:
        return
    cell: cython.int = kind * tables.components + component
    fetch_add(tables.calls + 2 * cell, 1, RELAXED)
    fetch_add(tables.nanoseconds + cell, cast(int64_t, seconds * 1e9), RELAXED)
    trait: Traits = traits[call.operation]
    if not trait.has_data or (trait.rooted and call.rank != call.root):
        return
    member: cython.int
    for member in range(call.rank if trait.prefix else 0, call.size):
        nbytes: Py_ssize_t = (
            leaving(call, member) if trait.scatters else arriving(call, call.rank)
        ).nbytes
        if nbytes and member != call.rank and (member == call.root or not trait.to_root):
            pair: pointer[int64_t] = tables.pairs + 2 * pe_of(roster, member)
            fetch_add(pair, 1, RELAXED)
            fetch_add(pair + 1, nbytes, RELAXED)
            fetch_add(tables.calls + 2 * cell + 1, nbytes, RELAXED)
