# cython: language_level=3
"""Giving a view of an uneven array the length that it has on its owner.

That is done for a view that has all of this PE's rows, such as the array itself or a column. Any
other view names the same elements on every PE. An uneven allocation takes the addresses of its
longest array on every PE, so a longer view is still symmetric. It serves only to name elements.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, pointer, size_t
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.arguments import checks, symmetric
from cython.cimports.pyshmem.core import access, distribution
from cython.cimports.pyshmem.core.distribution import Distribution
from cython.cimports.pyshmem.core.failures import raise_for
from cython.cimports.pyshmem.heap.block import Block, new_array
from cython.cimports.pyshmem.transport.view import View, view_of

from pyshmem import errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.uneven import Context, ndarray

cnp.import_array()


def as_on(array: ndarray, pe: cython.int, name: str) -> ndarray:
    """Return a symmetric array in the shape that a PE of the job has it, or refuse that PE."""
    spread: pointer[Distribution] = access.distribution_at(cnp.PyArray_BYTES(array))
    if not spread:
        return array
    label: bytes = name.encode()
    raise_for(distribution.check(spread, pe, spread.start, label))
    block: Block = symmetric.block_of(array, name)
    if _has_all_rows(array, block):
        return _with_rows(array, block, spread.sizes[distribution.rank_in(spread, pe)])
    view = declare(View)
    view_of(address(view), array, checks.size_of(array))
    raise_for(access.check_view_on(pe, address(view), label))
    return array


def for_batch(
    context: pointer[Context], array: ndarray, rows: cython.bint, indices: ndarray, pes: ndarray
) -> tuple[Any, Any]:
    """Return the table and the indices of a batch on ``rows`` or elements.

    An uneven table becomes as long as the longest. Each index is checked against its owner's
    length, and a negative one is counted from there.
    """
    spread: pointer[Distribution] = access.distribution_at(cnp.PyArray_BYTES(array))
    if not (spread and spread.sizes):
        return array, indices
    block: Block = symmetric.block_of(array, "the array")
    if not _has_all_rows(array, block):
        return array, indices
    row: Py_ssize_t = block.extent.row
    longest: ndarray = _with_rows(array, block, spread.size)
    each: Py_ssize_t = 1 if rows else checks.size_of(longest) // max(len(longest), 1)
    try:
        shape = np.broadcast_shapes(cast(object, indices).shape, cast(object, pes).shape)
    except ValueError:  # which the caller words
        return longest, indices
    indices = np.array(np.broadcast_to(indices, shape), order="C")
    pes = np.ascontiguousarray(np.broadcast_to(pes, shape))
    index: pointer[int64_t] = cast(pointer[int64_t], cnp.PyArray_DATA(indices))
    member: pointer[int64_t] = cast(pointer[int64_t], cnp.PyArray_DATA(pes))
    at: Py_ssize_t
    for at in range(checks.size_of(indices)):
        pe: cython.int = raise_for(access.job_pe(context, member[at]))
        raise_for(distribution.check(spread, pe, spread.start, b"the array"))
        length: int64_t = spread.sizes[distribution.rank_in(spread, pe)] // row * each
        if not -length <= index[at] < length:
            raise errors.IndexRangeError(
                f"index {index[at]} is out of range for PE {member[at]}, whose array has "
                f"{length} {'rows' if rows else 'elements'}"
            )
        index[at] += length if index[at] < 0 else 0
    return longest, indices


@cython.cfunc
@cython.exceptval(check=False)
def _has_all_rows(array: ndarray, block: Block) -> cython.bint:
    """Tell whether an allocation is uneven, and a view's first axis is all of the allocation's."""
    row: Py_ssize_t = block.extent.row
    return (
        row > 0
        and cnp.PyArray_NDIM(array) > 0
        and cnp.PyArray_STRIDE(array, 0) == row
        and cnp.PyArray_DIM(array, 0) == block.extent.nbytes // row
        and cast(size_t, cnp.PyArray_DATA(array)) - block.extent.address < cast(size_t, row)
    )


@cython.cfunc
def _with_rows(array: ndarray, block: Block, nbytes: Py_ssize_t) -> ndarray:
    """Make a view like ``array`` with as many rows as the allocation has in ``nbytes``."""
    shape = declare(cnp.npy_intp[64])
    ndim: cython.int = cnp.PyArray_NDIM(array)
    memcpy(shape, cnp.PyArray_DIMS(array), ndim * cython.sizeof(cnp.npy_intp))
    shape[0] = nbytes // block.extent.row
    flags: cython.int = cnp.PyArray_FLAGS(array) & cnp.NPY_ARRAY_WRITEABLE
    strides: pointer[cnp.npy_intp] = cnp.PyArray_STRIDES(array)
    return new_array(array.descr, ndim, shape, strides, cnp.PyArray_DATA(array), flags, block)
