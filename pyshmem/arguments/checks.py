# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""What an argument means as an array, and whether its dtype can travel.

``name`` is always the parameter's, for the message.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import Py_ssize_t, cast
from cython.cimports import numpy as cnp

from pyshmem import errors
from pyshmem.arguments import dtypes, foreign

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.checks import DType, ndarray

cnp.import_array()


def readable(array: Any, name: str) -> ndarray:
    """Return any array in main memory as a plain ndarray, without a copy if it allows that."""
    if cnp.PyArray_CheckExact(array):
        return cast(ndarray, array)
    return foreign.as_ndarray(array, name, False)


def writable(array: object, name: str) -> ndarray:
    """Do as ``readable`` for an array that will be written. The result is never a copy."""
    result: ndarray = (
        cast(ndarray, array)
        if cnp.PyArray_CheckExact(array)
        else foreign.as_ndarray(array, name, True)
    )
    if not cnp.PyArray_ISWRITEABLE(result):
        raise errors.ArgumentError(f"{name} is read-only; pass a writable array")
    return result


def values(given: Any, name: str) -> ndarray:
    """Do as ``readable``, and also take scalars and nested sequences, as ``np.asarray`` does."""
    if cnp.PyArray_CheckExact(given):
        return cast(ndarray, given)
    if isinstance(given, (list, tuple)):
        _unmasked(given, name, 0)
    elif not isinstance(
        given, (int, float, cnp.generic, complex, range, str, bytes)
    ) and foreign.is_array(given):
        return foreign.as_ndarray(given, name, False)
    try:
        return cnp.PyArray_FROM_O(given)
    except (ValueError, TypeError) as error:
        raise errors.ArgumentError(f"{name} does not make an array: {error}") from None


@cython.cfunc
@cython.exceptval(-1)
def _unmasked(items: Any, name: str, depth: cython.int) -> cython.int:
    """Refuse nested sequences in which a mask hides something, since NumPy would drop the mask."""
    for item in items:
        if isinstance(item, (list, tuple)):
            if depth < 64:  # no array has more axes
                _unmasked(item, name, depth + 1)
        elif cnp.PyArray_Check(item) and not cnp.PyArray_CheckExact(item):
            foreign.as_ndarray(item, name, False)
    return 0


def field_runs(dtype: DType) -> Any:
    """Return the offset and length of each run of bytes that fields cover, or None if all are."""
    return dtypes.field_runs(dtype) if dtype.type_num == cnp.NPY_VOID else None


def parts(array: ndarray) -> Any:
    """Return a view of each run of bytes that a record's fields cover, or None if it has no gaps.

    The gaps of a view such as ``a[["x", "y"]]`` are the other fields, and must not be written.
    """
    runs = field_runs(array.descr)
    if runs is None:
        return None
    return [cast(object, array).view(part)["bytes"] for part in dtypes.part_dtypes(array.descr)]


def size_of(array: ndarray) -> Py_ssize_t:
    """Count the elements."""
    count: Py_ssize_t = 1
    axis: cython.int
    for axis in range(cnp.PyArray_NDIM(array)):
        count *= cnp.PyArray_DIM(array, axis)
    return count


def single(array: ndarray, name: str) -> ndarray:
    """Refuse an array that has not one element."""
    if size_of(array) != 1:
        raise errors.SizeError(
            f"{name} must have one element, not {size_of(array)}; pass a slice such as a[i:i+1]"
        )
    return array


def same_dtype(target: ndarray, source: ndarray) -> cython.int:
    """Refuse to reinterpret or convert elements."""
    if target.descr is not source.descr and not cnp.PyArray_EquivTypes(target.descr, source.descr):
        raise errors.DTypeError(
            f"the target has dtype {target.dtype} but the source has {source.dtype}; "
            "convert one with astype"
        )
    return movable(source.descr) if source.descr.type_num >= cnp.NPY_OBJECT else 0


def movable(dtype: Any) -> cython.int:
    """Refuse a dtype whose elements are not just their bytes."""
    if dtype.hasobject:
        raise errors.DTypeError(
            f"dtype {dtype} refers to Python objects, which other PEs cannot use; "
            "use numbers, or strings or records of a fixed size, or send objects over team.comm"
        )
    return 0
