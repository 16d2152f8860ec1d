# cython: language_level=3
"""The blocking collectives, for callers that have only pointers.

Python's calls make the same plans, so the two match each other and fail in the same ways. A view
describes a whole array, ``size`` may be ``ALL_ELEMENTS``, and each function returns a status.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.core import ordering, plans, scalars
from cython.cimports.pyshmem.core.failures import BAD_PE, BAD_TEAM, NOT_RUNNING, refuse
from cython.cimports.pyshmem.core.scalars import PYTHON_SCALAR
from cython.cimports.pyshmem.core.staging import Collective
from cython.cimports.pyshmem.core.state import state
from cython.cimports.scoll.core.request import Request, dispatch_or_call_roll, prepare, run
from cython.cimports.scoll.platform.status import OK, hold

from pyshmem import call_kinds, errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.collectives import ElementType, Number, TeamState, View

cnp.import_array()

# The rest of an allreduce or a bcast whose first call does not settle it. The layer above, which
# knows Python's values, enters them here.
CONTINUATIONS: dict[str, Any] = {}

_SYNC = declare(cython.int, call_kinds.SYNC.index)
_BARRIER_ALL = declare(cython.int, call_kinds.BARRIER_ALL.index)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _usable(team: pointer[TeamState]) -> cython.bint:
    return state.running and team != NULL and team.router != NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unusable() -> cython.int:
    return BAD_TEAM if state.running else NOT_RUNNING


def sync_as(
    team: pointer[TeamState],
    kind: cython.int,
    dtype: uint64_t,
    count: int64_t,
    first: int64_t,
    second: int64_t,
    enabling: cython.bint,
) -> cython.int:
    """Wait for all members, who must give the same arguments.

    Without ``enabling``, no module is enabled just for this.
    """
    if not _usable(team):
        return _unusable()
    request = declare(Request)
    prepare(address(request), team.router, kind, dtype, count, first, second)
    if not enabling:
        request.step = dispatch_or_call_roll
    return run(address(request))


def sync(team: pointer[TeamState]) -> cython.int:
    return sync_as(team, _SYNC, 0, 0, 0, 0, True)


def barrier_all(world: pointer[TeamState]) -> cython.int:
    if not _usable(world):
        return _unusable()
    return ordering.release() or sync_as(world, _BARRIER_ALL, 0, 0, 0, 0, True)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _set_up(
    collective: pointer[Collective],
    team: pointer[TeamState],
    target: pointer[View],
    source: pointer[View],
    element: pointer[ElementType],
) -> cython.int:
    collective.team, collective.element = team, element[0]
    collective.target, collective.source = target[0], source[0]
    return OK if _usable(team) else _unusable()


def broadcast(
    team: pointer[TeamState],
    target: pointer[View],
    source: pointer[View],
    element: pointer[ElementType],
    root: Py_ssize_t,
    size: Py_ssize_t,
) -> cython.int:
    collective = declare(Collective)
    return (
        _set_up(address(collective), team, target, source, element)
        or plans.plan_broadcast(address(collective), root, size)
        or run(address(collective.request))
    )


def reduce(
    team: pointer[TeamState],
    target: pointer[View],
    source: pointer[View],
    element: pointer[ElementType],
    scope: cython.int,
    op: cython.int,
    size: Py_ssize_t,
) -> cython.int:
    collective = declare(Collective)
    return (
        _set_up(address(collective), team, target, source, element)
        or plans.plan_reduce(address(collective), scope, op, NULL, size)
        or run(address(collective.request))
    )


def collect(
    team: pointer[TeamState],
    target: pointer[View],
    source: pointer[View],
    element: pointer[ElementType],
    size: Py_ssize_t,
) -> cython.int:
    collective = declare(Collective)
    return (
        _set_up(address(collective), team, target, source, element)
        or plans.plan_collect(address(collective), size)
        or run(address(collective.request))
    )


def fcollect(
    team: pointer[TeamState],
    target: pointer[View],
    source: pointer[View],
    element: pointer[ElementType],
    size: Py_ssize_t,
) -> cython.int:
    collective = declare(Collective)
    return (
        _set_up(address(collective), team, target, source, element)
        or plans.plan_fcollect(address(collective), size)
        or run(address(collective.request))
    )


def alltoall(
    team: pointer[TeamState],
    target: pointer[View],
    source: pointer[View],
    element: pointer[ElementType],
    size: Py_ssize_t,
) -> cython.int:
    collective = declare(Collective)
    return (
        _set_up(address(collective), team, target, source, element)
        or plans.plan_alltoall(address(collective), size)
        or run(address(collective.request))
    )


def alltoalls(
    team: pointer[TeamState],
    target: pointer[View],
    source: pointer[View],
    element: pointer[ElementType],
    tst: Py_ssize_t,
    sst: Py_ssize_t,
    size: Py_ssize_t,
) -> cython.int:
    collective = declare(Collective)
    return (
        _set_up(address(collective), team, target, source, element)
        or plans.plan_alltoalls(address(collective), tst, sst, size)
        or run(address(collective.request))
    )


def allreduce_number(
    team: pointer[TeamState], number: pointer[Number], form: cython.int, op: cython.int
) -> cython.int:
    """Reduce a number in place, as if it were a ``PYTHON_SCALAR`` or a ``NUMPY_SCALAR``.

    The caller makes an int64 of a bool that is to be added or multiplied, and afterwards narrows
    ``whole`` or ``real`` to its type. A result that the type cannot hold is an error.
    """
    if not _usable(team):
        return _unusable()
    alike: cython.bint = False
    if scalars.rides_along(op):
        collective = declare(Collective)
        collective.team = team
        status: cython.int = scalars.plan_number(address(collective), number, op)
        status = status or run(address(collective.request))
        if status != OK or scalars.take_number(address(collective), number, op):
            return status
        alike = scalars.numbers_alike(address(collective), number, op)
    return _continue_allreduce(team, number, form, op, alike)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _continue_allreduce(
    team: pointer[TeamState],
    number: pointer[Number],
    form: cython.int,
    op: cython.int,
    alike: cython.bint,
) -> cython.int:
    try:
        dtype = cast(object, cnp.PyArray_DescrFromType(number.type_number))
        x: Any = cast(uint64_t, number.whole) if dtype.kind == "u" else cast(object, number.whole)
        if dtype.kind in "fc":
            x = complex(number.real, number.imag) if dtype.kind == "c" else number.real
        x = dtype.type(x).item() if form == PYTHON_SCALAR else dtype.type(x)
        result = _as(dtype, CONTINUATIONS["allreduce"](cast(object, team.owner), x, op, alike))
        if dtype.kind in "fc":
            number.real, number.imag = result.real, result.imag
        else:
            number.whole = result.astype(np.int64)
    except BaseException as error:
        return hold(error)
    return OK


def bcast_scalar(
    team: pointer[TeamState],
    value: p_char,
    type_number: cython.int,
    itemsize: cython.int,
    form: cython.int,
    root: Py_ssize_t,
) -> cython.int:
    """Replace a number with the root's. One that this member's type cannot hold is an error."""
    if not _usable(team):
        return _unusable()
    if not 0 <= root < team.roster.size:
        return refuse(BAD_PE, b"root", root, team.roster.size)
    collective = declare(Collective)
    collective.team = team
    # Longer numbers, and float16, have no header that is all of the bcast.
    short: cython.bint = itemsize <= 8 and type_number < cnp.NPY_OBJECT
    if team.roster.rank == root and not short:
        return _continue_bcast(team, value, type_number, form, root, NULL)
    collective.words[0] = scalars.header_word(False, form, type_number, 0)
    collective.words[1] = collective.words[2] = 0
    memcpy(collective.words + 1, value, min(itemsize, 8))
    scalars.plan_header(address(collective), root)
    status: cython.int = run(address(collective.request))
    if status != OK:
        return status
    formless: int64_t = collective.words[0] & ~scalars.header_word(False, 255, 0, 0)
    if short and formless == scalars.header_word(False, 0, type_number, 0):
        memcpy(value, collective.words + 1, itemsize)
        scalars.count_scalar_bcast(address(collective), itemsize)
        return OK
    return _continue_bcast(team, value, type_number, form, root, collective.words)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _continue_bcast(
    team: pointer[TeamState],
    value: p_char,
    type_number: cython.int,
    form: cython.int,
    root: cython.int,
    header: pointer[uint64_t],
) -> cython.int:
    """Make all of a bcast, or with a ``header`` the rest of it, as Python does."""
    try:
        own = cnp.PyArray_SimpleNewFromData(0, NULL, type_number, value)
        x = own.item() if form == PYTHON_SCALAR else own[()]
        words = (header[0], header[1]) if header else None
        own[()] = _as(own.dtype, CONTINUATIONS["bcast"](cast(object, team.owner), x, root, words))
    except BaseException as error:
        return hold(error)
    return OK


def _as(dtype: Any, result: Any) -> Any:
    """Return a result as a scalar of ``dtype``, or refuse it if that would change it."""
    found = np.asarray(result)
    if found.ndim or not (isinstance(result, int) or np.can_cast(found.dtype, dtype, "same_kind")):
        raise errors.DTypeError(f"the result is {result!r}, but this PE's x is a scalar of {dtype}")
    try:
        with np.errstate(over="ignore"):
            converted = dtype.type(found.item())
        if converted.item() == found.item() or found != found:
            return converted
    except OverflowError:
        pass
    raise errors.ValueRangeError(f"the result, {result}, does not fit this PE's dtype {dtype}")
