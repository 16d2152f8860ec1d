# cython: language_level=3
"""The collectives that return rows from every member: allgather and alltoallv.

Each starts with an exchange of shares, which tells the receivers what to make room for, and
whether the members' rows have one dtype and shape. The generators here are steps of a ``Task``.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, sizeof
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments import checks, numbers, values
from cython.cimports.pyshmem.core.staging import lay_out, total_rows
from cython.cimports.scoll.call import ALLTOALL, ALLTOALLV, COLLECT, FCOLLECT, Call, Part
from cython.cimports.scoll.checking.codes import dtype_code, mix

from pyshmem import call_kinds, errors
from pyshmem.arguments import dtypes, literals

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.rows import Kind, Share, Task, ndarray

cnp.import_array()

_ALLGATHER = declare(Kind, call_kinds.ALLGATHER)
_ALLGATHER_COUNTS = declare(Kind, call_kinds.ALLGATHER_COUNTS)
_ALLTOALLV = declare(Kind, call_kinds.ALLTOALLV)
_ALLTOALLV_COUNTS = declare(Kind, call_kinds.ALLTOALLV_COUNTS)
_INT64 = declare(cnp.dtype, np.dtype(np.int64))


def new_shares(task: Task) -> pointer[Share]:
    """Make room, as ``task.kept``, for a share from each member, one for each, and their parts."""
    task.kept = PyBytes_FromStringAndSize(NULL, 2 * task.team.size * (sizeof(Share) + sizeof(Part)))
    return _kept_shares(task)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _kept_shares(task: Task) -> pointer[Share]:
    return cast(pointer[Share], PyBytes_AS_STRING(task.kept))


def plan_shares(
    task: Task, kind: Kind, operation: cython.int, shares: pointer[Share]
) -> cython.int:
    """Plan to fill the first half of ``new_shares`` from the second, by fcollect or alltoall."""
    told: p_char = cast(p_char, shares + task.team.size)
    task.plan_sync(kind, None, 0, 0, 0)
    return task.plan_bytes(operation, cast(p_char, shares), told, sizeof(Share), _INT64)


def row_code(array: ndarray) -> int64_t:
    """Hash the dtype and shape of a row."""
    return mix(dtype_code(array.descr), values.shape_code(array, 1))


def rows_alike(task: Task, shares: pointer[Share], source: ndarray) -> cython.bint:
    """Tell whether the rows of all members can be sent as they are."""
    member: cython.int
    for member in range(1, task.team.size):
        if shares[member].code != shares[0].code:
            return False
    return source.descr.type_num != cnp.NPY_OBJECT


def allgather(task: Task, x: Any) -> object:
    """Join the rows of all members."""
    task.form = values.is_inferred(x)
    _plan_gathered_shares(task, values.array_of(x))
    return task.run(_after_gathered_shares)


@cython.cfunc
@cython.exceptval(-1)
def _plan_gathered_shares(task: Task, source: ndarray) -> cython.int:
    shares: pointer[Share] = new_shares(task)
    shares[task.team.size] = Share(rows=values.rows_in(source), most=0, code=row_code(source))
    task.value = source
    return plan_shares(task, _ALLGATHER_COUNTS, FCOLLECT, shares)


@cython.cfunc
def _after_gathered_shares(task: Task) -> object:
    if not rows_alike(task, _kept_shares(task), task.value):
        return task.follow(_gathering_unlike(task, task.value, task.form))
    task.result = _plan_gathered_rows(task, task.value)
    return task.run(NULL)


@cython.cfunc
def _plan_gathered_rows(task: Task, source: ndarray) -> ndarray:
    """Plan the collect that the kept shares call for, and return its target."""
    shares: pointer[Share] = _kept_shares(task)
    members: cython.int = task.team.size
    target: ndarray = values.rows_like(source, total_rows(shares, members))
    task.plan_arrays(_ALLGATHER, COLLECT, target, source, 0, 0, 0)
    call: pointer[Call] = address(task.collective.request.call)
    call.incoming = cast(pointer[Part], shares + 2 * members)
    row_bytes: Py_ssize_t = values.width_of(source) * task.collective.source.itemsize
    call.nbytes = lay_out(call.incoming, shares, members, row_bytes)
    return target


def gathering(task: Task, source: ndarray, inferred: bool) -> Generator[None, None, Any]:
    """The steps of an allgather. ``inferred`` says that the dtype came from the contents."""
    _plan_gathered_shares(task, source)
    yield
    if not rows_alike(task, _kept_shares(task), source):
        return (yield from _gathering_unlike(task, source, inferred))
    target = _plan_gathered_rows(task, source)
    yield
    return target


def _gathering_unlike(task: Task, source: Any, inferred: bool) -> Generator[None, None, Any]:
    source = yield from making_alike(task, _ALLGATHER, source, inferred)
    if source.dtype == object:
        text = yield from gathering(task, literals.to_text(source), False)
        return literals.narrowed(literals.from_text(text))
    target = _plan_gathered_rows(task, source)
    yield
    return target


def making_alike(task: Task, kind: Kind, source: Any, inferred: bool) -> Generator[None, None, Any]:
    """Return the rows in the dtype that suits those of all members, or raise on all of them."""
    # What NumPy makes of [] says nothing about the rows that there might have been.
    blank = source.shape == (0,) and source.dtype == float
    own = b"" if blank else b"%d%s\n" % (inferred, dtypes.describe(source.dtype, source.shape[1:]))
    shares = task.kept
    lines = yield from gathering(task, np.frombuffer(own, np.uint8), False)
    task.kept = shares
    shapes = set()
    found: dict[bytes, set[Any]] = {b"0": set(), b"1": set()}
    for line in set(lines.tobytes().splitlines()):
        shape, dtype = dtypes.understand(line[1:])
        shapes.add(shape)
        found[line[:1]].add(dtype)
    common = dtypes.joined(found[b"0"], found[b"1"])
    if common is None or len(shapes) > 1:
        # The members now differ in a hashed call, whose MismatchError shows what each one gave.
        task.plan_sync(kind, source.dtype, 0, 0, values.shape_code(source, 1))
        yield
        raise errors.DTypeError(f"the rows of x, here of {source.dtype}, differ between the PEs")
    return np.empty((0, *shapes.pop()), common) if blank else source.astype(common, copy=False)


def alltoallv(task: Task, x: Any, counts: object) -> object:
    """Send ``counts`` rows to each member. Return those that arrive, and how many from each."""
    source: ndarray = values.array_of(x)
    task.value, task.form = source, values.is_inferred(x)
    shares: pointer[Share] = new_shares(task)
    _fill_shares(shares + task.team.size, counts, task.team.size, source)
    plan_shares(task, _ALLTOALLV_COUNTS, ALLTOALL, shares)
    return task.run(_after_swapped_shares)


@cython.cfunc
def _after_swapped_shares(task: Task) -> object:
    if not rows_alike(task, _kept_shares(task), task.value):
        return task.follow(_swapping_unlike(task, task.value, task.form))
    task.result = _plan_swapped_rows(task, task.value)
    return task.run(NULL)


def _swapping_unlike(task: Task, source: Any, inferred: bool) -> Generator[None, None, Any]:
    source = yield from making_alike(task, _ALLTOALLV, source, inferred)
    as_text = source.dtype == object
    if as_text:  # whose length differs between the members
        source = yield from making_alike(task, _ALLTOALLV, literals.to_text(source), False)
    target, lengths = _plan_swapped_rows(task, source)
    yield
    return literals.from_text(target) if as_text else target, lengths


@cython.cfunc
def _plan_swapped_rows(task: Task, source: ndarray) -> tuple[Any, Any]:
    """Plan the alltoallv that the kept shares call for. Return its target and its counts."""
    shares: pointer[Share] = _kept_shares(task)
    members: cnp.npy_intp = task.team.size
    target: ndarray = values.rows_like(source, total_rows(shares, members))
    received: ndarray = cnp.PyArray_EMPTY(1, address(members), cnp.NPY_INT64, 0)
    task.plan_arrays(_ALLTOALLV, ALLTOALLV, target, source, 0, 0, 0)
    call: pointer[Call] = address(task.collective.request.call)
    call.incoming = cast(pointer[Part], shares + 2 * members)
    call.outgoing = call.incoming + members
    row_bytes: Py_ssize_t = values.width_of(source) * task.collective.source.itemsize
    lay_out(call.incoming, shares, members, row_bytes)
    lay_out(call.outgoing, shares + members, members, row_bytes)
    member: cython.int
    for member in range(members):
        cast(pointer[int64_t], cnp.PyArray_DATA(received))[member] = shares[member].rows
        call.nbytes = max(call.nbytes, row_bytes * shares[member].most)
    return target, received


@cython.cfunc
@cython.exceptval(-1)
def _fill_shares(
    told: pointer[Share], counts: object, members: cython.int, source: ndarray
) -> cython.int:
    """Check the ``counts`` of an alltoallv, and write what this PE tells each member."""
    given: ndarray = cnp.PyArray_GETCONTIGUOUS(numbers.exactly(counts, _INT64, "counts"))
    if cnp.PyArray_NDIM(given) != 1 or checks.size_of(given) != members:
        raise errors.SizeError(f"counts must have one entry for each of the {members} PEs")
    each: pointer[int64_t] = cast(pointer[int64_t], cnp.PyArray_DATA(given))
    rows: Py_ssize_t = values.rows_in(source)
    largest: int64_t = 0
    total: int64_t = 0
    member: cython.int
    for member in range(members):
        if each[member] < 0:
            raise errors.SizeError(f"counts must not be negative, but has {each[member]}")
        largest, total = max(largest, each[member]), total + min(each[member], rows + 1)
    if total != rows:
        raise errors.SizeError(f"counts add up to {sum(given.tolist())}, but x has {rows} rows")
    code: int64_t = row_code(source)
    for member in range(members):
        told[member] = Share(rows=each[member], most=largest, code=code)
    return 0
