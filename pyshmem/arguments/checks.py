# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Checking arguments. ``name`` is always the parameter's, for the message."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, Py_ssize_t, address, cast
from cython.cimports import numpy as cnp
from cython.cimports.cpython.long import PyLong_AsLongAndOverflow

from pyshmem import errors
from pyshmem.arguments import dtypes, foreign

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.checks import DType, TeamCore, clipped, ndarray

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


def blocks_in(array: ndarray, stride: Py_ssize_t, block: Py_ssize_t) -> Py_ssize_t:
    """Count the blocks of ``block`` elements, ``stride`` apart, that fit in an array."""
    count: Py_ssize_t = size_of(array)
    return count if stride == 1 else 0 if count < block else (count - block) // stride + 1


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


def whole(number: object, name: str) -> Py_ssize_t:
    """Return an integer. One that is too large becomes the largest, for a range check to refuse."""
    overflow: cython.int = 0
    if type(number) is int:
        value: Py_ssize_t = PyLong_AsLongAndOverflow(number, address(overflow))
        if not overflow:
            return value
    elif not hasattr(number, "__index__"):
        raise errors.ArgumentTypeError(f"{name} must be an integer, not {type(number).__name__}")
    return clipped(number, NULL)


def at_least(least: Py_ssize_t, number: object, name: str) -> Py_ssize_t:
    """Return an integer that is ``least`` or more."""
    value: Py_ssize_t = whole(number, name)
    if value < least:
        raise errors.ArgumentError(f"{name} must be at least {least}, not {number}")
    return value


def member(team: TeamCore, pe: object, name: str = "pe") -> cython.int:
    """Return the number of a PE in its team."""
    rank: Py_ssize_t = whole(pe, name)
    if not 0 <= rank < team.size:
        raise errors.PEError(
            f"{name} is {pe}, but the team has {team.size} PEs, numbered 0 to {team.size - 1}"
        )
    return rank


def amount(size: object, available: Py_ssize_t, name: str) -> Py_ssize_t:
    """Return how many of a source's ``available`` elements a ``size`` argument asks for."""
    if size is None:
        return available
    count: Py_ssize_t = whole(size, "size")
    if not 0 <= count <= available:
        raise errors.SizeError(f"size is {size}, but {name} allows 0 to {available}")
    return count


def holds(room: Py_ssize_t, needed: Py_ssize_t, name: str) -> cython.int:
    """Refuse a target that is too small."""
    if room < needed:
        raise errors.SizeError(
            f"{name} has room for {room} elements but would get {needed}; "
            "make it larger, or send fewer with size="
        )
    return 0


def named(table: dict[Any, int], key: object, name: str) -> cython.int:
    """Look up a member of an enumeration, or its name in any case."""
    if isinstance(key, (str, int)):
        found = table.get(key)
        if found is None and isinstance(key, str):
            found = table.get(key.strip().lower())
        if found is not None:
            return found
    choices = ", ".join([choice for choice in table if isinstance(choice, str)])
    raise errors.ArgumentError(f"{name} is {key!r}, but must be one of: {choices}")
