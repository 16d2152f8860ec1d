# cython: language_level=3
"""From Python's arguments to the core's plans, for barriers and collectives that fill a target."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments import checks, contexts, integers
from cython.cimports.pyshmem.arguments.task import Task, new_task, starting, task_on
from cython.cimports.pyshmem.core import collectives, plans
from cython.cimports.pyshmem.core.failures import ALL_ELEMENTS, raise_for
from cython.cimports.pyshmem.core.operators import OP_MAX, OP_SUM, loop_for
from cython.cimports.pyshmem.job import job
from cython.cimports.scoll.call import REDUCE, Call
from cython.cimports.scoll.platform.status import RAISED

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


@cython.cfunc
def _task_for(target: object, source: object, team: object) -> Task:
    """Check the arguments that all of these take, and describe them to the core."""
    task: Task = new_task(team)
    written: ndarray = checks.writable(target, "target")
    read: ndarray = checks.readable(source, "source")
    checks.same_dtype(written, read)
    task.set_arrays(written, read)
    return task


@cython.cfunc
@cython.inline
@cython.exceptval(-2, check=True)
def _size(size: object) -> Py_ssize_t:
    return ALL_ELEMENTS if size is None else max(integers.whole(size, "size"), ALL_ELEMENTS + 1)


def broadcast(target: object, source: object, root: object, size: object, team: object) -> object:
    task: Task = _task_for(target, source, team)
    first: Py_ssize_t = integers.whole(root, "root")
    raise_for(plans.plan_broadcast(address(task.collective), first, _size(size)))
    return task.run(NULL)


def reduce(
    scope: cython.int, op: object, target: object, source: object, size: object, team: object
) -> object:
    task: Task = _task_for(target, source, team)
    raise_for(plans.plan_reduce(address(task.collective), scope, op_index(op), NULL, _size(size)))
    return task.run(NULL)


def collect(target: object, source: object, size: object, team: object) -> object:
    task: Task = _task_for(target, source, team)
    raise_for(plans.plan_collect(address(task.collective), _size(size)))
    return task.run(NULL)


def fcollect(target: object, source: object, size: object, team: object) -> object:
    task: Task = _task_for(target, source, team)
    raise_for(plans.plan_fcollect(address(task.collective), _size(size)))
    return task.run(NULL)


def alltoall(target: object, source: object, size: object, team: object) -> object:
    task: Task = _task_for(target, source, team)
    raise_for(plans.plan_alltoall(address(task.collective), _size(size)))
    return task.run(NULL)


def alltoalls(
    target: object, source: object, tst: object, sst: object, size: object, team: object
) -> object:
    task: Task = _task_for(target, source, team)
    target_stride: Py_ssize_t = integers.whole(tst, "tst")
    source_stride: Py_ssize_t = integers.whole(sst, "sst")
    raise_for(
        plans.plan_alltoalls(address(task.collective), target_stride, source_stride, _size(size))
    )
    return task.run(NULL)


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
