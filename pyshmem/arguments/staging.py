# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Turning any arrays into the flat buffers that components take, and running the collective."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, size_t
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments import checks
from cython.cimports.pyshmem.transport.view import is_dense, move, overlap, pack, packed, view_of
from cython.cimports.scoll.core.call import BROADCAST, COLLECT, FCOLLECT, SCAN, Call

from pyshmem import call_kinds, errors
from pyshmem.constants import OP

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.staging import (
        Block,
        DType,
        Kind,
        Plan,
        Reducer,
        Share,
        TeamCore,
        View,
        ndarray,
    )

cnp.import_array()

_UFUNCS = (
    np.bitwise_and,
    np.bitwise_or,
    np.bitwise_xor,
    np.maximum,
    np.minimum,
    np.add,
    np.multiply,
)
_OPS = declare(dict, {op: index for index, op in enumerate(OP)})
_TYPES = declare(cython.int, 32)  # more than NumPy's built-in ones
_ALLTOALLS = declare(Kind, call_kinds.ALLTOALLS)
_ALLTOALLS_PIECE = declare(Kind, call_kinds.ALLTOALLS_PIECE)
_CACHED_BYTES = declare(Py_ssize_t, 128 << 10)  # of each block of an alltoalls, in one step
_reducers = declare(list, [None] * (len(OP) * _TYPES))


def op_index(op: object) -> cython.int:
    """Return the place of an ``op`` argument in ``OP``."""
    return checks.named(_OPS, op, "op")


def ufunc_of(op: cython.int) -> Any:
    """Return NumPy's function for an operation."""
    return _UFUNCS[op]


def reducer_for(op: cython.int, dtype: DType) -> Reducer:
    """Return the loop of an operation on a dtype, or refuse the pair."""
    if not 0 <= dtype.type_num < _TYPES:  # its character may be that of one of NumPy's own loops
        raise errors.DTypeError(f"reductions take only NumPy's own dtypes; convert the {dtype}")
    index: cython.int = op * _TYPES + dtype.type_num
    if _reducers[index] is None:
        _reducers[index] = Reducer(_UFUNCS[op], dtype)
    return cast(Reducer, _reducers[index])


def plan(
    plan: pointer[Plan],
    slot: cython.int,
    target: ndarray,
    filled: Py_ssize_t,
    source: ndarray,
    given: Py_ssize_t,
    count: Py_ssize_t,
) -> cython.void:
    """Plan to fill the start of ``target`` from that of ``source``, in blocks of ``count``."""
    view_of(address(plan.target), target, filled)
    view_of(address(plan.source), source, given)
    plan.slot, plan.count, plan.nbytes = slot, count, count * plan.source.itemsize
    plan.first = plan.second = 0
    plan.incoming = plan.outgoing = NULL


def run(
    team: TeamCore,
    kind: Kind,
    plan: pointer[Plan],
    dtype: DType,
    reducer: Reducer | None,
    target: Any,
    source: Any,
) -> cython.int:
    """Run a plan. ``first`` is a broadcast's root, or says that a scan is exclusive."""
    to: p_char = plan.target.data
    fro: p_char = plan.source.data
    filled: cnp.npy_intp = plan.target.count * plan.target.itemsize
    given: Py_ssize_t = plan.source.count * plan.source.itemsize
    # NumPy's loops need aligned elements in native byte order.
    swapped: cython.bint = reducer is not None and not cnp.PyArray_ISNBO(dtype.byteorder)
    misaligned: size_t = dtype.alignment - 1 if reducer is not None else 0

    staged: cython.bint = (
        swapped
        or cast(size_t, to) & misaligned
        or not is_dense(address(plan.target))
        or checks.field_runs(dtype) is not None
    )
    if staged:
        target = cnp.PyArray_EMPTY(1, address(filled), cnp.NPY_UINT8, 0)
        to = cnp.PyArray_BYTES(cast(ndarray, target))
    if plan.slot == BROADCAST and plan.first != team.rank:
        fro = to
    elif (
        swapped
        or cast(size_t, fro) & misaligned
        or not is_dense(address(plan.source))
        or (fro < to + filled and to < fro + given and fro != to + _own_start(plan, team.rank))
    ):
        source = pack(address(plan.source))
        fro = cnp.PyArray_BYTES(cast(ndarray, source))
        if swapped:
            source.view(dtype).byteswap(True)

    call: Call = team.router.open(kind, dtype, plan.count, plan.first, plan.second)
    call.aim(plan.slot, to, fro, plan.nbytes)
    call.root, call.exclusive, call.reducer = plan.first, plan.first, reducer
    call.incoming, call.outgoing = plan.incoming, plan.outgoing
    if swapped:
        call.dtype = cast(object, dtype).newbyteorder()
    team.router.run(target, source)

    if staged:
        if swapped:
            target.view(dtype).byteswap(True)
        result: View = packed(to, address(plan.target))
        _move_fields(plan.target, result, dtype)
    return 0


@cython.cfunc
@cython.exceptval(-1)
def _move_fields(target: View, source: View, dtype: DType) -> cython.int:
    """Copy elements, but for the gaps of records, which may be fields of a wider record."""
    runs = checks.field_runs(dtype)
    if runs is None:
        move(address(target), address(source))
        return 0
    to: p_char = target.data
    fro: p_char = source.data
    offset: Py_ssize_t
    for offset, length in runs:
        target.data, source.data = to + offset, fro + offset
        target.itemsize = source.itemsize = length
        move(address(target), address(source))
    return 0


def run_strided(team: TeamCore, plan: pointer[Plan], dtype: DType, arrays: Any) -> cython.int:
    """Run the plan of an alltoalls. Long blocks go in pieces, whose copies stay in the cache."""
    if plan.nbytes <= _CACHED_BYTES or plan.first == plan.second == 1:
        return run(team, _ALLTOALLS, plan, dtype, None, arrays, None)
    target: View = plan.target
    source: View = plan.source
    if source.ndim or overlap(address(target), address(source)):
        sent: ndarray = pack(address(source))
        source = packed(cnp.PyArray_BYTES(sent), address(source))
    if target.ndim:
        received: ndarray = np.empty(target.count * target.itemsize, np.uint8)
        target = packed(cnp.PyArray_BYTES(received), address(target))
    piece: Plan = plan[0]
    shape = declare(cnp.npy_intp[2])
    strides = declare(cnp.npy_intp[4])
    seconds: cython.double = 0
    done: Py_ssize_t = 0
    while done < plan.count:
        shape[0], shape[1] = (
            team.size,
            min(_CACHED_BYTES // target.itemsize or 1, plan.count - done),
        )
        piece.target = _columns(target, done, shape, strides)
        piece.source = _columns(source, done, shape, strides + 2)
        piece.nbytes = shape[1] * target.itemsize
        run(team, _ALLTOALLS_PIECE, address(piece), dtype, None, None, None)
        seconds += team.router.seconds
        done += shape[1]
    team.router.seconds = seconds
    team.router.recount(_ALLTOALLS, plan.nbytes)
    if plan.target.ndim:
        _move_fields(plan.target, target, dtype)
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _columns(
    view: View, first: Py_ssize_t, shape: pointer[cnp.npy_intp], strides: pointer[cnp.npy_intp]
) -> View:
    """Cut evenly spaced elements into rows, and describe some columns. This fills ``strides``."""
    strides[0], strides[1] = view.count // shape[0] * view.step, view.step
    view.data += first * view.step
    view.step = strides[shape[1] > 1]
    view.count, view.ndim, view.shape, view.strides = shape[0] * shape[1], 2, shape, strides
    return view


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _own_start(plan: pointer[Plan], rank: cython.int) -> Py_ssize_t:
    """Return the one place in the target at which components let the source overlap it."""
    if plan.slot <= SCAN:
        return 0
    if plan.slot == COLLECT:
        return plan.incoming[rank].start
    return rank * plan.nbytes if plan.slot == FCOLLECT else 1 << 62


def new_shares(members: Py_ssize_t) -> ndarray:
    """Make an array that holds a ``Share`` for each of some members."""
    shape = declare(cnp.npy_intp[2], [members, 3])
    return cnp.PyArray_EMPTY(2, shape, cnp.NPY_INT64, 0)


def shares_in(shares: ndarray) -> pointer[Share]:
    """Return the contents of an array from ``new_shares``."""
    return cast(pointer[Share], cnp.PyArray_DATA(shares))


def tell(
    team: TeamCore, kind: Kind, slot: cython.int, told: ndarray, dtype: DType | None
) -> ndarray:
    """Exchange shares, by an fcollect or an alltoall. The members must agree on ``dtype``."""
    heard: ndarray = new_shares(team.size)
    call: Call = team.router.open(kind, dtype, 0, 0, 0)
    call.aim(slot, cnp.PyArray_BYTES(heard), cnp.PyArray_BYTES(told), cython.sizeof(Share))
    call.dtype = heard.descr
    team.router.run(heard, told)
    return heard


def share_with_all(
    team: TeamCore, kind: Kind, dtype: DType | None, rows: int64_t, most: int64_t, code: int64_t
) -> ndarray:
    """Tell all members the same share, and return theirs."""
    own: ndarray = new_shares(1)
    shares_in(own)[0] = Share(rows=rows, most=most, code=code)
    return tell(team, kind, FCOLLECT, own, dtype)


def total_of(shares: ndarray) -> Py_ssize_t:
    """Add up the rows."""
    total: Py_ssize_t = 0
    member: Py_ssize_t
    for member in range(cnp.PyArray_DIM(shares, 0)):
        total += shares_in(shares)[member].rows
    return total


def collect_rows(
    team: TeamCore, kind: Kind, target: ndarray, source: ndarray, shares: ndarray, width: Py_ssize_t
) -> cython.int:
    """Collect the members' shares, in rows of ``width`` elements."""
    given: Py_ssize_t = width * shares_in(shares)[team.rank].rows
    rows = declare(Plan)
    plan(address(rows), COLLECT, target, width * total_of(shares), source, given, 0)
    table = lay_out(address(rows), shares, width * rows.source.itemsize, True)
    return run(team, kind, address(rows), source.descr, None, (target, table), source)


def lay_out(
    plan: pointer[Plan], shares: ndarray, nbytes: Py_ssize_t, incoming: cython.bint
) -> ndarray:
    """Lay the shares end to end, in rows of ``nbytes``.

    The caller keeps the result, which holds the plan's table, alive.
    """
    words: cnp.npy_intp = 2 * cnp.PyArray_DIM(shares, 0)
    table: ndarray = cnp.PyArray_EMPTY(1, address(words), cnp.NPY_INT64, 0)
    blocks: pointer[Block] = cast(pointer[Block], cnp.PyArray_DATA(table))
    start: Py_ssize_t = 0
    member: Py_ssize_t
    for member in range(cnp.PyArray_DIM(shares, 0)):
        blocks[member] = Block(start=start, nbytes=shares_in(shares)[member].rows * nbytes)
        start += blocks[member].nbytes
        if plan.slot == COLLECT:
            plan.nbytes = max(plan.nbytes, blocks[member].nbytes)
    if incoming:
        plan.incoming = blocks
    else:
        plan.outgoing = blocks
    return table
