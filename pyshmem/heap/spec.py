"""What a PE asks of the heap, and for whom."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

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


class ExtentSpec:
    """An array of ``nbytes`` on this PE. Both tables go by rank.

    It takes ``size`` bytes of addresses in the heap of every member, and ``charge`` bytes of memory
    in this PE's.
    """

    row = 0
    sizes: NDArray[np.int64] | None = None
    homes: NDArray[np.int64] | None = None

    def __init__(self, holders: Holders, nbytes: int, align: int) -> None:
        self.holders, self.nbytes, self.align = holders, nbytes, align
        self.charge = round_up(nbytes, LINE)
        self.size = self.charge or LINE

    def make_uneven(self, row: int, sizes: NDArray[np.int64]) -> None:
        """Give it the bytes of a row, and those of each member's array."""
        self.row, self.sizes = row, sizes
        self.size = round_up(max(int(sizes.max()), row, 1), LINE)

    def make_shared(self, homes: NDArray[np.int64], here: bool) -> None:
        """Put it in one heap of each node, which is this PE's if ``here``.

        ``homes`` tells where in each member's node that heap starts.
        """
        self.homes = homes
        self.charge = self.charge if here else 0


def round_up(size: int, unit: int) -> int:
    """Return the first multiple of ``unit`` from ``size`` on."""
    return size + -size % unit
