"""Python values that no dtype holds: very large integers, and strings that end in NUL.

They are kept in arrays of objects, and travel between PEs as text.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshmem.arguments import checks

Array = NDArray[Any]

_READERS: dict[str, Callable[[str], Any]] = {
    "i": lambda text: int(text, 16),
    "f": float.fromhex,
    "b": bytes.fromhex,
    "s": lambda text: bytes.fromhex(text).decode(errors="surrogatepass"),
}


def unchanged(given: Any, array: Array) -> Array:
    """Return ``array``, which NumPy made of ``given``, or objects if that has changed a value."""
    objects = np.array(given, object)
    items = objects.ravel().tolist()
    if array.dtype.kind in "SU":
        ending = b"\0" if array.dtype.kind == "S" else "\0"
        if all(isinstance(item, type(ending)) for item in items):
            return objects if any(item.endswith(ending) for item in items) else array
    elif all(isinstance(item, int | np.integer) for item in items):
        return narrowed(objects)
    elif array.dtype == object:
        if not all(isinstance(item, int | float) for item in items):
            checks.movable(array.dtype)
        return objects
    return array


def narrowed(objects: Array) -> Array:
    """Return integers as int64 or uint64 if they all fit one, and anything else as it is."""
    items = objects.ravel().tolist()
    if all(isinstance(item, int | np.integer) for item in items):
        least, most = min(map(int, items), default=0), max(map(int, items), default=0)
        if least >= -(2**63) and most < 2**63:
            return objects.astype(np.int64)
        if least >= 0 and most < 2**64:
            return objects.astype(np.uint64)
    return objects


def to_text(array: Array) -> Array:
    """Return a string for each element: a letter for its type, and its value in hexadecimal."""
    return np.array([_written(item) for item in array.ravel().tolist()], "S").reshape(array.shape)


def from_text(array: Array) -> Array:
    """Return the objects that ``to_text`` was given."""
    texts = [item.decode() for item in array.ravel().tolist()]
    return np.array([_READERS[text[0]](text[1:]) for text in texts], object).reshape(array.shape)


def _written(item: Any) -> str:
    if isinstance(item, str):
        return "s" + item.encode(errors="surrogatepass").hex()
    if isinstance(item, bytes):
        return "b" + item.hex()
    return "f" + item.hex() if isinstance(item, float) else "i" + hex(int(item))
