# cython: language_level=3
"""Between the values that some collectives take and return, and the arrays that carry them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, cast, declare, pointer
from cython.cimports import numpy as cnp
from cython.cimports.cpython.bytes import PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.arguments import checks, numbers
from cython.cimports.pyshmem.core.scalars import ARRAY, BYTES, NUMPY_SCALAR, PYTHON_SCALAR
from cython.cimports.pyshmem.heap.block import new_array
from cython.cimports.scoll.checking.codes import mix

from pyshmem import errors
from pyshmem.arguments import literals

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.values import Part, ndarray

cnp.import_array()

_INT64 = declare(cnp.dtype, np.dtype(np.int64))


def array_of(x: Any, name: str = "x") -> ndarray:
    """Return the array for a value. It holds objects only as ``literals`` has them."""
    if type(x) is float:
        return cnp.PyArray_FROM_O(x)
    array: ndarray = checks.values(x, name)
    if isinstance(x, (int, list, tuple, str, bytes)) and not isinstance(x, cnp.generic):
        first = x
        while isinstance(first, (list, tuple)) and len(first):
            first = first[0]
        # NumPy makes floats of integers such as [1, 2**63].
        if array.descr.kind in b"OSU" or (array.descr.kind == b"f" and isinstance(first, int)):
            return literals.unchanged(x, array)
    if array.descr.type_num >= cnp.NPY_OBJECT:
        checks.movable(array.descr)
    return array


def is_inferred(x: object) -> cython.bint:
    """Tell whether the dtype of a value comes from its contents."""
    return not cnp.PyArray_Check(x) and isinstance(
        x, (int, float, list, tuple, cnp.generic, complex, range, str, bytes)
    )


def form_of(x: object, array: ndarray) -> cython.int:
    """Tell what a value, of which ``array`` was made, comes back as."""
    if cnp.PyArray_NDIM(array) or not is_inferred(x):
        return ARRAY
    return NUMPY_SCALAR if isinstance(x, cnp.generic) else PYTHON_SCALAR


def in_form(form: cython.int, array: ndarray) -> object:
    """Return the value that an array holds."""
    if form == ARRAY:
        return array
    if form == PYTHON_SCALAR:
        return cnp.PyArray_GETITEM(array, cnp.PyArray_DATA(array))
    if form == NUMPY_SCALAR:
        return array[()]
    data: bytes = PyBytes_FromStringAndSize(cnp.PyArray_BYTES(array), checks.size_of(array))
    return data if form == BYTES else data.decode("utf-8", "surrogatepass")


def rows_like(like: ndarray, rows: Py_ssize_t) -> ndarray:
    """Make an array of ``rows`` rows like those of ``like``, or with -1, of its very shape."""
    shape = declare(cnp.npy_intp[64])
    ndim: cython.int = cnp.PyArray_NDIM(like)
    memcpy(shape, cnp.PyArray_DIMS(like), ndim * cython.sizeof(cnp.npy_intp))
    if rows >= 0:
        shape[0], ndim = rows, max(ndim, 1)
    return new_array(like.descr, ndim, shape, NULL, NULL, 0, None)


def shape_code(array: ndarray, first: cython.int) -> int64_t:
    """Hash the shape from axis ``first`` on. The low byte is the dimensions; no axes give 0."""
    code: uint64_t = 0
    axis: cython.int
    for axis in range(first, cnp.PyArray_NDIM(array)):
        code = mix(code + 1, cnp.PyArray_DIM(array, axis)) >> 9 << 8 | cnp.PyArray_NDIM(array)
    return code


def is_plain(dtype: cnp.dtype) -> cython.bint:
    """Tell whether a dtype's type number says all about it."""
    return 0 <= dtype.type_num < cnp.NPY_OBJECT and dtype.byteorder in b"=|"


def rows_in(array: ndarray) -> Py_ssize_t:
    """Count the rows. A scalar is one."""
    return cnp.PyArray_DIM(array, 0) if cnp.PyArray_NDIM(array) else 1


def width_of(array: ndarray) -> Py_ssize_t:
    """Count the elements of a row."""
    width: Py_ssize_t = 1
    axis: cython.int
    for axis in range(1, cnp.PyArray_NDIM(array)):
        width *= cnp.PyArray_DIM(array, axis)
    return width


def row_bytes(array: ndarray) -> Py_ssize_t:
    """Count the bytes of a row."""
    return width_of(array) * cnp.PyArray_ITEMSIZE(array)


def checked_counts(counts: object, members: cython.int, rows: Py_ssize_t) -> ndarray:
    """Return a ``counts`` argument, which shares out so many rows, as a dense array of int64."""
    given: ndarray = cnp.PyArray_GETCONTIGUOUS(numbers.exactly(counts, _INT64, "counts"))
    if cnp.PyArray_NDIM(given) != 1 or checks.size_of(given) != members:
        raise errors.SizeError(f"counts must have one entry for each of the {members} PEs")
    each: pointer[int64_t] = cast(pointer[int64_t], cnp.PyArray_DATA(given))
    total: int64_t = 0
    member: cython.int
    for member in range(members):
        if each[member] < 0:
            raise errors.SizeError(f"counts must not be negative, but has {each[member]}")
        total += min(each[member], rows + 1)
    if total != rows:
        raise errors.SizeError(f"counts add up to {sum(given.tolist())}, but x has {rows} rows")
    return given


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _rows_for(
    counts: pointer[int64_t], rows: Py_ssize_t, members: cython.int, member: cython.int
) -> Py_ssize_t:
    return counts[member] if counts else rows // members + (member < rows % members)


def share_of(
    counts: pointer[int64_t], rows: Py_ssize_t, members: cython.int, member: cython.int
) -> Part:
    """Locate a member's share, counting in rows. NULL ``counts`` split as ``np.array_split``."""
    start: Py_ssize_t = 0
    before: cython.int
    for before in range(member):
        start += _rows_for(counts, rows, members, before)
    return Part(start=start, nbytes=_rows_for(counts, rows, members, member))


def share_out(
    parts: pointer[Part],
    counts: pointer[int64_t],
    rows: Py_ssize_t,
    members: cython.int,
    size: Py_ssize_t,
) -> Py_ssize_t:
    """Locate all shares of rows of ``size`` bytes, and return the bytes of the longest."""
    start: Py_ssize_t = 0
    longest: Py_ssize_t = 0
    member: cython.int
    for member in range(members):
        parts[member] = Part(start=start, nbytes=_rows_for(counts, rows, members, member) * size)
        start += parts[member].nbytes
        longest = max(longest, parts[member].nbytes)
    return longest
