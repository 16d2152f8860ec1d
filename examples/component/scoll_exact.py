"""A third-party component whose sums of doubles are rounded once, whatever the order of the PEs.

After ``pip install ./examples/component`` it serves every program in that environment.
"""

import math

import numpy as np

import scoll


class ExactSums(scoll.Module):
    """Fills one slot. The other collectives stay with the components below."""

    def __init__(self, group: scoll.Group) -> None:
        self.group = group

    def reduce(self, target: np.ndarray, source: np.ndarray, ufunc: np.ufunc) -> object:
        if ufunc is not np.add or source.dtype != np.float64:
            return NotImplemented  # all members pass it down, before any has communicated
        terms = np.empty((self.group.size, source.size))
        self.group.comm.Allgather(source, terms)
        target[:] = terms.sum(axis=0)
        finite = np.isfinite(target)  # fsum refuses the others
        target[finite] = [math.fsum(column) for column in terms.T[finite]]
        return None


class Exact(scoll.Component):
    """Correctly rounded sums of doubles."""

    name = "exact"  # which also gives it SCOLL_EXACT_PRIORITY, _ENABLE and _NP
    default_priority = 95

    def query(self, group: scoll.Group, settings: scoll.Settings) -> scoll.Module | None:
        return ExactSums(group) if group.size > 2 else None  # two terms are rounded once anyway
