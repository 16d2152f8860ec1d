# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Another PE's copy of an array: as a pointer where memory is shared, and by indexing anywhere."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char
from cython.cimports import numpy as cnp
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.arguments import (
    batches,
    checks,
    contexts,
    integers,
    numbers,
    symmetric,
    transfers,
    uneven,
)
from cython.cimports.pyshmem.core import access
from cython.cimports.pyshmem.core.failures import raise_for
from cython.cimports.pyshmem.core.state import Context, state
from cython.cimports.pyshmem.heap.block import Block, shifted
from cython.cimports.pyshmem.transport.atomic import FLOAT32, GET, PUT

from pyshmem import errors
from pyshmem.arguments.conversion import converted
from pyshmem.arguments.foreign import is_array

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.indexing import PyArray_Scalar

cnp.import_array()

_UNREAD = "a remote array has no value until it is indexed, as in remote(a, pe)[...]"


def peer_of(pe: object, ctx: object, team: object) -> cython.int:
    """Return the number in the job of a PE of ``team``, or of the team of ``ctx``."""
    context = declare(Context)
    contexts.numbered(ctx, team, address(context))
    return raise_for(access.job_pe(address(context), integers.whole(pe, "pe")))


def pointer_to(given: object, pe: cython.int, name: str) -> object:
    """Return a PE's copy of a symmetric array, or None if that is on another node."""
    array: cnp.ndarray = checks.readable(given, name)
    block = symmetric.block_of(array, name)
    return _near(uneven.as_on(array, pe, name), block, pe, True)


@cython.cfunc
def _near(array: cnp.ndarray, block: Block, pe: cython.int, lasting: cython.bint) -> object:
    place = declare(access.Place)
    access.find(NULL, pe, cnp.PyArray_BYTES(array), address(place))
    distance: Py_ssize_t = place.near - cnp.PyArray_BYTES(array)
    return shifted(array, distance, block, lasting) if place.near else None


def remote_of(a: object, pe: cython.int, ctx: object) -> object:
    """Return the ``Remote`` of a symmetric array on a PE."""
    result: Remote = Remote.__new__(Remote)
    result.array, result.pe, result.ctx = checks.readable(a, "a"), pe, ctx
    symmetric.block_of(result.array, "a")
    own: cnp.ndarray = result.array
    result.array = uneven.as_on(own, pe, "a")
    result.longer = checks.size_of(result.array) > checks.size_of(own)
    return result


@cython.final
@cython.cclass
class Remote:
    """What ``remote`` returns."""

    array: cnp.ndarray
    pe: cython.int  # its number in the job
    ctx: object
    longer: cython.bint  # than this PE's own array, so that it must not be read here

    def __init__(self) -> None:
        raise TypeError("call pyshmem.remote(a, pe) to get a Remote")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the array."""
        return cast(object, self.array).shape

    @property
    def dtype(self) -> Any:
        """The dtype of the array."""
        return self.array.descr

    def __len__(self) -> int:
        return len(self.array)

    def __bool__(self) -> bool:
        raise errors.ArgumentTypeError(_UNREAD)

    def __eq__(self, other: object) -> bool:
        raise errors.ArgumentTypeError(_UNREAD)

    def __repr__(self) -> str:
        return f"<Remote: {self.dtype} of shape {self.shape} on PE {self.pe} of the job>"

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        if copy is False:
            raise ValueError("a remote array can only be read as a copy")
        return np.asarray(self[...], dtype)

    def __getitem__(self, key: Any) -> Any:
        word: p_char = self.word_at(key)
        if word:
            context: Context = _by_job_number(self.ctx)
            bits: uint64_t = 0
            size: Py_ssize_t = self.array.descr.itemsize
            raise_for(access.get_word(address(context), word, address(bits), size, self.pe))
            return PyArray_Scalar(address(bits), self.array.descr, None)
        key = _plain_key(key)
        there = self.direct()
        if there is not None:
            return _detached(there[key])
        part, scalar = self.part(key)
        if part is None:
            return self.at_offsets(GET, self.offsets(key), None)
        result = (np.empty if part.dtype.names is None else np.zeros)(part.shape, part.dtype)
        self.transfer(False, result, part)
        return result[()] if scalar else result

    def __setitem__(self, key: Any, value: Any) -> None:
        if self.put_word(key, value):
            return
        key = _plain_key(key)
        checks.writable(self.array, "a")
        there = self.direct()
        try:
            value = self.checked(key, value)
        except errors.ShmemError:
            self.array[key]  # as in NumPy, a bad index is named first
            raise
        # NumPy's own assignment would also copy the gaps between a record's fields.
        if there is not None and checks.field_runs(self.array.descr) is None:
            there[key] = value
            return
        part, scalar = self.part(key)
        if part is None:
            offsets = self.offsets(key)
            if offsets.size == 0:
                self.array[key] = value  # which writes nothing, and refuses what NumPy does
                return
            # An index of the same kind on a stand-in gives NumPy's own rules for the value.
            values = np.empty(offsets.shape, self.array.descr)
            only = key[0] if isinstance(key, tuple) and len(key) == 1 else key
            masked = not isinstance(only, tuple) and (
                np.asarray(only).dtype.kind == "b" and np.ndim(only) == self.array.ndim
            )
            rows = np.atleast_1d(values)
            rows[np.ones(len(rows), bool) if masked else np.arange(len(rows))] = value
            self.at_offsets(PUT, offsets, values)
            return
        values = value
        if not (
            cnp.PyArray_CheckExact(value) and (value.shape, value.dtype) == (part.shape, part.dtype)
        ):
            values = np.empty(part.shape, part.dtype)
            values[() if scalar else ...] = value
        self.transfer(True, part, values)

    @cython.cfunc
    @cython.exceptval(check=False)
    def word_at(self, key: object) -> p_char:
        """Return the address of the one 32- or 64-bit number that a key of ints selects, or NULL.

        Such an access takes the way of ``p`` and ``g``. Any mistake is left for NumPy to name.
        """
        axes: cython.int = cnp.PyArray_NDIM(self.array)
        is_tuple: cython.bint = type(key) is tuple
        if (len(cast(tuple, key)) if is_tuple else 1) != axes:
            return NULL
        word: p_char = cnp.PyArray_BYTES(self.array)
        overflow: cython.int = 0
        axis: cython.int
        for axis in range(axes):
            given = cast(tuple, key)[axis] if is_tuple else key
            if type(given) is not int:
                return NULL
            index: Py_ssize_t = PyLong_AsLongLongAndOverflow(given, address(overflow))
            length: Py_ssize_t = cnp.PyArray_DIM(self.array, axis)
            if overflow or not -length <= index < length:
                return NULL
            word += (index + length if index < 0 else index) * cnp.PyArray_STRIDE(self.array, axis)
        if numbers.plain_type(self.array.descr) < 0:
            return NULL
        return word if access.check_range(word, self.array.descr.itemsize, b"a") == 0 else NULL

    @cython.cfunc
    @cython.exceptval(-1)
    def put_word(self, key: object, value: object) -> cython.int:
        """Assign a Python number to what ``word_at`` finds. Tell whether that was the case."""
        type: cython.int = _word_type_for(self.array.descr, value)
        word: p_char = self.word_at(key) if type >= 0 else NULL
        if not word:
            return False
        checks.writable(self.array, "a")
        context: Context = _by_job_number(self.ctx)
        bits: uint64_t = numbers.to_bits(value, type, "value")
        size: Py_ssize_t = self.array.descr.itemsize
        raise_for(access.put_word(address(context), word, bits, size, self.pe))
        return True

    @cython.cfunc
    def checked(self, key: Any, value: Any) -> object:
        """Return a value that NumPy will assign without wrapping it, cutting it or unmasking it."""
        dtype: cnp.dtype = self.array.descr
        if dtype.type_num == cnp.NPY_VOID and isinstance(key, (str, list)):  # perhaps fields
            dtype = self.array[key].dtype
        if cnp.PyArray_CheckExact(value) and cast(cnp.ndarray, value).descr is dtype:
            return value
        word: cython.int = _word_type_for(dtype, value)
        if word >= 0:
            numbers.to_bits(value, word, "value")
            return value
        array = converted(value, dtype, "value")
        if isinstance(value, (list, tuple)):  # NumPy fits these to a shape by rules of their own
            return value
        return array if array.ndim else array[()]

    @cython.cfunc
    def direct(self) -> object:
        """Return the array on the PE, if NumPy can do the work and nobody has to count it."""
        contexts.core_of(self.ctx)
        there = _near(self.array, symmetric.block_of(self.array, "a"), self.pe, False)
        return None if state.traffic else there

    @cython.cfunc
    def transfer(self, putting: cython.bint, target: object, source: object) -> cython.void:
        context: Context = _by_job_number(self.ctx)
        transfers.transfer(address(context), putting, target, source, self.pe, None, True)

    @cython.cfunc
    def at_offsets(self, op: cython.int, offsets: object, values: object) -> object:
        context: Context = _by_job_number(self.ctx)
        pes = np.array(self.pe, np.int64)
        return batches.at_offsets(
            address(context), op, 0, self.array, np.asarray(offsets), pes, None, values, op == GET
        )

    @cython.cfunc
    def part(self, key: Any) -> tuple[Any, bool]:
        """Return the view that a key selects, if any, and whether NumPy would give a scalar."""
        if self.longer:
            stand_in = np.broadcast_to(np.empty((), self.array.descr), self.shape)
            chosen = stand_in[key]
            gathers = cnp.PyArray_Check(chosen) and not np.may_share_memory(chosen, stand_in)
            if gathers and chosen.dtype == stand_in.dtype:
                return None, False
        found = self.array[key]
        if cnp.PyArray_Check(found):
            is_view = np.may_share_memory(found, self.array) or found.dtype != self.array.descr
            return found if is_view else None, False
        keys = key if isinstance(key, tuple) else (key,)
        return self.array[(*[int(index) for index in keys], ...)], True

    @cython.cfunc
    def offsets(self, key: Any) -> object:
        """Return the distance from the array's first element of each that a key selects."""
        array = cast(object, self.array)
        if array.ndim == 1 and cnp.PyArray_Check(key) and key.dtype.kind in "iu":
            return key.astype(np.int64) % len(array) * array.strides[0]
        total = np.broadcast_to(np.int64(0), array.shape)[key]
        for axis, stride in zip(np.indices(array.shape, sparse=True), array.strides, strict=True):
            total = total + np.broadcast_to(axis * stride, array.shape)[key]
        return total


@cython.cfunc
@cython.exceptval(check=False)
def _word_type_for(dtype: cnp.dtype, value: object) -> cython.int:
    """Return the type of word that a dtype is, if a value is a Python number of its kind, or -1."""
    word: cython.int = numbers.plain_type(dtype)
    return word if type(value) is int or (type(value) is float and word >= FLOAT32) else -1


@cython.cfunc
def _by_job_number(ctx: object) -> Context:
    """Return a ``ctx`` argument's stream of operations, with the job's own PE numbers."""
    context: Context = state.default
    context.outbox = contexts.context_of(ctx).outbox
    return context


@cython.cfunc
def _plain_key(key: Any) -> Any:
    """Return a key whose arrays are plain ones. A mask that hides an index is refused."""
    if type(key) is int or type(key) is slice or key is Ellipsis or cnp.PyArray_CheckExact(key):
        return key
    if isinstance(key, tuple):
        return tuple([_plain_key(item) for item in key])
    if isinstance(key, list):  # it stays a list, since it may name fields or be empty
        checks.values(key, "the index")
    elif not isinstance(key, (cnp.generic, str)) and key is not None and is_array(key):
        return checks.values(key, "the index")
    return key


@cython.cfunc
def _detached(value: object) -> object:
    """Return a copy of what indexing gave, if that was a view."""
    if cnp.PyArray_Check(value):
        array: cnp.ndarray = cast(cnp.ndarray, value)
        owns: cython.bint = cnp.PyArray_CHKFLAGS(array, cnp.NPY_ARRAY_OWNDATA)
        return array if owns else cnp.PyArray_NewCopy(array, cnp.NPY_CORDER)
    return value.copy() if isinstance(value, np.void) else value
