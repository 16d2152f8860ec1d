# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Many scattered accesses as one operation, and how they are made inside a node."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, p_char, p_void, pointer, pp_char
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.transport.atomic import ADD, FLOAT32, MIN, apply, combine
from cython.cimports.scoll.cpu.intrinsics import RELAXED, fetch_add, prefetch, prefetch_write

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.batch import GET, PUT, Transport, ndarray

cnp.import_array()

_AHEAD = declare(Py_ssize_t, 32)  # accesses between the prefetch of a line and its use


class Batch:
    """``op`` on element ``index[i]`` of member ``pe[i]`` of ``members``, with ``value[i]``.

    Element k is ``origin + k * step`` bytes into the heap, and negative ones count back from
    ``length``. The three arrays are flat, contiguous and checked, and have ``count`` elements or
    one. ``result``, unless None, gets what each element held.
    """

    def __init__(
        self,
        op: int,
        type: int,
        place: tuple[int, int, int, int],
        count: int,
        index: ndarray,
        pe: ndarray,
        members: ndarray,
        value: ndarray | None,
        result: ndarray | None,
    ) -> None:
        self.op, self.type, self.count = op, type, count
        self.origin, self.step, self.length, self.itemsize = place
        self.index, self.pe, self.members, self.value, self.result = (
            index,
            pe,
            members,
            value,
            result,
        )
        self.indices = cast(pointer[int64_t], cnp.PyArray_DATA(index))
        self.pes = cast(pointer[int64_t], cnp.PyArray_DATA(pe))
        self.index_step = cnp.PyArray_SIZE(index) > 1
        self.pe_step = cnp.PyArray_SIZE(pe) > 1
        self.value_step = self.itemsize if value is not None and cnp.PyArray_SIZE(value) > 1 else 0

    def run(self, transport: Transport) -> None:
        """Make the accesses, all of which are to PEs of this node."""
        size: cnp.npy_intp = cnp.PyArray_SIZE(self.members)
        table: ndarray = cnp.PyArray_EMPTY(1, address(size), cnp.NPY_INTP, 0)
        starts: pp_char = cast(pp_char, cnp.PyArray_DATA(table))
        members: cython.p_int = cast(cython.p_int, cnp.PyArray_DATA(self.members))
        member: Py_ssize_t
        for member in range(size):
            starts[member] = transport.there(members[member], transport.base + self.origin)
        first: Py_ssize_t = 0 if self.pe_step else self.pes[0]
        pes: Py_ssize_t = size if self.pe_step else 1
        # An atomic costs several plain additions, and far more when PEs fight for its line.
        if self.op < PUT and 0 < self.length * pes <= self.count // 2:
            sums: ndarray = np.full(self.length * pes, self.identity(), np.uint64)
            data: p_void = cnp.PyArray_DATA(sums)
            with cython.nogil:
                self.combined(starts, first, pes, data)
        else:
            with cython.nogil:
                self.one_by_one(starts)

    def per_member(self) -> Any:
        """Count the accesses to each member."""
        return np.bincount(self.pe, minlength=len(self.members)) * (
            1 if self.pe_step else self.count
        )

    def identity(self) -> Any:
        """Return the bits of the value with which the operation changes nothing."""
        dtype = self.value.dtype
        low, high = (
            (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        )
        value = -0.0 if self.op == ADD else high if self.op == MIN else low
        return np.array(value, dtype).view(f"u{dtype.itemsize}")

    def place(self, at: Py_ssize_t) -> Py_ssize_t:
        index: int64_t = self.indices[at * self.index_step]
        return index + (index >> 63 & self.length)

    def one_by_one(self, starts: pp_char) -> cython.void:
        values: p_char = _data(self.value)
        results: p_char = _data(self.result)
        size: Py_ssize_t = self.itemsize
        op: cython.int = self.op
        words = declare(p_char[32])  # those that are on their way into the cache
        at: Py_ssize_t
        for at in range(-_AHEAD, self.count):
            word: p_char = words[at & (_AHEAD - 1)]
            if at + _AHEAD < self.count:
                later: p_char = starts[self.pes[(at + _AHEAD) * self.pe_step]]
                later += self.place(at + _AHEAD) * self.step
                words[at & (_AHEAD - 1)] = later
                if op == GET:
                    prefetch(later)
                else:
                    prefetch_write(later)
            if at < 0:
                continue
            if op == GET:
                _copy(results + at * size, word, size)
            elif op == PUT:
                _copy(word, values + at * self.value_step, size)
            else:
                old: uint64_t = _bits(values + at * self.value_step, size)
                if op == ADD and size == 8 and self.type < FLOAT32:
                    old = fetch_add(cast(pointer[uint64_t], word), old, RELAXED)
                else:
                    old = apply(op, self.type, word, old, 0)
                if results:
                    _copy(results + at * size, cast(p_char, address(old)), size)

    def combined(
        self, starts: pp_char, first: Py_ssize_t, pes: Py_ssize_t, sums: p_void
    ) -> cython.void:
        """Combine the values for each element in private, then update each element once."""
        table: pointer[uint64_t] = cast(pointer[uint64_t], sums)
        values: p_char = _data(self.value)
        results: p_char = _data(self.result)
        size: Py_ssize_t = self.itemsize
        plain: cython.bint = self.op == ADD and self.type < FLOAT32
        untouched: uint64_t = table[0]
        at: Py_ssize_t
        for at in range(self.count):
            entry: Py_ssize_t = (self.pes[at * self.pe_step] - first) * self.length + self.place(at)
            value: uint64_t = _bits(values + at * self.value_step, size)
            old: uint64_t = table[entry]
            table[entry] = old + value if plain else combine(self.op, self.type, old, value)
            if results:
                _copy(results + at * size, cast(p_char, address(old)), size)
        member: Py_ssize_t
        for member in range(pes):
            for at in range(self.length):
                entry = member * self.length + at
                if table[entry] != untouched or results:
                    word: p_char = starts[first + member] + at * self.step
                    table[entry] = apply(self.op, self.type, word, table[entry], 0)
        for at in range(self.count if results else 0):
            entry = (self.pes[at * self.pe_step] - first) * self.length + self.place(at)
            old = combine(self.op, self.type, table[entry], _bits(results + at * size, size))
            _copy(results + at * size, cast(p_char, address(old)), size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _data(array: ndarray | None) -> p_char:
    return cython.NULL if array is None else cnp.PyArray_BYTES(array)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bits(data: p_char, size: Py_ssize_t) -> uint64_t:
    return cast(pointer[uint64_t], data)[0] if size == 8 else cast(pointer[uint32_t], data)[0]


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy(target: p_char, source: p_char, size: Py_ssize_t) -> cython.void:
    if size == 8:
        memcpy(target, source, 8)
    elif size == 4:
        memcpy(target, source, 4)
    else:
        memcpy(target, source, size)
