# cython: language_level=3
"""The collectives that return rows from every member: allgather, gather and alltoallv.

Each starts with the envelopes of envelopes.py, which tell the receivers what to make room for, and
whether the members' rows have one dtype and shape. The generators here are steps of a ``Task``.
"""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments import envelopes, results, values
from cython.cimports.pyshmem.arguments.envelopes import ENCLOSED, UNLIKE, parts_of, shares_of
from cython.cimports.pyshmem.core.staging import Share, lay_out, total_rows
from cython.cimports.scoll.call import ALLTOALL, ALLTOALLV, COLLECT, FCOLLECT, GATHER, Call
from cython.cimports.scoll.checking.call_log import Kind

from pyshmem import call_kinds, errors
from pyshmem.arguments import dtypes, literals

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.rows import Continuation, Task, ndarray

cnp.import_array()

_HEADERS = declare(dict, call_kinds.HEADERS)


def gather(task: Task, x: Any) -> object:
    """Join the rows of all members, for ``task.root``, or for all if that is -1."""
    task.form = values.is_inferred(x)
    _plan_gathered_shares(task, task.kind, values.array_of(x), False)
    return task.run(_after_gathered_shares)


@cython.cfunc
@cython.exceptval(-1)
def _plan_gathered_shares(task: Task, kind: Kind, source: ndarray, flag: cython.bint) -> cython.int:
    share: Share = Share(rows=values.rows_in(source), most=flag, code=envelopes.row_code(source))
    envelopes.new_shares(task)[0] = share
    task.value = source
    envelopes.plan_envelopes(task, kind, FCOLLECT)
    return results.read_in_turn(task, envelopes.seal)


@cython.cfunc
def _after_gathered_shares(task: Task) -> object:
    rows: cython.int = envelopes.open_envelopes(task)
    if rows == UNLIKE:
        steps = _gathering_unlike(task, task.kind, task.value, task.form, task.root)
        return results.follow(task, steps)
    if rows == ENCLOSED:
        return results.delivered(task, _enclosed(task, task.kind, task.root))
    task.result = _plan_gathered_rows(task, task.kind, task.value, task.root)
    return results.finish(task)


@cython.cfunc
def _enclosed(task: Task, kind: Kind, root: cython.int) -> object:
    operation: cython.int = COLLECT if root < 0 else GATHER
    results.count_whole(task, kind, operation, cnp.PyArray_NBYTES(task.value))
    return envelopes.enclosed_rows(task) if root in (-1, task.team.rank) else None


@cython.cfunc
def _plan_gathered_rows(task: Task, kind: Kind, source: ndarray, root: cython.int) -> object:
    """Plan the call that the shares ask for. Return its target, if this member has one."""
    shares: pointer[Share] = shares_of(task)
    members: cython.int = task.team.size
    receives: cython.bint = root in (-1, task.team.rank)
    target: ndarray = source
    if receives:
        target = results.target_for(task, source, total_rows(shares, members))
    task.plan_arrays(kind, COLLECT if root < 0 else GATHER, target, source, 0, task.agreed, 0)
    task.collective.target_unused = not receives
    call: pointer[Call] = address(task.collective.request.call)
    call.root, call.incoming = root, parts_of(task)
    call.nbytes = lay_out(call.incoming, shares, members, values.row_bytes(source))
    return target if receives else None


def gathering(
    task: Task, kind: Kind, source: ndarray, inferred: bool, root: int = -1, flag: bool = False
) -> Generator[None, None, Any]:
    """The steps of a gather. ``inferred`` says that the dtype came from the contents.

    Afterwards the task's shares are those of this gather. Each has its member's flag as ``most``.
    """
    _plan_gathered_shares(task, kind, source, flag)
    yield
    rows: cython.int = envelopes.open_envelopes(task)
    if rows == UNLIKE:
        return (yield from _gathering_unlike(task, kind, source, inferred, root))
    if rows == ENCLOSED:
        return _enclosed(task, kind, root)
    target = _plan_gathered_rows(task, kind, source, root)
    yield
    return target


def _gathering_unlike(
    task: Task, kind: Kind, source: Any, inferred: bool, root: int
) -> Generator[None, None, Any]:
    source = yield from _making_alike(task, kind, source, inferred)
    as_text = source.dtype == object
    if as_text:  # whose length differs between the members
        source = yield from _making_alike(task, kind, literals.to_text(source), False)
    target = _plan_gathered_rows(task, kind, source, root)
    yield
    if as_text and target is not None:
        return literals.narrowed(literals.from_text(target))
    return target


def _making_alike(
    task: Task, kind: Kind, source: Any, inferred: bool
) -> Generator[None, None, Any]:
    """Return the rows in the dtype that suits those of all members, or raise on all of them."""
    # What NumPy makes of [] says nothing about the rows that there might have been.
    blank = source.shape == (0,) and source.dtype == float
    own = b"" if blank else b"%d%s\n" % (inferred, dtypes.describe(source.dtype, source.shape[1:]))
    shares = task.kept
    lines = yield from gathering(task, _HEADERS[kind], np.frombuffer(own, np.uint8), False)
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
        width = values.width_of(source)
        task.plan_sync(kind, source.dtype, width, task.agreed, values.shape_code(source, 1))
        yield
        raise errors.DTypeError(f"the rows of x, here of {source.dtype}, differ between the PEs")
    return np.empty((0, *shapes.pop()), common) if blank else source.astype(common, copy=False)


def alltoallv(task: Task, x: Any, counts: object) -> object:
    """Send ``counts`` rows to each member. Return those that arrive, and how many from each."""
    source: ndarray = values.array_of(x)
    task.form = values.is_inferred(x)
    each: ndarray = values.checked_counts(counts, task.team.size, values.rows_in(source))
    return swap_rows(task, source, cast(pointer[int64_t], cnp.PyArray_DATA(each)), envelopes.seal)


def swap_rows(
    task: Task, source: ndarray, counts: pointer[int64_t], reader: Continuation
) -> object:
    """Do an alltoallv with checked counts. ``reader`` has to end by sealing the envelopes."""
    told: pointer[Share] = envelopes.new_shares(task)
    code: int64_t = envelopes.row_code(source)
    largest: int64_t = 0
    member: cython.int
    for member in range(task.team.size):
        largest = max(largest, counts[member])
    for member in range(task.team.size):
        told[member] = Share(rows=counts[member], most=largest, code=code)
    task.value = source
    envelopes.plan_envelopes(task, task.kind, ALLTOALL)
    results.read_in_turn(task, reader)
    return task.run(_after_swapped_shares)


@cython.cfunc
def _after_swapped_shares(task: Task) -> object:
    rows: cython.int = envelopes.open_envelopes(task)
    if rows == UNLIKE:
        return results.follow(task, _swapping_unlike(task, task.value, task.form))
    if rows == ENCLOSED:
        _lay_out_both(task, values.row_bytes(task.value))
        results.count_whole(task, task.kind, ALLTOALLV, 0)
        return results.delivered(task, (envelopes.enclosed_rows(task), _counts_heard(task)))
    task.result = _plan_swapped_rows(task, task.value), _counts_heard(task)
    return results.finish(task)


def _swapping_unlike(task: Task, source: Any, inferred: bool) -> Generator[None, None, Any]:
    source = yield from _making_alike(task, task.kind, source, inferred)
    as_text = source.dtype == object
    if as_text:
        source = yield from _making_alike(task, task.kind, literals.to_text(source), False)
    target = _plan_swapped_rows(task, source)
    yield
    return literals.from_text(target) if as_text else target, _counts_heard(task)


@cython.cfunc
def _plan_swapped_rows(task: Task, source: ndarray) -> ndarray:
    """Plan the alltoallv that the shares ask for, and return its target."""
    target: ndarray = results.target_for(task, source, total_rows(shares_of(task), task.team.size))
    task.plan_arrays(task.kind, ALLTOALLV, target, source, 0, 0, 0)
    _lay_out_both(task, values.row_bytes(source))
    return target


@cython.cfunc
@cython.exceptval(check=False)
def _lay_out_both(task: Task, row_bytes: Py_ssize_t) -> cython.void:
    shares: pointer[Share] = shares_of(task)
    members: cython.int = task.team.size
    call: pointer[Call] = address(task.collective.request.call)
    call.incoming, call.outgoing = parts_of(task), parts_of(task) + members
    lay_out(call.incoming, shares, members, row_bytes)
    lay_out(call.outgoing, shares + members, members, row_bytes)
    member: cython.int
    for member in range(members):
        call.nbytes = max(call.nbytes, row_bytes * shares[member].most)


@cython.cfunc
def _counts_heard(task: Task) -> ndarray:
    members: cnp.npy_intp = task.team.size
    counts: ndarray = cnp.PyArray_EMPTY(1, address(members), cnp.NPY_INT64, 0)
    member: cython.int
    for member in range(members):
        cast(pointer[int64_t], cnp.PyArray_DATA(counts))[member] = shares_of(task)[member].rows
    return counts
