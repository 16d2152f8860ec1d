# cython: language_level=3
"""Turning users' values into elements without changing them, and words back into numbers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import address, cast, declare
from cython.cimports import numpy as cnp
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t, uint64_t
from cython.cimports.pyshmem.arguments import checks
from cython.cimports.pyshmem.transport.atomic import FLOAT32, FLOAT64, INT32, INT64, UINT32, Word

from pyshmem import errors
from pyshmem.arguments import conversion

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.numbers import DType

cnp.import_array()

_DTYPES = declare(tuple, tuple([np.dtype(name) for name in ("u4", "u8", "i4", "i8", "f4", "f8")]))


def plain_type(dtype: DType) -> cython.int:
    """Return the type of word that a dtype is, or -1."""
    if dtype.byteorder != b"=" and not cnp.PyArray_ISNBO(dtype.byteorder):
        return -1
    if dtype.type_num >= cnp.NPY_OBJECT or dtype.kind not in b"uif" or dtype.itemsize not in (4, 8):
        return -1
    first: cython.int = UINT32 if dtype.kind == b"u" else INT32 if dtype.kind == b"i" else FLOAT32
    return first + (dtype.itemsize == 8)


def word_type(dtype: DType, floats: cython.bint) -> cython.int:
    """Return the type of word for an atomic operation, which may be one that takes ``floats``."""
    type: cython.int = plain_type(dtype)
    if type < 0 or (type >= FLOAT32 and not floats):
        kinds = "integers or floats" if floats else "integers"
        raise errors.DTypeError(f"this atomic takes 32- and 64-bit {kinds}, not {dtype}")
    return type


def to_bits(value: object, type: cython.int, name: str) -> uint64_t:
    """Return the word that holds a number."""
    word = declare(Word)
    word.bits = 0
    if type < FLOAT32 and isinstance(value, int):
        overflow: cython.int = 0
        number: int64_t = PyLong_AsLongLongAndOverflow(value, address(overflow))
        if not overflow and (
            number == cast(int32_t, number)
            if type == INT32
            else number == cast(uint32_t, number)
            if type == UINT32
            else number >= 0 or type == INT64
        ):
            return number if type & 1 else cast(uint32_t, number)
    elif type >= FLOAT32 and (
        isinstance(value, float) or (isinstance(value, int) and -(2**53) < value < 2**53)
    ):
        real: cython.double = value
        if type == FLOAT64:
            word.float64 = real
            return word.bits
        if -3.4e38 < real < 3.4e38:
            word.float32 = real
            return word.bits
    elif type < FLOAT32 and isinstance(value, cnp.integer):
        return to_bits(int(value), type, name)
    array = exactly(value, _DTYPES[type], name)
    if array.size != 1:
        raise errors.SizeError(f"{name} must be one number, not {array.size}")
    return array.view(_DTYPES[type & 1]).item()


def from_bits(bits: uint64_t, type: cython.int) -> object:
    """Return the number that a word holds."""
    word = declare(Word)
    word.bits = bits
    if type >= FLOAT32:
        return word.float64 if type == FLOAT64 else word.float32
    if type == INT64:
        return cast(int64_t, bits)
    return cast(int32_t, bits) if type == INT32 else cast(object, bits)


def exactly(value: Any, dtype: Any, name: str) -> Any:
    """Return an array of ``dtype`` with the given values. Only a float dtype may round them."""
    if cast(DType, dtype).type_num == cnp.NPY_VOID and dtype.names is not None:
        return conversion.to_records(value, dtype, name, False)
    given: cnp.ndarray = checks.values(value, name)
    if given.descr is dtype or given.descr == dtype:
        return given
    return conversion.convert(value, given, dtype, name, False)
