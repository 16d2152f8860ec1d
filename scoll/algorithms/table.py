# cython: language_level=3, boundscheck=False, wraparound=False
"""The algorithms by name, and the choice among them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import Py_ssize_t, address, cast, declare, p_void, pointer, size_t
from cython.cimports.scoll.algorithms import (
    alltoall,
    halving,
    moving,
    reduce_scatter,
    reducing,
    rooted,
)
from cython.cimports.scoll.algorithms.blocks import doublings
from cython.cimports.scoll.call import Traits, traits

from scoll.call import OPERATIONS

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.table import Algorithm, Call, Tuning

_MESSAGE = declare(cython.double, 4096)  # bytes that take as long to move as a message to start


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
    "broadcast": {
        "binomial": _wrap(moving.binomial_broadcast),
        "scatter_allgather": _wrap(moving.scatter_allgather_broadcast),
    },
    "reduce": {
        "recursive_doubling": _wrap(reducing.doubling_reduce),
        "ring": _wrap(reducing.ring_reduce),
        "recursive_halving": _wrap(halving.halving_reduce),
    },
    "scan": {"recursive_doubling": _wrap(reducing.doubling_scan)},
    "collect": {
        "recursive_doubling": _wrap(moving.doubling_collect),
        "ring": _wrap(moving.ring_collect),
    },
    "alltoall": {
        "bruck": _wrap(alltoall.bruck_alltoall),
        "pairwise": _wrap(alltoall.pairwise_alltoall),
    },
    "reduce_scatter": {
        "recursive_halving": _wrap(halving.halving_reduce_scatter),
        "pairwise": _wrap(reduce_scatter.pairwise_reduce_scatter),
    },
    "reduce_to": {"binomial": _wrap(rooted.binomial_reduce_to)},
    "gather": {"binomial": _wrap(rooted.binomial_gather), "linear": _wrap(rooted.linear_gather)},
    "scatter": {"binomial": _wrap(rooted.binomial_scatter), "linear": _wrap(rooted.linear_scatter)},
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


def name_of(operation: str, function: int) -> str:
    """Name the algorithm for an operation whose ``function`` has this address."""
    for name, algorithm in ALGORITHMS[_FAMILIES.get(operation, operation)].items():
        if cast(size_t, cast(p_void, cast(NamedAlgorithm, algorithm).function)) == function:
            return name
    raise LookupError(f"{operation} has no such algorithm")


def choose(tuning: pointer[Tuning], call: pointer[Call]) -> Algorithm:
    """Return the algorithm for a call, by its size and its members. All of them get the same."""
    small: Algorithm = tuning.small[call.operation]
    large: Algorithm = tuning.large[call.operation]
    if call.gapped:
        return moving.ring_collect
    if small == large:
        return small
    # Only among many members does a message for each take over twice the steps of a tree.
    many: cython.bint = call.size - 1 > 2 * doublings(call.size)
    trait: pointer[Traits] = address(traits[call.operation])
    if trait.gathers and trait.scatters:
        return small if many and _bruck_is_cheaper(call) else large
    if trait.scatters or (trait.gathers and trait.to_root):  # the trees copy blocks on their way
        return small if many and call.nbytes <= _MESSAGE else large
    if call.nbytes < tuning.large_size:
        return small
    if trait.rooted and call.size == 2:  # to scatter would only cut the one message in two
        return small
    return small if trait.gathers and many else large  # a ring spares a collect no bytes


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _bruck_is_cheaper(call: pointer[Call]) -> cython.bint:
    """Weigh the messages that Bruck's alltoall saves against the bytes that it adds."""
    if call.incoming and not call.nbytes:  # no message at all is cheaper still
        return False
    block: cython.double = call.nbytes
    bruck: cython.double = doublings(call.size) * (_MESSAGE + call.size // 2 * block)
    return bruck < (call.size - 1) * (_MESSAGE + block)
