# cython: language_level=3
"""Numbers that are the same in every process: hashes, and the codes of dtypes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import cast, declare
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t

if TYPE_CHECKING:
    from cython.cimports.scoll.checking.codes import DType

cnp.import_array()

_HASHED = declare(uint64_t, 255)  # the low byte of a code that is not an itemsize and a kind
_codes = declare(dict, {})
_dtypes = declare(dict, {})


def mix(hash: uint64_t, word: uint64_t) -> uint64_t:
    """Fold a word into a hash. The hash is spread first, so two small numbers cannot cancel."""
    hash = (hash + 1) * cast(uint64_t, 0x2545F4914F6CDD1D) + word
    hash = (hash ^ (hash >> 32)) * cast(uint64_t, 0x5851F42D4C957F2D)
    return hash ^ (hash >> 29)


def hash_of_call(
    before: uint64_t,
    kind: cython.int,
    dtype: uint64_t,
    count: int64_t,
    first: int64_t,
    second: int64_t,
) -> uint64_t:
    """Return the running hash after a call."""
    return mix(mix(before, mix(first, second)), mix(dtype << 8 | kind, count))


def dtype_code(dtype: DType | None) -> uint64_t:
    """Return 56 bits that equal dtypes share, or 0 for None."""
    if dtype is None:
        return 0
    number: cython.bint = 0 <= dtype.type_num < cnp.NPY_OBJECT or dtype.type_num == cnp.NPY_FLOAT16
    if number and cnp.PyArray_ISNBO(dtype.byteorder):
        return dtype.itemsize << 8 | dtype.kind
    plain = cast(object, dtype)
    if (
        dtype.type_num in (cnp.NPY_STRING, cnp.NPY_UNICODE) and plain.isnative
    ):  # of which a program may use any number
        return dtype.itemsize << 8 | dtype.kind
    code = _codes.get(dtype)
    if code is None:
        digest: uint64_t = 0
        for byte in repr(_layout(dtype)).encode():
            digest = mix(digest, byte)
        code = digest >> 16 << 8 | _HASHED
        _dtypes[code] = dtype
        _codes[dtype] = code
    return code


def _layout(dtype: Any) -> Any:
    """Spell out a dtype. Its own text differs between equal ones, and ``descr`` loses types."""
    if dtype.names is not None:
        fields = [(name, *dtype.fields[name][:2]) for name in dtype.names]
        return dtype.itemsize, [(name, _layout(inner), offset) for name, inner, offset in fields]
    if dtype.subdtype is not None:
        return _layout(dtype.base), dtype.shape
    return dtype.str, dtype.name


def dtype_of(code: uint64_t) -> Any:
    """Return the dtype for which this process has had ``code`` from ``dtype_code``."""
    if code & 255 == _HASHED:
        return _dtypes[code]
    kind = chr(code & 255)
    return np.dtype(f"{kind}{(code >> 8) // (4 if kind == 'U' else 1)}") if code else None
