# cython: language_level=3
"""The entries of the exported table, which turn its stable types into the core's own structs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, address, cast, declare, p_char, p_void, pointer
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.numpy import npy_intp
from cython.cimports.pyshmem.core import access, collectives, conditions, lock, ordering, rma
from cython.cimports.pyshmem.core.conditions import Condition
from cython.cimports.pyshmem.core.failures import BAD_CONTEXT, BAD_TEAM, NOT_RUNNING
from cython.cimports.pyshmem.core.scalars import NUMPY_SCALAR, PYTHON_SCALAR, Number
from cython.cimports.pyshmem.core.state import Bounds, state
from cython.cimports.pyshmem.transport.view import View
from cython.cimports.scoll.platform import waiting
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, load
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.entries import (
        Array,
        Context,
        Element,
        ElementType,
        Grant,
        TeamState,
        Watch,
        invalid_context,
        world,
    )

_Views = cython.struct(target=View, source=View)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _team(team: p_void) -> pointer[TeamState]:
    return cast(pointer[TeamState], team) if team else world


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _view(view: pointer[View], array: pointer[Array], dtype: p_void) -> pointer[View]:
    """Fill in a view of all the elements, and return it."""
    view.data, view.count, view.ndim = array.data, 1, 0
    view.itemsize = view.step = cast(pointer[Element], dtype).size
    view.stride = view.block = 1
    view.shape = cast(pointer[npy_intp], array.shape)
    view.strides = cast(pointer[npy_intp], array.strides)
    axis: cython.int
    for axis in range(array.ndim - 1, -1, -1):
        if array.shape[axis] > 1 and view.count == 1:
            view.step = array.strides[axis]
        elif array.shape[axis] > 1 and array.strides[axis] != view.count * view.step:
            view.ndim = array.ndim
        view.count *= array.shape[axis]
    if view.count == 0:
        view.ndim, view.step = 0, view.itemsize
    return view


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _type(dtype: p_void) -> pointer[ElementType]:
    return address(cast(pointer[Element], dtype).type)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _runs(dtype: p_void) -> cython.int:
    """Count the runs of bytes in an element. Records with gaps have several, which move apart."""
    return _type(dtype).field_count if _type(dtype).fields else 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _views(
    views: pointer[_Views],
    target: pointer[Array],
    source: pointer[Array],
    dtype: p_void,
    run: cython.int,
) -> cython.void:
    """Describe one of those runs in all the elements of two arrays, or with -1, whole elements."""
    _view(address(views.target), target, dtype)
    _view(address(views.source), source, dtype)
    if run >= 0 and _type(dtype).fields:
        views.target.data += _type(dtype).fields[run].start
        views.source.data += _type(dtype).fields[run].start
        views.target.itemsize = views.source.itemsize = _type(dtype).fields[run].nbytes


def my_pe(team: p_void) -> cython.int:
    status: cython.int = n_pes(team)
    return status if status < 0 else _team(team).roster.rank


def n_pes(team: p_void) -> cython.int:
    if not state.running:
        return NOT_RUNNING
    return _team(team).roster.size if _team(team).router else BAD_TEAM


def grant(ctx: p_void, word: p_char, grant: pointer[Grant]) -> cython.int:
    context: pointer[Context] = cast(pointer[Context], ctx) if ctx else address(state.default)
    grant.changes, grant.changes_seen = (
        address(state.changes),
        load(address(state.changes), ACQUIRE),
    )
    block: pointer[Bounds] = access.plain_block(context, word)
    grant.nbytes = 0
    if block and not context.table and (context.stride == 1 or context.size == 1):
        grant.start, grant.nbytes = state.heap + block.offset, block.size
        grant.ctx, grant.pes = ctx, context.size
        grant.heaps, grant.own_heap = state.heaps + context.start, state.heap
    return OK


def transfer(
    ctx: p_void,
    putting: cython.bint,
    target: pointer[Array],
    source: pointer[Array],
    dtype: p_void,
    size: int64_t,
    blocking: cython.bint,
    pe: int64_t,
) -> cython.int:
    return _transfer(ctx, putting, target, source, dtype, size, blocking, pe, _runs(dtype))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _transfer(
    ctx: p_void,
    putting: cython.bint,
    target: pointer[Array],
    source: pointer[Array],
    dtype: p_void,
    size: int64_t,
    blocking: cython.bint,
    pe: int64_t,
    runs: cython.int,
) -> cython.int:
    views = declare(_Views)
    to, fro = address(views.target), address(views.source)
    outcome: cython.int = OK
    run: cython.int
    for run in range(runs):
        _views(address(views), target, source, dtype, run)
        status = rma.transfer(cast(pointer[Context], ctx), putting, to, fro, size, blocking, pe)
        if status < 0:
            return status
        outcome = outcome or status
    return outcome


def transfer_blocks(
    ctx: p_void,
    putting: cython.bint,
    target: pointer[Array],
    source: pointer[Array],
    dtype: p_void,
    tst: int64_t,
    sst: int64_t,
    bsize: int64_t,
    nblocks: int64_t,
    pe: int64_t,
) -> cython.int:
    views = declare(_Views)
    to, fro = address(views.target), address(views.source)
    context = cast(pointer[Context], ctx)
    run: cython.int
    for run in range(_runs(dtype)):
        _views(address(views), target, source, dtype, run)
        status = rma.transfer_blocks(context, putting, to, fro, tst, sst, bsize, nblocks, pe)
        if status != OK:
            return status
    return OK


def put_signal(
    ctx: p_void,
    target: pointer[Array],
    source: pointer[Array],
    dtype: p_void,
    size: int64_t,
    signal: p_char,
    op: cython.int,
    value: uint64_t,
    blocking: cython.bint,
    pe: int64_t,
) -> cython.int:
    context = cast(pointer[Context], ctx)
    last: cython.int = _runs(dtype) - 1
    before: cython.int = rma.check_signal(context, signal, pe) if last else OK
    if before >= 0:
        before = _transfer(ctx, True, target, source, dtype, size, blocking, pe, last)
    if before < 0:
        return before
    views = declare(_Views)
    to, fro = address(views.target), address(views.source)
    _views(address(views), target, source, dtype, last)
    return rma.put_signal(context, to, fro, size, signal, op, value, blocking, pe) or before


def signal(ctx: p_void, signal: p_char, op: cython.int, value: uint64_t, pe: int64_t) -> cython.int:
    return rma.signal(cast(pointer[Context], ctx), signal, op, value, pe)


def signal_fetch(signal: p_char, value: pointer[uint64_t]) -> cython.int:
    """Programs poll with this, so it answers Ctrl-C."""
    return rma.signal_fetch(signal, value) or waiting.check_signals()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _watch(
    ivars: pointer[Array],
    dtype: p_void,
    watch: pointer[Watch],
    waits: cython.bint,
    timeout: cython.double,
) -> cython.int:
    condition = declare(Condition)
    _view(address(condition.view), ivars, dtype)
    condition.call, condition.mode, condition.outcomes = watch.call, watch.mode, watch.outcomes
    condition.is_signed = cast(pointer[Element], dtype).kind == ord("i")
    condition.value, condition.values = watch.value, watch.values
    condition.skipped, condition.found = watch.skipped, watch.found
    status: cython.int = (
        conditions.wait(address(condition), timeout)
        if waits
        else conditions.test(address(condition))
    )
    watch.count, watch.seen = condition.count, condition.seen
    return status


def wait(
    ivars: pointer[Array], dtype: p_void, watch: pointer[Watch], timeout: cython.double
) -> cython.int:
    return _watch(ivars, dtype, watch, True, timeout)


def test(ivars: pointer[Array], dtype: p_void, watch: pointer[Watch]) -> cython.int:
    return _watch(ivars, dtype, watch, False, 0)


def set_lock(words: p_void, timeout: cython.double) -> cython.int:
    return lock.set_lock(cast(pointer[lock.LockWords], words), timeout)


def test_lock(words: p_void) -> cython.int:
    """Programs poll with this, so it answers Ctrl-C if the lock is held."""
    status: cython.int = lock.test_lock(cast(pointer[lock.LockWords], words))
    return waiting.check_signals() or 1 if status == 1 else status


def clear_lock(words: p_void) -> cython.int:
    return lock.clear_lock(cast(pointer[lock.LockWords], words))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _unordered(ctx: p_void) -> cython.int:
    """Return the status of ordering a context that has no PEs. The invalid one allows that."""
    if not state.running:
        return NOT_RUNNING
    return OK if ctx == address(invalid_context) else BAD_CONTEXT


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _live(ctx: p_void) -> cython.bint:
    return not ctx or cast(pointer[Context], ctx).size != 0


def fence(ctx: p_void) -> cython.int:
    return ordering.fence(cast(pointer[Context], ctx)) if _live(ctx) else _unordered(ctx)


def quiet(ctx: p_void) -> cython.int:
    return ordering.quiet(cast(pointer[Context], ctx)) if _live(ctx) else _unordered(ctx)


def pe_quiet(ctx: p_void, pes: pointer[int64_t], count: int64_t) -> cython.int:
    if not _live(ctx):
        return _unordered(ctx)
    return ordering.pe_quiet(cast(pointer[Context], ctx), pes, count)


def barrier_all() -> cython.int:
    return collectives.barrier_all(world)


def sync(team: p_void) -> cython.int:
    return collectives.sync(_team(team))


def broadcast(
    team: p_void,
    target: pointer[Array],
    source: pointer[Array],
    dtype: p_void,
    size: int64_t,
    root: int64_t,
) -> cython.int:
    views = declare(_Views)
    _views(address(views), target, source, dtype, -1)
    return collectives.broadcast(
        _team(team), address(views.target), address(views.source), _type(dtype), root, size
    )


def reduce(
    team: p_void,
    target: pointer[Array],
    source: pointer[Array],
    dtype: p_void,
    size: int64_t,
    scope: cython.int,
    op: cython.int,
) -> cython.int:
    views = declare(_Views)
    _views(address(views), target, source, dtype, -1)
    return collectives.reduce(
        _team(team), address(views.target), address(views.source), _type(dtype), scope, op, size
    )


def collect(
    team: p_void, target: pointer[Array], source: pointer[Array], dtype: p_void, size: int64_t
) -> cython.int:
    views = declare(_Views)
    _views(address(views), target, source, dtype, -1)
    return collectives.collect(
        _team(team), address(views.target), address(views.source), _type(dtype), size
    )


def fcollect(
    team: p_void, target: pointer[Array], source: pointer[Array], dtype: p_void, size: int64_t
) -> cython.int:
    views = declare(_Views)
    _views(address(views), target, source, dtype, -1)
    return collectives.fcollect(
        _team(team), address(views.target), address(views.source), _type(dtype), size
    )


def alltoall(
    team: p_void, target: pointer[Array], source: pointer[Array], dtype: p_void, size: int64_t
) -> cython.int:
    views = declare(_Views)
    _views(address(views), target, source, dtype, -1)
    return collectives.alltoall(
        _team(team), address(views.target), address(views.source), _type(dtype), size
    )


def alltoalls(
    team: p_void,
    target: pointer[Array],
    source: pointer[Array],
    dtype: p_void,
    size: int64_t,
    tst: int64_t,
    sst: int64_t,
) -> cython.int:
    views = declare(_Views)
    _views(address(views), target, source, dtype, -1)
    return collectives.alltoalls(
        _team(team), address(views.target), address(views.source), _type(dtype), tst, sst, size
    )


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _form(element: pointer[Element]) -> cython.int:
    """Tell what a number stands for: bool, int64, float64 and complex128 for Python's own."""
    pythons: Py_ssize_t = 1 if element.kind == ord("b") else 16 if element.kind == ord("c") else 8
    return PYTHON_SCALAR if element.size == pythons and element.kind != ord("u") else NUMPY_SCALAR


def allreduce(team: p_void, number: p_char, dtype: p_void, op: cython.int) -> cython.int:
    element = cast(pointer[Element], dtype)
    operand: Number = Number(element.type.number, element.kind, element.size, False, 0, 0, 0)
    floats, doubles = cast(cython.p_float, number), cast(cython.p_double, number)
    has_imag: cython.bint = element.kind == ord("c")
    narrow: cython.bint = element.size == (8 if has_imag else 4)
    if element.kind in b"fc":
        operand.real = floats[0] if narrow else doubles[0]
        if has_imag:
            operand.imag = floats[1] if narrow else doubles[1]
    else:
        operand.whole = access.load_word(number, element.size)
        spare: cython.int = 64 - 8 * element.size
        if element.kind == ord("i"):
            operand.whole = cast(int64_t, cast(uint64_t, operand.whole) << spare) >> spare
        operand.oversized = element.kind == ord("u") and operand.whole < 0
    status = collectives.allreduce_number(_team(team), address(operand), _form(element), op)
    if element.kind not in b"fc":
        memcpy(number, address(operand.whole), element.size)
    elif narrow:
        floats[0] = operand.real
        if has_imag:
            floats[1] = operand.imag
    else:
        doubles[0] = operand.real
        if has_imag:
            doubles[1] = operand.imag
    return status


def bcast(team: p_void, number: p_char, dtype: p_void, root: int64_t) -> cython.int:
    element = cast(pointer[Element], dtype)
    return collectives.bcast_scalar(
        _team(team), number, element.type.number, element.size, _form(element), root
    )
