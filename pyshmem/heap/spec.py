"""What a PE asks of the heap, and for whom."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

LINE = 64

# Returns the element-wise maximum of the int64 that each member of a team gives. It is collective.
Maximum = Callable[[Any], NDArray[np.int64]]


class Holders:
    """The members of the team that made an allocation. This outlives the team.

    ``key`` is the same on all of them and on no other team. ``pes`` has their numbers in the job
    of ``job_size``, and is None for the world.
    """

    def __init__(self, team: Any, key: int, pes: NDArray[np.intc] | None, job_size: int) -> None:
        self.team, self.key, self.pes = team, key, pes
        self.rank: int = team.rank
        self.size: int = team.size
        self.everyone = self.size == job_size
        self.drops_seen = -1  # how many allocations this PE had ever dropped at their latest vote
        self._job_size = job_size

    @cached_property
    def ranks(self) -> NDArray[np.int32] | None:
        """The rank of each PE of the job, or -1. It is None where each PE's rank is its number."""
        if self.pes is None:
            return None
        ranks = np.full(self._job_size, -1, np.int32)
        ranks[self.pes] = np.arange(self.size)
        return ranks

    def include(self, others: Holders) -> bool:
        """Tell whether all the ``others`` are among these."""
        if self.everyone or self.key == others.key:
            return True
        ranks: Any = self.ranks
        return others.size <= self.size and bool((ranks[others.pes] >= 0).all())

    def gather(self, number: int, maximum: Maximum) -> NDArray[np.int64]:
        """Return the ``number`` of each member, which is not negative."""
        numbers = np.zeros(self.size, np.int64)
        numbers[self.rank] = number
        return maximum(numbers)


class ExtentSpec(NamedTuple):
    """An array of ``nbytes`` on this PE. Both tables go by rank.

    An uneven array has the bytes of a ``row``, and the ``sizes`` of all members. A shared one lies
    in the heap of one member of each node: ``homes`` tells where in each member's node that heap
    starts, and each of the other members there is a ``guest``.
    """

    holders: Holders
    nbytes: int
    align: int
    row: int = 0
    sizes: NDArray[np.int64] | None = None
    homes: NDArray[np.int64] | None = None
    guest: bool = False

    @property
    def size(self) -> int:
        """The bytes of addresses that it takes in the heap of every member."""
        most = self.nbytes if self.sizes is None else int(self.sizes.max())
        return round_up(max(most, self.row, 1), LINE)

    @property
    def charge(self) -> int:
        """The bytes of memory that it takes in this PE's heap."""
        return 0 if self.guest else round_up(self.nbytes, LINE)


def round_up(size: int, unit: int) -> int:
    """Return the first multiple of ``unit`` from ``size`` on."""
    return size + -size % unit
