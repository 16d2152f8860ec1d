# cython: language_level=3
"""Collectives on arrays.

They take any arrays, symmetric or not, and need no barrier before or after. Elements go in C order.
``size`` is how many each PE gives, by default all of its source. ``team`` is by default the world.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, address, declare, pointer
from cython.cimports import numpy as cnp
from cython.cimports.numpy import ndarray
from cython.cimports.pyshmem.arguments import checks, contexts, staging
from cython.cimports.pyshmem.arguments.staging import Plan
from cython.cimports.pyshmem.job import TeamCore, job
from cython.cimports.pyshmem.transport.view import is_dense, select
from cython.cimports.scoll.checking.call_log import Kind
from cython.cimports.scoll.core import call as slots

from pyshmem import call_kinds, errors
from pyshmem.constants import OP, OP_SUM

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

cnp.import_array()

_BARRIER_ALL = declare(Kind, call_kinds.BARRIER_ALL)
_SYNC = declare(Kind, call_kinds.SYNC)
_BROADCAST = declare(Kind, call_kinds.BROADCAST)
_REDUCE = declare(Kind, call_kinds.REDUCE)
_INSCAN = declare(Kind, call_kinds.INSCAN)
_EXSCAN = declare(Kind, call_kinds.EXSCAN)
_COLLECT = declare(Kind, call_kinds.COLLECT)
_COLLECT_COUNTS = declare(Kind, call_kinds.COLLECT_COUNTS)
_FCOLLECT = declare(Kind, call_kinds.FCOLLECT)
_ALLTOALL = declare(Kind, call_kinds.ALLTOALL)
_AND = declare(cython.int, staging.op_index(OP.AND))
_OR = declare(cython.int, staging.op_index(OP.OR))
_XOR = declare(cython.int, staging.op_index(OP.XOR))
_MAX = declare(cython.int, staging.op_index(OP.MAX))
_MIN = declare(cython.int, staging.op_index(OP.MIN))
_SUM = declare(cython.int, staging.op_index(OP.SUM))
_PROD = declare(cython.int, staging.op_index(OP.PROD))


def barrier_all() -> None:
    """Complete this PE's puts and atomics, and wait until all PEs have done so."""
    contexts.release()
    job.world.router.sync(_BARRIER_ALL)


def sync_all() -> None:
    """Wait until all PEs have called this. It does not complete puts."""
    job.team(None).router.sync(_SYNC)


def sync(team: Team | None = None) -> None:
    """Wait until all PEs of ``team`` have called this. It does not complete puts."""
    job.team(team).router.sync(_SYNC)


def broadcast(
    target: Buffer, source: Buffer, root: Index, size: Index | None = None, team: Team | None = None
) -> None:
    """Copy the ``source`` of PE ``root`` to the ``target`` of every PE.

    The root's own target is written too, except in an active set.
    """
    core: TeamCore = job.team(team)
    written: ndarray = checks.writable(target, "target")
    read: ndarray = checks.readable(source, "source")
    plan = declare(Plan)
    _plan(address(plan), slots.BROADCAST, written, read, size, 1)
    plan.first = checks.member(core, root, "root")
    if core.active_set and core.rank == plan.first:
        if not is_dense(address(plan.source)) or checks.field_runs(read.descr) is not None:
            read = read.copy()
        staging.plan(address(plan), slots.BROADCAST, read, plan.count, read, plan.count, plan.count)
        plan.first = core.rank
    staging.run(core, _BROADCAST, address(plan), read.descr, None, written, read)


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
    _reduce(_REDUCE, staging.op_index(op), target, source, size, team)


def and_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise bitwise AND of all sources; see ``reduce``."""
    _reduce(_REDUCE, _AND, target, source, size, team)


def or_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise bitwise OR of all sources; see ``reduce``."""
    _reduce(_REDUCE, _OR, target, source, size, team)


def xor_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise bitwise exclusive OR of all sources; see ``reduce``."""
    _reduce(_REDUCE, _XOR, target, source, size, team)


def max_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise maximum of all sources; see ``reduce``."""
    _reduce(_REDUCE, _MAX, target, source, size, team)


def min_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise minimum of all sources; see ``reduce``."""
    _reduce(_REDUCE, _MIN, target, source, size, team)


def sum_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise sum of all sources; see ``reduce``."""
    _reduce(_REDUCE, _SUM, target, source, size, team)


def prod_reduce(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give every PE the element-wise product of all sources; see ``reduce``."""
    _reduce(_REDUCE, _PROD, target, source, size, team)


def sum_inscan(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give each PE the element-wise sum of its own source and those of the PEs before it."""
    _reduce(_INSCAN, _SUM, target, source, size, team)


def sum_exscan(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Give each PE the element-wise sum of the sources of the PEs before it; the first gets 0."""
    _reduce(_EXSCAN, _SUM, target, source, size, team)


def collect(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Join the sources of all PEs, in their order, in every ``target``. Sizes may differ."""
    core: TeamCore = job.team(team)
    written: ndarray = checks.writable(target, "target")
    read: ndarray = checks.readable(source, "source")
    checks.same_dtype(written, read)
    count: Py_ssize_t = checks.amount(size, checks.size_of(read), "source")
    shares: ndarray = staging.share_with_all(
        core, _COLLECT_COUNTS, read.descr, count, checks.size_of(written), 0
    )
    total: Py_ssize_t = staging.total_of(shares)
    member: cython.int
    for member in range(core.size):  # all raise, or none
        room: Py_ssize_t = staging.shares_in(shares)[member].most
        if room < total:
            checks.holds(room, total, f"the target of PE {member}")
    staging.collect_rows(core, _COLLECT, written, read, shares, 1)


def fcollect(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Do as ``collect`` where all PEs give the same number of elements, which is quicker."""
    core: TeamCore = job.team(team)
    written: ndarray = checks.writable(target, "target")
    read: ndarray = checks.readable(source, "source")
    plan = declare(Plan)
    _plan(address(plan), slots.FCOLLECT, written, read, size, core.size)
    staging.run(core, _FCOLLECT, address(plan), read.descr, None, written, read)


def alltoall(
    target: Buffer, source: Buffer, size: Index | None = None, team: Team | None = None
) -> None:
    """Send block j of each PE i's ``source`` to block i of PE j's ``target``.

    ``size`` is the elements in a block; by default the source is divided evenly.
    """
    _alltoall(slots.ALLTOALL, target, source, 1, 1, size, team)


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
    target_stride: Py_ssize_t = checks.at_least(1, tst, "tst")
    source_stride: Py_ssize_t = checks.at_least(1, sst, "sst")
    _alltoall(slots.ALLTOALLS, target, source, target_stride, source_stride, size, team)


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _plan(
    plan: pointer[Plan],
    slot: cython.int,
    target: ndarray,
    source: ndarray,
    size: object,
    blocks: cython.int,
) -> cython.int:
    """Check a call in which the target gets ``blocks`` times what the source gives."""
    checks.same_dtype(target, source)
    count: Py_ssize_t = checks.amount(size, checks.size_of(source), "source")
    checks.holds(checks.size_of(target), count * blocks, "target")
    staging.plan(plan, slot, target, count * blocks, source, count, count)
    return 0


@cython.cfunc
@cython.exceptval(-1)
def _reduce(
    kind: Kind, op: cython.int, target: object, source: object, size: object, team: object
) -> cython.int:
    core: TeamCore = job.team(team)
    written: ndarray = checks.writable(target, "target")
    read: ndarray = checks.readable(source, "source")
    plan = declare(Plan)
    _plan(address(plan), slots.REDUCE if kind is _REDUCE else slots.SCAN, written, read, size, 1)
    plan.first = op if kind is _REDUCE else kind is _EXSCAN
    reducer = staging.reducer_for(op, read.descr)
    return staging.run(core, kind, address(plan), read.descr, reducer, written, read)


@cython.cfunc
@cython.exceptval(-1)
def _alltoall(
    slot: cython.int,
    target: object,
    source: object,
    tst: Py_ssize_t,
    sst: Py_ssize_t,
    size: object,
    team: object,
) -> cython.int:
    core: TeamCore = job.team(team)
    written: ndarray = checks.writable(target, "target")
    read: ndarray = checks.readable(source, "source")
    checks.same_dtype(written, read)
    given: Py_ssize_t = checks.blocks_in(read, sst, 1)
    count: Py_ssize_t = checks.amount(size, given // core.size, "the source, for each PE,")
    if size is None and count * core.size != given:
        raise errors.SizeError(
            f"the source's {given} elements do not divide among {core.size} PEs; "
            "pad it, or give size="
        )
    given = count * core.size
    checks.holds(checks.blocks_in(written, tst, 1), given, "target")
    plan = declare(Plan)
    staging.plan(address(plan), slot, written, given, read, given, count)
    if slot == slots.ALLTOALL:
        return staging.run(core, _ALLTOALL, address(plan), read.descr, None, written, read)
    select(address(plan.target), tst, 1)
    select(address(plan.source), sst, 1)
    plan.first, plan.second = tst, sst
    return staging.run_strided(core, address(plan), read.descr, (written, read))
