# cython: language_level=3
"""From Python's arguments to the core's plans, for barriers and collectives that fill a target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments import checks, contexts, integers
from cython.cimports.pyshmem.arguments.task import (
    Task,
    describe_arrays,
    new_task,
    starting,
    task_on,
)
from cython.cimports.pyshmem.core import collectives, plans
from cython.cimports.pyshmem.core.failures import ALL_ELEMENTS, raise_for
from cython.cimports.pyshmem.core.operators import OP_MAX, OP_SUM, loop_for
from cython.cimports.pyshmem.core.staging import Collective
from cython.cimports.pyshmem.job import job
from cython.cimports.scoll.call import ALLTOALL, BROADCAST, COLLECT, FCOLLECT, REDUCE, Call
from cython.cimports.scoll.core.request import run
from cython.cimports.scoll.platform.status import OK, RAISED

from pyshmem import call_kinds
from pyshmem.constants import OP

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.collectives import DType, Kind, TeamCore, ndarray

cnp.import_array()

_OPS = declare(dict, {op: index for index, op in enumerate(OP)})
_SUM = declare(object, OP.SUM)
_SUM_BY_NAME = declare(object, "sum")
_BARRIER_ALL = declare(Kind, call_kinds.BARRIER_ALL)
_SYNC = declare(Kind, call_kinds.SYNC)
_STRANDED: list[Any] = []  # the sources of failed calls, which MPI or other PEs may yet read


def op_index(op: object) -> cython.int:
    """Return the position of an ``op`` argument in ``OP``."""
    return OP_SUM if op is _SUM or op is _SUM_BY_NAME else integers.named(_OPS, op, "op")


def barrier_all() -> object:
    if not starting():
        contexts.completed(collectives.barrier_all(address(job.world.state)))
        return None
    task: Task = new_task(None)
    contexts.release()
    task.plan_sync(_BARRIER_ALL, None, 0, 0, 0)
    return task.run(NULL)


def sync(team: object) -> object:
    if not starting():
        core: TeamCore = job.team(team)
        raise_for(collectives.sync(address(core.state)))
        return None
    task: Task = new_task(team)
    task.plan_sync(_SYNC, None, 0, 0, 0)
    return task.run(NULL)


def fill(
    operation: cython.int,
    target: object,
    source: object,
    first: object,
    second: object,
    size: object,
    team: object,
) -> object:
    """Make a collective that fills a target.

    ``first`` and ``second`` are a broadcast's root, a reduction's op and scope, or two strides.
    """
    task: Task = new_task(team) if starting() else None
    core: TeamCore = job.team(team)
    written: ndarray = checks.writable(target, "target")
    read: ndarray = checks.readable(source, "source")
    checks.same_dtype(written, read)
    if task is not None or read.descr.type_num == cnp.NPY_VOID:
        task = task_on(core) if task is None else task
        task.set_arrays(written, read)
        raise_for(_plan(address(task.collective), operation, first, second, size))
        return task.run(NULL)
    # A task would be a tenth of the time of a small call, which needs none unless it is started.
    collective = declare(Collective)
    collective.team = address(core.state)
    describe_arrays(address(collective), written, read)
    raise_for(_plan(address(collective), operation, first, second, size))
    collective.request.owner = cast(p_void, written)
    status: cython.int = run(address(collective.request))
    if status != OK and core.router.failure is not None:
        _STRANDED.append(read)
    raise_for(status)
    return None


@cython.cfunc
@cython.inline
@cython.exceptval(1)
def _plan(
    collective: pointer[Collective], operation: cython.int, first: Any, second: Any, given: object
) -> cython.int:
    """Return the core's status."""
    size: Py_ssize_t = ALL_ELEMENTS
    if given is not None:
        size = max(integers.whole(given, "size"), ALL_ELEMENTS + 1)
    if operation == REDUCE:
        return plans.plan_reduce(collective, second, op_index(first), NULL, size)
    if operation == BROADCAST:
        return plans.plan_broadcast(collective, integers.whole(first, "root"), size)
    if operation == FCOLLECT:
        return plans.plan_fcollect(collective, size)
    if operation == ALLTOALL:
        return plans.plan_alltoall(collective, size)
    if operation == COLLECT:
        return plans.plan_collect(collective, size)
    tst: Py_ssize_t = integers.whole(first, "tst")
    return plans.plan_alltoalls(collective, tst, integers.whole(second, "sst"), size)


def maximum(
    team: TeamCore,
    kind: Kind,
    dtype: DType | None,
    count: int64_t,
    first: int64_t,
    second: int64_t,
    numbers: object,
) -> Any:
    """Return the element-wise maximum of the members' integers, in one of the library's own calls.

    The members must agree on the arguments from ``kind`` to ``second``.
    """
    task: Task = task_on(team)
    words: ndarray = np.array(numbers, np.int64)
    data: p_char = cnp.PyArray_BYTES(words)
    task.result = words
    task.plan_sync(kind, dtype, count, first, second)
    task.plan_bytes(REDUCE, data, data, cnp.PyArray_NBYTES(words), words.descr)
    call: pointer[Call] = address(task.collective.request.call)
    call.loop = loop_for(OP_MAX, cnp.NPY_INT64, call.dtype)
    raise_for(0 if call.loop else RAISED)
    return task.run(NULL)
