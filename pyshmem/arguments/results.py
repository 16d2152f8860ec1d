# cython: language_level=3
"""What the collectives on values share: reading ``x`` in turn, and getting the result to ``out``.

``task.out`` is the caller's array for as long as the result has yet to get there. A collective
writes it directly if ``target_for`` finds that it fits. Otherwise the result is made in a new
array, and copied or refused when the collective is over, so that the members stay in step.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.pyshmem.arguments import checks, values
from cython.cimports.scoll.call import Call
from cython.cimports.scoll.checking.call_log import counted
from cython.cimports.scoll.core.request import Request, count_as
from cython.cimports.scoll.platform.status import OK, hold

from pyshmem import call_kinds, errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.results import Continuation, Kind, Task, ndarray

cnp.import_array()

# Those in which other members decide how many rows come, so that `out` may have some to spare.
_ROWS_UNKNOWN = declare(
    set,
    {
        call_kinds.ALLGATHER,
        call_kinds.ALLTOALLV,
        call_kinds.EXCHANGE,
        call_kinds.GATHER,
        call_kinds.SCATTER,
    },
)


def set_up(task: Task, kind: Kind, root: cython.int, out: object) -> cython.int:
    """Say what the call is. ``root`` is -1 if it has none, and any op has to be chosen by now."""
    task.kind, task.root = kind, root
    task.agreed = cast(cython.longlong, max(root, 0)) << 32 | task.op
    if out is not None:
        task.out = checks.writable(out, "out")
    return 0


def read_in_turn(task: Task, reader: Continuation) -> cython.int:
    """Have ``reader(task)`` fill the planned call's source from the caller's array.

    That is done at once, unless the team has started requests, which may yet write the array.
    """
    request: pointer[Request] = address(task.collective.request)
    if not request.router.backlog:
        reader(task)
        return 0
    task.reader, task.step_after_reading = reader, request.step
    request.step, request.context = _step_reading, cast(p_void, task)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _step_reading(request: pointer[Request]) -> cython.int:
    status: cython.int = _read(request)
    return request.step(request) if status == OK else status


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _read(request: pointer[Request]) -> cython.int:
    task: Task = cast(Task, request.context)
    request.step = task.step_after_reading
    try:
        task.reader(task)
    except BaseException as error:
        return hold(error)
    return OK


def target_for(task: Task, like: ndarray, rows: Py_ssize_t) -> ndarray:
    """Return ``task.out`` if it suits ``values.rows_like(like, rows)``, or else that new array."""
    if task.out is None:
        return values.rows_like(like, rows)
    out: ndarray = task.out
    ndim: cython.int = max(cnp.PyArray_NDIM(like), rows >= 0)
    fits: cython.bint = cnp.PyArray_NDIM(out) == ndim and (
        out.descr is like.descr or cnp.PyArray_EquivTypes(out.descr, like.descr)
    )
    axis: cython.int
    for axis in range(rows >= 0, ndim):
        fits = fits and cnp.PyArray_DIM(out, axis) == cnp.PyArray_DIM(like, axis)
    if fits and rows >= 0 and cnp.PyArray_DIM(out, 0) != rows:
        fits = cnp.PyArray_DIM(out, 0) > rows and task.kind in _ROWS_UNKNOWN
        out = task.out[:rows]
    if not fits:
        return values.rows_like(like, rows)
    task.out = None
    return out


def check_out(task: Task, like: ndarray) -> cython.int:
    """Refuse an ``out`` that ``target_for`` has passed over for an array such as ``like``."""
    if task.out is None:
        return 0
    out, result = task.out, cast(object, like)
    if out.dtype != result.dtype:
        raise errors.DTypeError(f"out has dtype {out.dtype}, but the result has {result.dtype}")
    raise errors.SizeError(f"out has shape {out.shape}, but the result has {result.shape}")


def delivered(task: Task, result: object) -> object:
    """Return the result of a collective that is over, in ``task.out`` if that is waiting for it."""
    if task.out is None or result is None:
        return result
    if type(result) is tuple:  # rows, and their counts
        return delivered(task, cast(tuple, result)[0]), cast(tuple, result)[1]
    array: ndarray = np.asarray(result)
    target: ndarray = target_for(task, array, values.rows_in(array) if array.ndim else -1)
    check_out(task, array)
    written, read = checks.parts(target) or [target], checks.parts(array) or [array]
    for to, fro in zip(written, read, strict=True):
        to[...] = fro
    return target


def finish(task: Task) -> object:
    """Make the last call of a collective, which fills ``task.result``."""
    return task.run(NULL) if task.out is None else task.run(_deliver)


@cython.cfunc
def _deliver(task: Task) -> object:
    return delivered(task, task.result)


def follow(task: Task, steps: object) -> object:
    """Do as ``task.follow``, and deliver the result."""
    return task.follow(steps if task.out is None else _delivering(task, steps))


def _delivering(task: Task, steps: Any) -> Generator[None, None, Any]:
    out, task.out = task.out, None  # which no step on the way may take
    result = yield from steps
    task.out = out
    return delivered(task, result)


def count_whole(task: Task, kind: Kind, operation: cython.int, nbytes: Py_ssize_t) -> cython.void:
    """Count for the monitor a collective whose data has gone in calls that it does not count.

    An operation that scatters needs the call's ``outgoing`` set.
    """
    request: pointer[Request] = address(task.collective.request)
    if request.began and counted[kind.index]:
        call: pointer[Call] = address(request.call)
        call.operation, call.root, call.incoming = operation, task.root, NULL
        count_as(request, kind.index, nbytes)
