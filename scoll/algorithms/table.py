# cython: language_level=3, boundscheck=False, wraparound=False
"""The algorithms by name, and the module that runs them over any channel."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING

import cython
from cython import cast
from cython.cimports.scoll.algorithms import moving, reducing
from cython.cimports.scoll.checking.call_log import DEPTH
from cython.cimports.scoll.core.call import BROADCAST, SCAN, SYNC

from scoll.core.call import SLOTS

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.table import Call, Function, Module


class Algorithm:
    """One way to run a collective over a channel."""


@cython.cfunc
def _wrap(function: Function) -> Algorithm:
    algorithm: Algorithm = Algorithm()
    algorithm.function = function
    return algorithm


# For each operation, the first is the choice for small blocks and the last for large ones.
ALGORITHMS = {
    "barrier": {
        "dissemination": _wrap(moving.dissemination_barrier),
        "tournament": _wrap(moving.tournament_barrier),
    },
    "broadcast": {"binomial": _wrap(moving.binomial_broadcast)},
    "reduce": {
        "recursive_doubling": _wrap(reducing.doubling_reduce),
        "ring": _wrap(reducing.ring_reduce),
    },
    "scan": {"recursive_doubling": _wrap(reducing.doubling_scan)},
    "collect": {
        "recursive_doubling": _wrap(moving.doubling_collect),
        "ring": _wrap(moving.ring_collect),
    },
    "alltoall": {"pairwise": _wrap(moving.pairwise_alltoall)},
}
_OPERATIONS = {
    "sync": "barrier",
    "fcollect": "collect",
    "alltoalls": "alltoall",
    "alltoallv": "alltoall",
}


@functools.cache
def _tables(chosen: tuple[tuple[str, str], ...]) -> tuple[list[Algorithm], list[Algorithm]]:
    """List each slot's algorithm for small blocks, and for large ones."""
    small, large = [], []
    for slot in SLOTS:
        operation = _OPERATIONS.get(slot, slot)
        named = ALGORITHMS[operation]
        choice = named.get(dict(chosen).get(operation, ""))
        candidates = [choice] if choice else list(named.values())
        small.append(candidates[0])
        large.append(candidates[len(candidates) - 1])
    return small, large


class ChannelModule(Module):
    """Fills every slot. ``chosen`` names algorithms by operation; the others go by size."""

    def __init__(self, large_size: int, chosen: Mapping[str, str] | None = None) -> None:
        self.checks_calls = True
        self.large_size = max(1, large_size)
        self.unconfirmed = 0
        self.small, self.large = _tables(tuple(chosen.items()) if chosen else ())

    def slots(self) -> list[str]:
        return list(SLOTS)

    def run(self, call: Call) -> cython.int:
        table: list[Algorithm] = self.large if call.nbytes >= self.large_size else self.small
        cast(Algorithm, table[call.slot]).function(self.channel, call)
        # Senders do not hear from their receivers in these two. They must not get further ahead
        # than the call log remembers, nor flood them.
        self.unconfirmed = self.unconfirmed + 1 if call.slot in (BROADCAST, SCAN) else 0
        if self.unconfirmed == DEPTH // 2:
            self.confirm(call)
        return 1

    def confirm(self, call: Call) -> cython.int:
        """Wait until all members have reached ``call``."""
        self.unconfirmed = 0
        return cast(Algorithm, self.small[SYNC]).function(self.channel, call)
