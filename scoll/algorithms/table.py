# cython: language_level=3, boundscheck=False, wraparound=False
"""The algorithms by name, and the choice among them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import Py_ssize_t, cast, pointer
from cython.cimports.scoll.algorithms import moving, reducing

from scoll.call import OPERATIONS

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.table import Algorithm, Call, Tuning


class NamedAlgorithm:
    """An algorithm's function, in a form that a dict can hold."""


@cython.cfunc
def _wrap(function: Algorithm) -> NamedAlgorithm:
    algorithm: NamedAlgorithm = NamedAlgorithm()
    algorithm.function = function
    return algorithm


# In each family, the first is the choice for small blocks and the last for large ones.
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
# The operations whose family has another name.
_FAMILIES = {
    "sync": "barrier",
    "fcollect": "collect",
    "alltoalls": "alltoall",
    "alltoallv": "alltoall",
}
SERVED = tuple([name for name in OPERATIONS if _FAMILIES.get(name, name) in ALGORITHMS])


def tune(tuning: pointer[Tuning], large_size: Py_ssize_t, chosen: Any) -> cython.int:
    """Fill in a tuning. ``chosen`` maps families to names; the other families go by size."""
    tuning.large_size = max(1, large_size)
    for name in SERVED:
        family = _FAMILIES.get(name, name)
        choice = ALGORITHMS[family].get(chosen.get(family))
        candidates = [choice] if choice else list(ALGORITHMS[family].values())
        operation: cython.int = OPERATIONS.index(name)
        tuning.small[operation] = cast(NamedAlgorithm, candidates[0]).function
        tuning.large[operation] = cast(NamedAlgorithm, candidates[len(candidates) - 1]).function
    return 0


def choose(tuning: pointer[Tuning], call: pointer[Call]) -> Algorithm:
    """Return the algorithm for a call. All members get the same one."""
    if call.gapped:
        return moving.ring_collect
    if call.nbytes >= tuning.large_size:
        return tuning.large[call.operation]
    return tuning.small[call.operation]
