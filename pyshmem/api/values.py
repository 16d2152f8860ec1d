# cython: language_level=3
"""Collectives that take a scalar or any array, and return the result. Nothing is pickled."""

from __future__ import annotations

import ast
import functools
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.api import collectives
from cython.cimports.pyshmem.arguments import checks, numbers, staging
from cython.cimports.pyshmem.arguments.staging import Plan
from cython.cimports.pyshmem.heap.block import new_array
from cython.cimports.pyshmem.job import TeamCore, job
from cython.cimports.pyshmem.transport.atomic import FLOAT64, INT64
from cython.cimports.scoll.checking.call_log import Kind, mix
from cython.cimports.scoll.core import call as slots
from cython.cimports.scoll.core.call import Call

from pyshmem import call_kinds, errors

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pyshmem.api.team import Team
    from pyshmem.api.types import Array, Index
    from pyshmem.constants import OP

__all__ = ["allgather", "allreduce", "alltoallv", "bcast"]

cnp.import_array()

_ALLREDUCE = declare(Kind, call_kinds.ALLREDUCE)
_BCAST = declare(Kind, call_kinds.BCAST)
_BCAST_HEADER = declare(Kind, call_kinds.BCAST_HEADER)
_ALLGATHER = declare(Kind, call_kinds.ALLGATHER)
_ALLGATHER_COUNTS = declare(Kind, call_kinds.ALLGATHER_COUNTS)
_ALLTOALLV = declare(Kind, call_kinds.ALLTOALLV)
_ALLTOALLV_COUNTS = declare(Kind, call_kinds.ALLTOALLV_COUNTS)
_INT64 = declare(cnp.dtype, np.dtype(np.int64))
_FLOAT64 = declare(cnp.dtype, np.dtype(np.float64))
_BYTE = declare(cnp.dtype, np.dtype(np.uint8))

# What a value was given as, and so comes back as.
_ARRAY = declare(cython.int, 0)
_NUMPY_SCALAR = declare(cython.int, 1)
_PYTHON_SCALAR = declare(cython.int, 2)
_DESCRIBED = declare(cython.int, 255)  # in place of a type number: a text gives dtype and shape


def allreduce(x: ArrayLike, op: OP | str = "sum", team: Team | None = None) -> Any:
    """Return the element-wise reduction of every PE's ``x``, which must agree in dtype and shape.

    A scalar gives a scalar of its kind. Python's integers count as int64, so they wrap.
    The dtype is kept, so a sum of bools is their OR: to count them, give ``int(flag)``.
    """
    core: TeamCore = job.team(team)
    index: cython.int = staging.op_index(op)
    if type(x) is float or type(x) is int:
        word: cython.int = FLOAT64 if type(x) is float else INT64
        dtype: cnp.dtype = _FLOAT64 if word == FLOAT64 else _INT64
        bits: uint64_t = numbers.to_bits(x, word, "x")
        reducer = staging.reducer_for(index, dtype)
        call: Call = core.router.open(_ALLREDUCE, dtype, 1, index, 0)
        core.header[0] = bits
        data: p_char = cast(p_char, core.header)
        call.aim(slots.REDUCE, data, data, 8).reducer = reducer
        core.router.run(core, None)
        return numbers.from_bits(core.header[0], word)
    source: cnp.ndarray = _array(x)
    count: Py_ssize_t = checks.size_of(source)
    target: cnp.ndarray = _rows(source, -1)
    plan = declare(Plan)
    staging.plan(address(plan), slots.REDUCE, target, count, source, count, count)
    plan.first, plan.second = index, _shape_code(source, 0) if cnp.PyArray_NDIM(source) > 1 else 0
    reducer = staging.reducer_for(index, source.descr)
    staging.run(core, _ALLREDUCE, address(plan), source.descr, reducer, target, source)
    return _as(_form(x, source), target)


def bcast(x: ArrayLike | None, root: Index, team: Team | None = None) -> Any:
    """Return a copy of the ``x`` of PE ``root``. What the others give, such as None, is ignored."""
    core: TeamCore = job.team(team)
    first: cython.int = checks.member(core, root, "root")
    # The header holds form, type number and dimensions, then a short scalar or a length.
    header: pointer[uint64_t] = core.header
    source: cnp.ndarray = None
    text = None
    if core.rank == first:
        source = _array(x)
        type_number: cython.int = source.descr.type_num
        ndim: cython.int = cnp.PyArray_NDIM(source)
        header[1] = checks.size_of(source)
        if ndim > 1 or type_number >= cnp.NPY_OBJECT or source.descr.byteorder not in b"=|":
            text = bytearray(_describe(source.descr, cast(object, source).shape))
            type_number, header[1] = _DESCRIBED, len(text)
        elif ndim == 0 and source.descr.itemsize <= 8:
            memcpy(address(header[1]), cnp.PyArray_DATA(source), source.descr.itemsize)
        header[0] = _form(x, source) << 16 | type_number << 8 | ndim
    _send_bytes(core, first, cast(p_char, header), 16, core)
    form: cython.int = header[0] >> 16
    type_number, ndim = header[0] >> 8 & 255, header[0] & 255
    target: cnp.ndarray
    if type_number == _DESCRIBED:
        text = text or bytearray(header[1])
        _send_bytes(core, first, text, len(text), text)
        target = np.empty(*_understand(bytes(text)))
    else:
        target = cnp.PyArray_EMPTY(ndim, cast(pointer[cnp.npy_intp], header + 1), type_number, 0)
        if ndim == 0 and target.descr.itemsize <= 8:
            memcpy(cnp.PyArray_DATA(target), address(header[1]), target.descr.itemsize)
            core.router.recount(_BCAST, target.descr.itemsize)
            return _as(form, target)
    count: Py_ssize_t = checks.size_of(target)
    source = target if source is None else source
    plan = declare(Plan)
    staging.plan(address(plan), slots.BROADCAST, target, count, source, count, count)
    plan.first = first
    staging.run(core, _BCAST, address(plan), target.descr, None, target, source)
    return _as(form, target)


def allgather(x: ArrayLike, team: Team | None = None) -> Array:
    """Return every PE's ``x``, joined along the first axis, whose lengths may differ.

    A scalar counts as one element.
    """
    core: TeamCore = job.team(team)
    source: cnp.ndarray = _array(x)
    rows: Py_ssize_t = cnp.PyArray_DIM(source, 0) if cnp.PyArray_NDIM(source) else 1
    shape: int64_t = _shape_code(source, 1)
    counts: cnp.ndarray = collectives.counts_of(core, _ALLGATHER_COUNTS, source, rows, 0, shape)
    target: cnp.ndarray = _rows(source, collectives.total_of(counts))
    collectives.collect_rows(core, _ALLGATHER, target, source, counts, _width(source))
    return target


def alltoallv(x: ArrayLike, counts: ArrayLike, team: Team | None = None) -> tuple[Array, Array]:
    """Send the first ``counts[0]`` rows of ``x`` to PE 0, the next ``counts[1]`` to PE 1, etc.

    Return the rows that arrive, in the order of their senders, and how many came from each.
    """
    core: TeamCore = job.team(team)
    source: cnp.ndarray = _array(x)
    leaving: cnp.ndarray = _pairs(counts, core.size, source)
    arriving: cnp.ndarray = staging.tell(
        core, _ALLTOALLV_COUNTS, slots.ALLTOALL, leaving, source.descr, _shape_code(source, 1)
    )
    target: cnp.ndarray = _rows(source, collectives.total_of(arriving))
    plan = declare(Plan)
    staging.plan(
        address(plan),
        slots.ALLTOALLV,
        target,
        checks.size_of(target),
        source,
        checks.size_of(source),
        0,
    )
    row: Py_ssize_t = _width(source) * plan.source.itemsize
    tables = (
        staging.lay_out(address(plan), arriving, row, True),
        staging.lay_out(address(plan), leaving, row, False),
    )
    members: cnp.npy_intp = core.size
    received: cnp.ndarray = cnp.PyArray_EMPTY(1, address(members), cnp.NPY_INT64, 0)
    member: cython.int
    for member in range(core.size):
        _words(received)[member] = _words(arriving)[2 * member]
        plan.nbytes = max(plan.nbytes, row * _words(arriving)[2 * member + 1])
    staging.run(core, _ALLTOALLV, address(plan), source.descr, None, (target, tables), source)
    return target, received


@cython.cfunc
def _shape_code(array: cnp.ndarray, first: cython.int) -> int64_t:
    """Sum up the shape from axis ``first`` on, for the call log. No axes give 0."""
    code: uint64_t = 0
    axis: cython.int
    for axis in range(first, cnp.PyArray_NDIM(array)):
        code = mix(code + 1, cnp.PyArray_DIM(array, axis)) >> 9 << 8 | cnp.PyArray_NDIM(array)
    return code


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _words(array: cnp.ndarray) -> pointer[int64_t]:
    return cast(pointer[int64_t], cnp.PyArray_DATA(array))


@cython.cfunc
def _pairs(counts: object, members: cython.int, source: cnp.ndarray) -> cnp.ndarray:
    """Check the ``counts`` of an alltoallv, and pair each with the largest."""
    given: cnp.ndarray = cnp.PyArray_GETCONTIGUOUS(numbers.exactly(counts, _INT64, "counts"))
    if cnp.PyArray_NDIM(given) != 1 or checks.size_of(given) != members:
        raise errors.SizeError(f"counts must have one entry for each of the {members} PEs")
    rows: Py_ssize_t = cnp.PyArray_DIM(source, 0) if cnp.PyArray_NDIM(source) else 1
    length: cnp.npy_intp = 2 * members
    pairs: cnp.ndarray = cnp.PyArray_EMPTY(1, address(length), cnp.NPY_INT64, 0)
    largest: int64_t = 0
    total: int64_t = 0
    member: cython.int
    for member in range(members):
        count: int64_t = _words(given)[member]
        if count < 0:
            raise errors.SizeError(f"counts must not be negative, but has {count}")
        largest, total = max(largest, count), total + min(count, rows + 1)
    if total != rows:
        raise errors.SizeError(f"counts add up to {sum(given.tolist())}, but x has {rows} rows")
    for member in range(members):
        _words(pairs)[2 * member], _words(pairs)[2 * member + 1] = _words(given)[member], largest
    return pairs


@cython.cfunc
def _array(x: object) -> cnp.ndarray:
    array: cnp.ndarray = (
        cast(cnp.ndarray, x) if cnp.PyArray_CheckExact(x) else cnp.PyArray_FROM_O(x)
    )
    if array.descr.type_num >= cnp.NPY_OBJECT:
        if type(x) is int:
            raise errors.ValueRangeError(f"x ({x}) does not fit dtype int64")
        checks.movable(array.descr)
        if isinstance(x, (bytes, str)) and array.item() != x:  # NumPy drops trailing NULs
            raise errors.ValueRangeError("x ends in NUL; send it as an array of uint8")
    return array


@cython.cfunc
def _form(x: object, array: cnp.ndarray) -> cython.int:
    if cnp.PyArray_NDIM(array) or cnp.PyArray_Check(x):
        return _ARRAY
    return _NUMPY_SCALAR if isinstance(x, cnp.generic) else _PYTHON_SCALAR


@cython.cfunc
def _as(form: cython.int, array: cnp.ndarray) -> object:
    if form == _PYTHON_SCALAR:
        return cnp.PyArray_GETITEM(array, cnp.PyArray_DATA(array))
    return array[()] if form == _NUMPY_SCALAR else array


@cython.cfunc
def _width(array: cnp.ndarray) -> Py_ssize_t:
    """Count the elements of a row."""
    width: Py_ssize_t = 1
    axis: cython.int
    for axis in range(1, cnp.PyArray_NDIM(array)):
        width *= cnp.PyArray_DIM(array, axis)
    return width


@cython.cfunc
def _rows(like: cnp.ndarray, rows: Py_ssize_t) -> cnp.ndarray:
    """Make an array of ``rows`` rows like those of ``like``, or with -1, of its very shape."""
    shape = declare(cnp.npy_intp[64])
    ndim: cython.int = cnp.PyArray_NDIM(like)
    memcpy(shape, cnp.PyArray_DIMS(like), ndim * cython.sizeof(cnp.npy_intp))
    if rows >= 0:
        shape[0], ndim = rows, max(ndim, 1)
    return new_array(like.descr, ndim, shape, NULL, NULL, 0, None)


@cython.cfunc
@cython.exceptval(-1)
def _send_bytes(
    team: TeamCore, root: cython.int, data: p_char, nbytes: Py_ssize_t, owner: object
) -> cython.int:
    call: Call = team.router.open(_BCAST_HEADER, _BYTE, nbytes, root, 0)
    call.aim(slots.BROADCAST, data, data, nbytes).root = root
    return team.router.run(owner, None)


@functools.lru_cache(256)
def _describe(dtype: Any, shape: Any) -> bytes:
    return repr((shape, np.lib.format.dtype_to_descr(dtype))).encode()


@functools.lru_cache(256)
def _understand(text: bytes) -> tuple[Any, Any]:
    shape, description = ast.literal_eval(text.decode())
    return shape, np.lib.format.descr_to_dtype(description)
