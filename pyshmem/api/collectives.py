# cython: language_level=3
"""Collectives on arrays.

They take any arrays, symmetric or not, and need no barrier before or after. Elements go in C order.
``size`` is how many each PE gives, by default all of its source. ``team`` is by default the world.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from cython.cimports.pyshmem.arguments import collectives
from cython.cimports.pyshmem.core.plans import BEFORE_OWN, OF_ALL, UP_TO_OWN
from cython.cimports.scoll.call import ALLTOALL, ALLTOALLS, BROADCAST, COLLECT, FCOLLECT, REDUCE

from pyshmem.arguments.task import startable
from pyshmem.constants import OP, OP_AND, OP_MAX, OP_MIN, OP_OR, OP_PROD, OP_SUM, OP_XOR

if TYPE_CHECKING:
    from pyshmem.api.team import Team
    from pyshmem.api.types import Buffer, Index

__all__ = [
    "alltoall",
    "alltoalls",
    "and_reduce",
    "barrier_all",
    "broadcast",
    "collect",
    "fcollect",
    "max_reduce",
    "min_reduce",
    "or_reduce",
    "prod_reduce",
    "reduce",
    "sum_exscan",
    "sum_inscan",
    "sum_reduce",
    "sync",
    "sync_all",
    "xor_reduce",
]


@startable
def barrier_all() -> None:
    """Complete this PE's puts and atomics, and wait until all PEs have done so."""
    collectives.barrier_all()


@startable
def sync_all() -> None:
    """Wait until all PEs have called this. It does not complete puts."""
    collectives.sync(None)


@startable
def sync(team: Team | None = None) -> None:
    """Wait until all PEs of ``team`` have called this. It does not complete puts."""
    collectives.sync(team)


@startable
def broadcast(
    target: Buffer, source: Buffer, root: Index, size: Index | None = None, team: Team | None = None
) -> None:
    """Copy the ``source`` of PE ``root`` to the ``target`` of every PE.

    The root's own target is written too, except in an active set.
    """
    collectives.fill(BROADCAST, target, source, root, None, size, team)


@startable
def reduce(
    target: Buffer,
    source: Buffer,
    op: OP | str = OP_SUM,
    size: Index | None = None,
    team: Team | None = None,
) -> None:
    """Combine the sources of all PEs element by element, into the ``target`` of every PE.

    The arithmetic is NumPy's, in the arrays' dtype: integers wrap and NaN propagates. Every PE
    gets the same bits, and so does a rerun with the same layout.
    """
    collectives.fill(REDUCE, target, source, op, OF_ALL, size, team)


@startable
def and_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise bitwise AND of all sources; see ``reduce``."""
    collectives.fill(REDUCE, target, source, OP_AND, OF_ALL, size, team)


@startable
def or_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise bitwise OR of all sources; see ``reduce``."""
    collectives.fill(REDUCE, target, source, OP_OR, OF_ALL, size, team)


@startable
def xor_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise bitwise exclusive OR of all sources; see ``reduce``."""
    collectives.fill(REDUCE, target, source, OP_XOR, OF_ALL, size, team)


@startable
def max_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise maximum of all sources; see ``reduce``."""
    collectives.fill(REDUCE, target, source, OP_MAX, OF_ALL, size, team)


@startable
def min_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise minimum of all sources; see ``reduce``."""
    collectives.fill(REDUCE, target, source, OP_MIN, OF_ALL, size, team)


@startable
def sum_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise sum of all sources; see ``reduce``."""
    collectives.fill(REDUCE, target, source, OP_SUM, OF_ALL, size, team)


@startable
def prod_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise product of all sources; see ``reduce``."""
    collectives.fill(REDUCE, target, source, OP_PROD, OF_ALL, size, team)


@startable
def sum_inscan(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give each PE the element-wise sum of its own source and those of the PEs before it."""
    collectives.fill(REDUCE, target, source, OP_SUM, UP_TO_OWN, size, team)


@startable
def sum_exscan(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give each PE the element-wise sum of the sources of the PEs before it; the first gets 0."""
    collectives.fill(REDUCE, target, source, OP_SUM, BEFORE_OWN, size, team)


@startable
def collect(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Join the sources of all PEs, in their order, in every ``target``. Sizes may differ."""
    collectives.fill(COLLECT, target, source, None, None, size, team)


@startable
def fcollect(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Do as ``collect`` where all PEs give the same number of elements, which is quicker."""
    collectives.fill(FCOLLECT, target, source, None, None, size, team)


@startable
def alltoall(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Send block j of each PE i's ``source`` to block i of PE j's ``target``.

    ``size`` is the elements in a block; by default the source is divided evenly.
    """
    collectives.fill(ALLTOALL, target, source, None, None, size, team)


@startable
def alltoalls(
    target: Buffer,
    source: Buffer,
    tst: Index = 1,
    sst: Index = 1,
    size: Index | None = None,
    team: Team | None = None,
) -> None:
    """Do as ``alltoall`` with every ``sst``-th source element and every ``tst``-th target one.

    All PEs give the same strides.
    """
    collectives.fill(ALLTOALLS, target, source, tst, sst, size, team)
