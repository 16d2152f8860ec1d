"""What the bytes of a dtype hold, how to name it to another PE, and where several dtypes meet."""

import ast
import functools
import importlib
import zlib
from collections.abc import Collection
from typing import Any

import numpy as np

from pyshmem import errors

_FIRST_USER_TYPE = 256


def from_a_package(dtype: np.dtype[Any]) -> bool:
    """Tell whether a dtype is not NumPy's own. Then its ``kind`` and ``char`` may be anything."""
    return not 0 <= dtype.num < _FIRST_USER_TYPE and not dtype.hasobject


@functools.lru_cache(256)
def field_runs(dtype: np.dtype[Any]) -> tuple[tuple[int, int], ...] | None:
    """Return the offset and length of each run of bytes that fields cover, or None if all are."""
    if dtype.subdtype:
        inner = field_runs(dtype.base)
        if inner is None:
            return None
        starts = range(0, dtype.itemsize, dtype.base.itemsize)
        pieces = [(start + offset, length) for start in starts for offset, length in inner]
    elif dtype.fields is not None:
        pieces = []
        for field, start, *_ in dtype.fields.values():
            inner = field_runs(field)
            whole = ((0, field.itemsize),) if inner is None else inner
            pieces += [(start + offset, length) for offset, length in whole if length]
    else:
        return None
    runs: list[tuple[int, int]] = []
    for offset, length in sorted(pieces):
        if runs and offset <= sum(runs[-1]):
            runs[-1] = (runs[-1][0], max(runs[-1][1], offset + length - runs[-1][0]))
        else:
            runs.append((offset, length))
    return None if sum(length for _, length in runs) == dtype.itemsize else tuple(runs)


@functools.lru_cache(256)
def part_dtypes(dtype: np.dtype[Any]) -> list[np.dtype[Any]]:
    """Return, for each of the ``field_runs``, a record whose one field ``bytes`` is that run."""
    size = dtype.itemsize
    return [
        np.dtype({"names": ["bytes"], "formats": [f"V{n}"], "offsets": [at], "itemsize": size})
        for at, n in field_runs(dtype) or ()
    ]


@functools.lru_cache(256)
def describe(dtype: np.dtype[Any], shape: tuple[int, ...]) -> bytes:
    """Return the text for ``understand``."""
    text = repr((shape, _plain(dtype))).encode()
    if understand(text)[1] != dtype:
        raise errors.DTypeError(f"dtype {dtype} cannot be named to other PEs; send a view as bytes")
    return text


@functools.lru_cache(256)
def understand(text: bytes) -> tuple[tuple[int, ...], np.dtype[Any]]:
    """Return the shape and dtype that ``describe`` was given."""
    shape, plain = ast.literal_eval(text.decode())
    return shape, _dtype(plain)


def _plain(dtype: np.dtype[Any]) -> Any:
    """Express a dtype in literals. NumPy's ``descr`` knows no packages and no reordered fields."""
    if dtype.subdtype:
        return _plain(dtype.base), dtype.shape
    if dtype.fields is not None and dtype.names is not None:
        fields: Any = [(*dtype.fields[name], None) for name in dtype.names]
        return {
            "names": list(dtype.names),
            "formats": [_plain(field[0]) for field in fields],
            "offsets": [field[1] for field in fields],
            "titles": [field[2] for field in fields],
            "itemsize": dtype.itemsize,
            "aligned": dtype.isalignedstruct,
        }
    if from_a_package(dtype):
        return [dtype.type.__module__, dtype.type.__name__, dtype.isnative]
    return dtype.str


def _dtype(plain: Any) -> Any:
    if isinstance(plain, tuple):
        return np.dtype((_dtype(plain[0]), plain[1]))
    if isinstance(plain, dict):
        record: Any = plain | {"formats": [_dtype(field) for field in plain["formats"]]}
        return np.dtype(record)
    if isinstance(plain, str):
        return np.dtype(plain)
    module, name, native = plain
    try:
        dtype = np.dtype(getattr(importlib.import_module(module), name))
    except (ImportError, AttributeError, TypeError) as error:
        raise errors.DTypeError(f"this PE cannot make the dtype {module}.{name}: {error}") from None
    return dtype if native else dtype.newbyteorder()


@functools.lru_cache(256)
def fingerprint(dtype: np.dtype[Any]) -> int:
    """Return a number by which PEs can tell that they have the same dtype."""
    return zlib.crc32(str(dtype).encode())


def promoted(dtypes: Collection[np.dtype[Any]]) -> np.dtype[Any]:
    """Return the dtype in which numbers of several dtypes meet. Integers never become floats."""
    common = np.result_type(*sorted(dtypes, key=str))
    integers = all(dtype.kind in "biu" for dtype in dtypes)
    return np.dtype(object) if integers and common.kind == "f" else common


def joined(fixed: set[np.dtype[Any]], inferred: set[np.dtype[Any]]) -> np.dtype[Any] | None:
    """Return the dtype in which the rows of several PEs are joined, or None if they conflict.

    An array's dtype is ``fixed``, but for the length of strings. That of a scalar or a list is
    ``inferred`` from its contents, so it gives way.
    """
    every = fixed | inferred
    kinds = {"?" if from_a_package(dtype) else dtype.kind for dtype in every}
    if len(every) == 1:
        return every.pop()
    if kinds - {"O"} in ({"S"}, {"U"}):
        return np.dtype(object) if "O" in kinds else np.result_type(*every)
    if len(fixed) > 1:
        return None
    if kinds <= set("biufc") or (kinds <= set("biufO") and np.longdouble not in list(every)):
        return promoted(every)
    return None
