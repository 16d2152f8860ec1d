"""Converting values to a dtype, and refusing those that it cannot hold.

A float dtype may always round. With ``truncate``, which is for calls that are asked to convert,
an integer also drops a fraction, a time its finer units, and text is parsed, all as in NumPy.
Nothing ever wraps, overflows to infinity or loses characters.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshmem import errors
from pyshmem.arguments import checks
from pyshmem.arguments.dtypes import from_a_package

Array = NDArray[Any]


def converted(value: Any, dtype: np.dtype[Any], name: str) -> Array:
    """Do as ``np.asarray(value, dtype)``, but refuse values outside the dtype's range."""
    if dtype.names is not None:
        return to_records(value, dtype, name, True)
    given = checks.values(value, name)
    unsized = dtype.itemsize == 0 or dtype.str[1:] in ("M8", "m8")
    if unsized or dtype.subdtype:  # NumPy completes the dtype, or the shape
        dtype = np.asarray(given, dtype).dtype if unsized else dtype
        if dtype.subdtype:
            return np.asarray(converted(value, dtype.base, name), dtype)
    return given if given.dtype == dtype else convert(value, given, dtype, name, True)


def convert(value: Any, given: Array, dtype: np.dtype[Any], name: str, truncate: bool) -> Array:
    """Convert ``value``, which makes the array ``given``, to a dtype that is not a record."""
    try:
        with np.errstate(all="ignore"):
            if dtype.kind in "biufc" or from_a_package(dtype):
                result, fits = _to_numbers(value, given, dtype, name, truncate)
            elif dtype.kind in "Mm":
                result, fits = _to_times(given, dtype, truncate)
            else:
                result = given.astype(dtype)
                fits = (
                    given.itemsize <= dtype.itemsize
                    if dtype.kind == "V"
                    else result == given.astype(dtype.kind)
                )
        if np.all(fits):
            return result
    except errors.ShmemError:
        raise
    except OverflowError, ValueError, TypeError:
        pass
    huge = isinstance(value, int) and value.bit_length() > 256
    shown = "" if given.ndim or huge else f" ({value!r})"
    raise errors.ValueRangeError(f"{name}{shown} does not fit dtype {dtype}")


def to_records(value: Any, dtype: Any, name: str, truncate: bool) -> Array:
    """Convert records or tuples field by field, in order, as NumPy assigns them."""
    try:
        if isinstance(value, list | tuple):
            given = np.array(value, [(field, object) for field in dtype.names])
        else:
            given = checks.values(value, name)
        if given.dtype == dtype:
            return given
        columns = [given[field] for field in given.dtype.names or ()] or [given] * len(dtype.names)
        result = np.zeros(given.shape, dtype)
        for field, column in zip(dtype.names, columns, strict=True):
            inner, label = dtype[field].base, f"field {field} of {name}"
            if dtype[field].shape:  # each record's value is broadcast by itself
                for index in np.ndindex(given.shape):
                    result[field][index] = _to_field(column[index], inner, label, truncate)
            else:
                items = column.tolist() if column.dtype == object else column
                result[field] = _to_field(items, inner, label, truncate)
    except errors.ShmemError:
        raise
    except ValueError, TypeError:
        raise errors.ValueRangeError(f"{name} does not have the fields of dtype {dtype}") from None
    return result


def _to_field(value: Any, dtype: np.dtype[Any], name: str, truncate: bool) -> Array:
    if dtype.names is not None:
        return to_records(value, dtype, name, truncate)
    given = checks.values(value, name)
    return given if given.dtype == dtype else convert(value, given, dtype, name, truncate)


def _to_numbers(
    value: Any, given: Array, dtype: np.dtype[Any], name: str, truncate: bool
) -> tuple[Array, Any]:
    """Return the converted array, and which of its elements are right."""
    kind = _number_kind(dtype)
    if from_a_package(given.dtype):
        given = given.astype(complex if _number_kind(given.dtype) == "c" else float)
    elif kind in "iu" and given.dtype.kind == "f" and isinstance(value, list | tuple):
        given = np.asarray(value, object)  # NumPy makes floats of a list such as [1, 2**63]
    if truncate and kind == "b":
        return given.astype(dtype), True
    if given.dtype.kind not in "biufc" and not _all_numbers(given):
        if not truncate:
            raise errors.ArgumentTypeError(f"{name} must be a number, not {value!r}")
        if given.dtype.kind in "SU" and kind in "iu":
            return given.astype(dtype), True  # NumPy checks the range of what it parses
        given = given.astype({"f": np.longdouble, "c": np.clongdouble}.get(kind, np.int64))
    if given.dtype.kind == "c" and kind != "c":
        if given.imag.any():
            raise errors.ValueRangeError(f"{name} is complex, but the array has dtype {dtype}")
        given = given.real
    if kind in "fc":
        if given.dtype == object:
            given = given.astype(np.clongdouble if kind == "c" else np.longdouble)
        result = given.astype(dtype)
        if from_a_package(dtype):
            return result, _rounded(result.astype(complex), given.astype(complex))
        finite = np.isfinite(result)
        return result, finite.all() or (
            (np.isfinite(result.real) == np.isfinite(given.real))
            & (np.isfinite(result.imag) == np.isfinite(given.imag))
        )
    if truncate and given.dtype.kind in "fO":
        given = np.asarray(
            np.frompyfunc(int, 1, 1)(given) if given.dtype == object else np.trunc(given)
        )
    if from_a_package(dtype):
        result = given.astype(np.int64).astype(dtype)
        return result, result.astype(np.int64) == given
    result = given.astype(dtype)
    if given.dtype.kind == "f" and kind != "b":  # some processors saturate, which compares equal
        return result, (result == given) & (given < np.float64(np.iinfo(dtype).max + 1))
    return result, result == given


def _number_kind(dtype: np.dtype[Any]) -> str:
    """Return the ``kind`` that a dtype of numbers would have in NumPy itself."""
    if not from_a_package(dtype):
        return dtype.kind
    return "i" if np.can_cast(dtype, np.int64) else "f" if np.can_cast(dtype, float) else "c"


def _all_numbers(array: Array) -> bool:
    numbers = (int, float, complex, np.number, np.bool_)
    return array.dtype == object and all(isinstance(item, numbers) for item in array.flat)


def _rounded(result: Array, given: Array) -> Any:
    """Tell which elements were merely rounded. The smallest floats saturate, having no infinity."""
    near = abs(result - given) <= np.maximum(abs(given) / 3, 0.25)
    same = (result == given) | (np.isnan(result) & np.isnan(given))
    return np.where(np.isfinite(given), near, same)


def _to_times(given: Array, dtype: np.dtype[Any], truncate: bool) -> tuple[Array, Any]:
    """Return dates or durations, and which of them are right."""
    if given.dtype.kind in "biu" or (truncate and given.dtype.kind == "f"):  # counts of the unit
        counts = given.astype(np.int64)
        return counts.astype(dtype), counts == (np.trunc(given) if truncate else given)
    if given.dtype.kind not in f"SUO{dtype.kind}":
        return given, False
    own = given.astype(dtype.kind)  # in the unit that the values themselves have
    result = own.astype(dtype)
    # A comparison would convert to the finer unit, and overflow just as the conversion did.
    fits = result.astype(own.dtype) == own
    if truncate and not np.can_cast(own.dtype, dtype):
        fits = True
    if dtype.kind == "M" and given.dtype.kind != "M":  # parsing overflows in silence too
        fits = fits & (given.astype("M8[Y]") == own.astype("M8[Y]"))
    return result, fits | np.isnat(own)
