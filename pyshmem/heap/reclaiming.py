# cython: language_level=3
"""Agreeing on the allocations on which no PE has an array left.

An allocation by a team reclaims those whose holders are all among its members. The cost goes by
what has been dropped, whatever the number of live allocations. Usually all members have dropped
the same, which a digest shows. Otherwise the first holder of each nominates it, and all vote.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from pyshmem.heap.block import Extent
from pyshmem.heap.spec import Holders, Maximum


class Dropped:
    """The allocations on which this PE has no array, while other PEs may have one."""

    def __init__(self) -> None:
        self.newly: list[Extent] = []  # a block adds its extent as it dies, at any moment
        self.count = 0  # of all that were ever noted
        self._by_team: dict[int, dict[int, Extent]] = {}
        self._digests: dict[int, int] = {}

    def note(self) -> None:
        """Take in those that were dropped since the last time."""
        while self.newly:
            extent = self.newly.pop()
            key = extent.holders.key
            self._by_team.setdefault(key, {})[extent.name] = extent
            self._digests[key] = self._digests.get(key, 0) ^ extent.name
            self.count += 1

    def among(self, holders: Holders) -> tuple[dict[int, Extent], int]:
        """Return by name those that ``holders`` can reclaim, and a digest of them."""
        found: dict[int, Extent] = {}
        digest = 0
        for key, extents in self._by_team.items():
            if holders.include(next(iter(extents.values())).holders):
                found |= extents
                digest ^= self._digests[key]
        return found, digest

    def remove(self, extent: Extent) -> bool:
        """Forget one that is reclaimed, and tell whether no other thread has done so already."""
        key = extent.holders.key
        if self._by_team.get(key, {}).pop(extent.name, None) is None:
            return False
        self._digests[key] ^= extent.name
        if not self._by_team[key]:
            del self._by_team[key], self._digests[key]
        return True


def vote(
    holders: Holders, dropped: dict[int, Extent], held: Mapping[int, Extent], maximum: Maximum
) -> list[Extent]:
    """Return those of ``dropped`` that all their holders have dropped. This is collective.

    ``held`` has all of this PE's allocations by name, the dropped ones too.
    """
    nominated = [name for name, extent in dropped.items() if extent.holders.rank == 0]
    ends = holders.gather(len(nominated), maximum).cumsum()
    if ends[-1] == 0:
        return []
    names = np.zeros(ends[-1], np.int64)
    names[ends[holders.rank] - len(nominated) : ends[holders.rank]] = nominated
    candidates = maximum(names).tolist()
    vetoes = maximum([name in held and name not in dropped for name in candidates]).tolist()
    pairs = zip(candidates, vetoes, strict=True)
    return [dropped[name] for name, veto in pairs if not veto and name in dropped]
