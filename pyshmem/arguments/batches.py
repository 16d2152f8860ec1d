# cython: language_level=3, boundscheck=False, wraparound=False
"""The arguments of a batch, which broadcast together, as the flat arrays that the core takes."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, size_t
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments import checks, contexts, integers, numbers, uneven
from cython.cimports.pyshmem.core import batches
from cython.cimports.pyshmem.core.access import check_view, job_pe
from cython.cimports.pyshmem.core.distribution import distributions
from cython.cimports.pyshmem.core.failures import BAD_INDEX, raise_for, refuse
from cython.cimports.pyshmem.job import job
from cython.cimports.pyshmem.transport.atomic import ADD, AND, COMPARE_SWAP, GET, PUT, XOR
from cython.cimports.pyshmem.transport.batch import Batch
from cython.cimports.pyshmem.transport.view import Run, View, span, view_of

from pyshmem import errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.batches import Context, ndarray

cnp.import_array()

_INT64 = declare(cnp.dtype, np.dtype(np.int64))


def access(
    op: cython.int,
    fetching: cython.bint,
    target: object,
    index: object,
    cond: object,
    value: object,
    pe: object,
    ctx: object,
    team: object,
    axis: object,
) -> object:
    """Make a batch, and if it is ``fetching``, return what the elements held."""
    context = declare(Context)
    contexts.numbered(ctx, team, address(context))
    array: ndarray = (
        checks.readable(target, "source") if op == GET else checks.writable(target, "target")
    )
    type: cython.int = 0 if op >= PUT else _word_type(op, array.descr)
    indices: ndarray = _integers(index, "index")
    pes: ndarray = _integers(pe, "pe")
    if distributions.count:
        array, indices = uneven.for_batch(address(context), array, axis is not None, indices, pes)
    view = declare(View)
    view_of(address(view), array, checks.size_of(array))
    batch = declare(Batch)
    batch.op, batch.type, batch.sparse = op, type, False
    batch.length, batch.itemsize, batch.step = view.count, view.itemsize, view.step
    evenly: cython.bint = view.ndim == 0  # one step leads from each element or row to the next
    row: tuple[int, ...] = ()
    if axis is not None:
        row = _row_shape(array, axis)
        batch.length, batch.step = view.shape[0], view.strides[0]
        batch.itemsize *= math.prod(row)
        evenly = array[:1].flags.c_contiguous and checks.field_runs(array.descr) is None
    elif isinstance(index, tuple) and len(index) == cnp.PyArray_NDIM(array) > 1:
        raise errors.ArgumentTypeError(
            "index is flat, so a tuple is not one index for each axis; "
            "convert with np.ravel_multi_index, or pass a list"
        )
    conds: ndarray = numbers.exactly(cond, array.descr, "cond") if op == COMPARE_SWAP else None
    values: ndarray = None if op == GET else numbers.exactly(value, array.descr, "value")
    shape: tuple[int, ...] = _common_shape(indices, pes, conds, values, row)

    if evenly and 0 not in shape + row:
        result = _run(
            address(context),
            address(batch),
            array,
            view.data,
            shape,
            row,
            indices,
            pes,
            conds,
            values,
            fetching,
        )
    else:
        raise_for(
            check_view(address(view), b"source")
            if op == GET
            else check_view(address(view), b"target")
        )
        _check_range(address(context), indices, pes, batch.length)
        if 0 in shape + row:
            return np.empty(shape + row, array.descr) if fetching else None
        inner = (..., *[None] * len(row))
        offsets = np.broadcast_to(
            _offsets(array, indices % batch.length, axis is not None), shape + row
        )
        result = at_offsets(
            address(context), op, type, array, offsets, pes[inner], conds, values, fetching
        )
    return result if result is None or shape or row else result[()]


def at_offsets(
    context: pointer[Context],
    op: cython.int,
    type: cython.int,
    array: ndarray,
    offsets: Any,
    pes: Any,
    conds: Any,
    values: Any,
    fetching: cython.bint,
) -> object:
    """Make a batch on the elements that lie ``offsets`` bytes from the first one of an array."""
    if offsets.size == 0:
        return np.empty(offsets.shape, array.descr) if fetching else None
    view = declare(View)
    view_of(address(view), array, checks.size_of(array))
    bounds: Run = span(address(view))
    batch = declare(Batch)
    batch.op, batch.type, batch.sparse, batch.itemsize = op, type, True, view.itemsize
    batch.step = 1 if op >= PUT or not cnp.PyArray_ISALIGNED(array) else 8 if type & 1 else 4
    batch.length = (bounds.count - batch.itemsize) // batch.step + 1
    indices = np.asarray((offsets - bounds.offset) // batch.step)
    first: p_char = view.data + bounds.offset
    return _run(
        context,
        address(batch),
        array,
        first,
        offsets.shape,
        (),
        indices,
        pes,
        conds,
        values,
        fetching,
    )


@cython.cfunc
def _run(
    context: pointer[Context],
    batch: pointer[Batch],
    array: ndarray,
    table: p_char,
    shape: tuple[int, ...],
    row: tuple[int, ...],
    indices: ndarray,
    pes: ndarray,
    conds: ndarray | None,
    values: ndarray | None,
    fetching: cython.bint,
) -> object:
    """Fill in the accesses of a batch whose table is described, and make it."""
    batch.count = 1
    for length in shape:
        batch.count *= cast(Py_ssize_t, length)
    indices, pes = _flat(indices, shape, ()), _flat(pes, shape, ())
    batch.index = cast(pointer[int64_t], cnp.PyArray_DATA(indices))
    batch.pe = cast(pointer[int64_t], cnp.PyArray_DATA(pes))
    batch.index_step, batch.pe_step = checks.size_of(indices) > 1, checks.size_of(pes) > 1
    size: Py_ssize_t = batch.itemsize
    batch.values = batch.expected = batch.results = NULL
    batch.value_step = batch.expected_step = batch.result_step = 0
    if values is not None:
        values = _flat(values, shape, row)
        batch.values, batch.value_step = cnp.PyArray_BYTES(values), size * (_nbytes(values) > size)
    if conds is not None:
        conds = _flat(conds, shape, row)
        batch.expected, batch.expected_step = (
            cnp.PyArray_BYTES(conds),
            size * (_nbytes(conds) > size),
        )
    runs = checks.field_runs(array.descr)
    result: ndarray = None
    if fetching:
        result = (np.empty if runs is None else np.zeros)(shape + row, array.descr)
        batch.results, batch.result_step = cnp.PyArray_BYTES(result), size
    if runs is None:
        raise_for(batches.run(context, table, batch))
        return result
    start: Py_ssize_t
    for start, nbytes in runs:  # the gaps between the fields of a record are left alone
        part: Batch = batch[0]
        part.itemsize = nbytes
        part.values = batch.values + start if batch.values else NULL
        part.results = batch.results + start if batch.results else NULL
        raise_for(batches.run(context, table + start, address(part)))
    return result


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _nbytes(array: ndarray) -> Py_ssize_t:
    return checks.size_of(array) * cnp.PyArray_ITEMSIZE(array)


@cython.cfunc
@cython.exceptval(-1)
def _word_type(op: cython.int, dtype: cnp.dtype) -> cython.int:
    """Return the type of the words that an atomic works on. A complex number is two."""
    if op == ADD and dtype.kind == b"c" and dtype.itemsize <= 16:
        dtype = np.empty(0, dtype).real.dtype
    return numbers.word_type(dtype, not (AND <= op <= XOR or op == COMPARE_SWAP))


@cython.cfunc
def _row_shape(array: ndarray, axis: object) -> tuple[int, ...]:
    if integers.whole(axis, "axis") != 0 or cnp.PyArray_NDIM(array) == 0:
        raise errors.ArgumentError(
            f"axis is {axis} for an array of {cnp.PyArray_NDIM(array)} dimensions, but must be "
            "None for elements or 0 for rows; for another axis use np.moveaxis(array, axis, 0)"
        )
    return cast(object, array).shape[1:]


@cython.cfunc
def _offsets(array: Any, indices: Any, rows: cython.bint) -> object:
    """Return the bytes from an array's first element to each one that the indices name."""
    if not rows:
        places = np.unravel_index(indices, array.shape)
        return sum([place * stride for place, stride in zip(places, array.strides, strict=True)])
    inside = np.tensordot(np.array(array.strides[1:], np.int64), np.indices(array.shape[1:]), 1)
    return np.add.outer(indices * array.strides[0], inside)


@cython.cfunc
def _integers(given: object, name: str) -> ndarray:
    """Return ``index`` or ``pe`` as int64. Too large a number stays so, to be refused later."""
    if type(given) is int:
        return cnp.PyArray_FROM_OT(integers.whole(given, name), cnp.NPY_INT64)
    array: ndarray = checks.values(given, name)
    if array.descr is _INT64:
        return array
    kind: cython.char = array.descr.kind
    if checks.size_of(array) and kind not in b"iu":
        raise errors.ArgumentTypeError(f"{name} must hold integers, not {array.dtype}")
    if kind == b"u" and array.descr.itemsize == 8:
        return np.asarray(np.minimum(array, 2**63 - 1)).view(_INT64)
    return array.astype(_INT64)


@cython.cfunc
@cython.exceptval(-1)
def _check_range(
    context: pointer[Context], indices: Any, pes: Any, length: Py_ssize_t
) -> cython.int:
    """Check as the core would, ahead of working out offsets that it could not check."""
    index: int64_t
    for index in (indices.min(), indices.max()) if indices.size else ():
        if not -length <= index < length:
            raise_for(refuse(BAD_INDEX, b"elements", index, length))
    for pe in (pes.min(), pes.max()) if pes.size else ():
        raise_for(job_pe(context, pe))
    return 0


@cython.cfunc
def _common_shape(
    indices: Any, pes: Any, conds: Any, values: Any, row: tuple[int, ...]
) -> tuple[int, ...]:
    """Return the shape of the accesses. Each has a ``row`` of the last two arrays."""
    shape: tuple[int, ...] = indices.shape
    try:
        if pes.ndim and pes.shape != shape:
            shape = np.broadcast_shapes(shape, pes.shape)
        for array in (conds, values):
            if array is not None and array.ndim and array.shape != shape + row:
                whole = np.broadcast_shapes(shape + row, array.shape)
                shape = whole[: len(whole) - len(row)]
                if shape + row != whole:
                    raise ValueError
    except ValueError:
        arrays = [each for each in (indices, pes, conds, values) if each is not None]
        shapes = ", ".join([str(each.shape) for each in arrays])
        rows = f", for rows of shape {row}" if row else ""
        raise errors.SizeError(
            f"index, pe and value must broadcast together, but have shapes {shapes}{rows}"
        ) from None
    return shape


@cython.cfunc
def _flat(array: ndarray, shape: tuple[int, ...], row: tuple[int, ...]) -> ndarray:
    """Return one entry or an entry for each access, in memory that no access can change."""
    given: tuple[int, ...] = cast(object, array).shape
    if row and math.prod(given[: max(0, len(given) - len(row))]) == 1:
        array = np.broadcast_to(array, (1,) * len(shape) + row)
    elif checks.size_of(array) != 1 and given != shape + row:
        array = np.broadcast_to(array, shape + row)
    array = cnp.PyArray_GETCONTIGUOUS(array)
    offset: size_t = cast(size_t, cnp.PyArray_DATA(array)) - job.shared_start
    if offset < job.shared_size or not cnp.PyArray_ISALIGNED(array):
        return cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)
    return array
