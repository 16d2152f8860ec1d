# cython: language_level=3
"""A collective that is called from Python, written once for its blocking and its started form.

A public collective gets a ``Task`` from ``new_task`` before it does anything else, plans a call in
it, and ends with one of these:

- ``return task.run(NULL)``, after setting ``task.result``;
- ``return task.run(then)``, where ``then(task)`` goes on when the call has ended;
- ``return task.follow(generator)``, where the generator yields after each plan that it makes, and
  returns the result.

As a rule these block. Under ``start`` they return None at once, and the rest happens as the calls
end, in any thread. Each call is an entry of the team's call log.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.ref import Py_DECREF
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments import checks
from cython.cimports.pyshmem.core.failures import raise_for
from cython.cimports.pyshmem.core.staging import ElementType, plan, plan_call
from cython.cimports.pyshmem.job import job
from cython.cimports.pyshmem.transport.view import view_of
from cython.cimports.scoll.call import Part, aim
from cython.cimports.scoll.checking.codes import dtype_code
from cython.cimports.scoll.core import background, request
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, hold

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.task import (
        BackgroundRequest,
        Collective,
        Continuation,
        DType,
        Kind,
        PyIter_Send,
        PyObject,
        TeamCore,
        ndarray,
    )

cnp.import_array()

F = TypeVar("F")

STARTABLE: set[Any] = set()


def startable(function: F) -> F:
    """Let ``start`` take a compiled function or method that is written as described above."""
    STARTABLE.add(function)
    return function


@cython.no_gc
@cython.freelist(8)
@cython.cclass
class Task:
    """One collective of Python's, with all that has to live until it ends."""

    def set_dtype(self, dtype: DType) -> cython.int:
        """Describe the elements to the core."""
        element: pointer[ElementType] = address(self.collective.element)
        _describe_dtype(element, dtype)
        if dtype.type_num == cnp.NPY_VOID and (runs := checks.field_runs(dtype)) is not None:
            self.fields = np.array(runs, np.intp)
            element.fields = cast(pointer[Part], cnp.PyArray_DATA(self.fields))
            element.field_count = len(runs)
        return 0

    def set_arrays(self, target: ndarray, source: ndarray) -> cython.int:
        """Describe two arrays of one dtype to the core, and keep them."""
        collective: pointer[Collective] = address(self.collective)
        if self.background:  # a view borrows its array's shape, to which the caller could assign
            target, source = _own_shape(target), _own_shape(source)
        describe_arrays(collective, target, source)
        self.target, self.source = target, source
        return self.set_dtype(source.descr) if source.descr.type_num == cnp.NPY_VOID else 0

    def plan_sync(
        self, kind: Kind, dtype: DType | None, count: int64_t, first: int64_t, second: int64_t
    ) -> cython.int:
        """Plan a sync in which the members must agree on these arguments."""
        self.collective.element.code = dtype_code(dtype)
        plan(address(self.collective), kind.index, count, first, second)
        return 0

    def plan_bytes(
        self,
        operation: cython.int,
        target: p_char,
        source: p_char,
        nbytes: Py_ssize_t,
        dtype: DType,
    ) -> cython.int:
        """Turn the planned sync into a call on flat buffers, which the task has to keep alive."""
        aim(address(self.collective.request.call), operation, target, source, nbytes)
        self.collective.request.call.dtype = dtype_code(dtype)
        return 0

    def plan_arrays(
        self,
        kind: Kind,
        operation: cython.int,
        target: ndarray,
        source: ndarray,
        count: int64_t,
        first: int64_t,
        second: int64_t,
    ) -> cython.int:
        """Plan a call on the whole of any two arrays, in blocks of ``count`` elements.

        The caller then sets what else the operation needs in ``collective.request.call``.
        """
        self.set_arrays(target, source)
        collective: pointer[Collective] = address(self.collective)
        plan(collective, kind.index, count, first, second)
        plan_call(collective, operation, collective.target.count, collective.source.count, count)
        return 0

    def run(self, then: Continuation) -> object:
        """Make the planned call, and go on with ``then`` unless that is NULL."""
        self.collective.request.owner = cast(p_void, self)
        if self.background:
            self.planned, self.then = True, then
            return None
        raise_for(request.run(address(self.collective.request)))
        return then(self) if then else self.result

    def follow(self, steps: object) -> object:
        """Make the calls that a generator plans."""
        outcome = declare(pointer[PyObject])
        while PyIter_Send(steps, None, address(outcome)):
            Py_DECREF(cast(object, outcome))
            if self.background:
                self.steps = steps
                return self.run(_follow_on)
            self.run(NULL)
        result = cast(object, outcome)
        Py_DECREF(result)
        return result


class StartedTask(BackgroundRequest):
    """A task in its team's queue."""


def describe_arrays(
    collective: pointer[Collective], target: ndarray, source: ndarray
) -> cython.int:
    """Describe two arrays of one dtype, but for the gaps that records may have."""
    view_of(address(collective.target), target, checks.size_of(target))
    view_of(address(collective.source), source, checks.size_of(source))
    return _describe_dtype(address(collective.element), source.descr)


@cython.cfunc
@cython.inline
@cython.exceptval(-1)
def _describe_dtype(element: pointer[ElementType], dtype: DType) -> cython.int:
    element.code, element.number = dtype_code(dtype), dtype.type_num
    element.swapped, element.fields = not cnp.PyArray_ISNBO(dtype.byteorder), NULL
    return 0


@cython.cfunc
def _own_shape(array: ndarray) -> ndarray:
    return array if cnp.PyArray_IS_C_CONTIGUOUS(array) else cast(object, array).view()


@cython.cfunc
def _follow_on(task: Task) -> object:
    steps, task.steps = task.steps, None  # they refer to the task
    return task.follow(steps)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _resume(owner: p_void) -> cython.int:
    started: StartedTask = cast(StartedTask, owner)
    task: Task = started.task
    task.planned = False
    try:
        outcome = task.then(task)
    except BaseException as error:
        return hold(error)
    if task.planned:
        if not task.then:
            started.queued.resume = NULL
        return IN_PROGRESS
    task.result = outcome
    return OK


def new_task(team: object) -> Task:
    """Return the task for a call with this ``team`` argument."""
    global handover
    if not handover:  # type: ignore[name-defined]
        return task_on(job.team(team))
    task: Task = cast(Task, handover)  # type: ignore[name-defined]
    handover = NULL  # type: ignore[name-defined]
    task.team = job.team(team)
    task.collective.team = address(task.team.state)
    return task


def task_on(team: TeamCore) -> Task:
    """Return a task that blocks."""
    task: Task = Task.__new__(Task)
    task.team, task.collective.team = team, address(team.state)
    return task


def starting() -> cython.bint:
    """Tell whether ``start`` is making this thread's call. If not, a call can do without a task."""
    return handover != NULL  # type: ignore[name-defined]


def launch(
    started: StartedTask, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> cython.int:
    """Have a startable function plan its first call in a new task, and queue that."""
    global handover
    task: Task = Task.__new__(Task)
    task.background, started.task = True, task
    handover = cast(pointer[PyObject], task)  # type: ignore[name-defined]
    try:
        outcome = function(*args, **kwargs) if kwargs else function(*args)
        if not task.planned:
            task.result, started.queued.ended = outcome, 1
            return 0
        if task.then:
            started.queued.resume = _resume
        background.submit(started, address(task.collective.request))
    except BaseException:
        if started.queue is None:
            task.steps = None
        raise
    finally:
        handover = NULL  # type: ignore[name-defined]
    return 0
