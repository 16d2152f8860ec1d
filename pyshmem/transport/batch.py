# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Many scattered accesses as one operation, and how they are made inside a node."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, p_char, pointer, pp_char
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pyshmem.transport.atomic import ADD, FLOAT32, MIN, apply, combine
from cython.cimports.scoll.cpu.intrinsics import RELAXED, fetch_add, prefetch, prefetch_write

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.batch import GET, PUT, Transport, ndarray

cnp.import_array()

_BLOCK = declare(Py_ssize_t, 64)  # accesses that are located at once, and prefetched a block ahead


class Batch:
    """``op`` on element ``index[i]`` of member ``pe[i]`` of ``members``, with ``value[i]``.

    Element k is ``origin + k * step`` bytes into the heap, and negative ones count back from
    ``length``. The three arrays are flat and contiguous, and have ``count`` elements or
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
        self.indices = cast(pointer[int64_t], _data(index))
        self.pes = cast(pointer[int64_t], _data(pe))
        self.values, self.results = _data(value), _data(result)
        self.index_step, self.pe_step = len(index) > 1, len(pe) > 1
        self.value_step = self.itemsize if value is not None and len(value) > 1 else 0
        self.size = len(members)

    def in_range(self) -> cython.bint:
        """Tell whether every index and PE is. A ``length`` of 0 vouches for the indices."""
        outside: int64_t = 0
        at: Py_ssize_t
        for at in range(self.count if self.pe_step else 1):
            outside |= self.pes[at] | (self.size - 1 - self.pes[at])
        for at in range(0 if self.length == 0 else self.count if self.index_step else 1):
            outside |= (self.indices[at] + self.length) | (self.length - 1 - self.indices[at])
        return outside >= 0

    def run(self, transport: Transport) -> bool:
        """Make accesses that are all to this node, or return False if one is out of range."""
        size: cnp.npy_intp = 2 * self.size
        addresses: ndarray = cnp.PyArray_EMPTY(1, address(size), cnp.NPY_INTP, 0)
        starts: pp_char = cast(pp_char, _data(addresses))
        members: cython.p_int = cast(cython.p_int, _data(self.members))
        member: Py_ssize_t
        own: Py_ssize_t = 0
        for member in range(self.size):
            starts[member] = transport.there(members[member], transport.base + self.origin)
            own = member if starts[member] == transport.base + self.origin else own
        pes: Py_ssize_t = self.size if self.pe_step else 1
        done: cython.bint
        if self.op >= PUT or not 0 < self.length * pes <= self.count // 2:
            if self.op != GET and not self.in_range():
                return False
            with cython.nogil:
                done = self.sweep(starts, False)
            return done

        # An atomic costs several plain additions, and far more when PEs fight for its line. So the
        # values for each element are combined in private, and each element is updated once.
        self.unchanged = self.identity()
        table: ndarray = np.full(self.length * pes, self.unchanged, np.uint64)
        rows: pp_char = starts + self.size
        for member in range(self.size):
            rows[member] = _data(table) + 8 * self.length * member * self.pe_step
        with cython.nogil:
            done = self.sweep(rows, True)
            for member in range(own, own + pes if done else own):  # each PE starts elsewhere
                turn: Py_ssize_t = member % pes if self.pe_step else self.pes[0]
                self.update(starts[turn], cast(pointer[uint64_t], rows[turn]))
            if done and self.results:
                self.add_bases(rows)
        return done

    def per_member(self) -> Any:
        """Count the accesses to each member."""
        return np.bincount(self.pe, minlength=len(self.members)) * (
            1 if self.pe_step else self.count
        )

    def identity(self) -> Any:
        """Return the bits of the value with which the operation changes nothing."""
        dtype = cast(object, self.value).dtype
        low, high = (
            (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        )
        value = -0.0 if self.op == ADD else high if self.op == MIN else low
        return np.array(value, dtype).view(f"u{dtype.itemsize}")

    def locate(
        self, first: Py_ssize_t, starts: pp_char, step: Py_ssize_t, words: pp_char
    ) -> Py_ssize_t:
        """Find the words of a block of accesses. Return how many, or 0 if one is out of range."""
        count: Py_ssize_t = min(_BLOCK, self.count - first)
        index_step: Py_ssize_t = self.index_step
        pe_step: Py_ssize_t = self.pe_step
        indices: pointer[int64_t] = self.indices + first * index_step
        pes: pointer[int64_t] = self.pes + first * pe_step
        length: uint64_t = self.length
        size: uint64_t = self.size
        at: Py_ssize_t
        for at in range(count):
            index: uint64_t = indices[0]
            if index >= length:
                index += length
                if index >= length > 0:
                    return 0
            if cast(uint64_t, pes[0]) >= size:
                return 0
            words[at] = starts[pes[0]] + cast(Py_ssize_t, index) * step
            indices += index_step
            pes += pe_step
        return count

    def sweep(self, starts: pp_char, private: cython.bint) -> cython.bint:
        """Make the accesses in order: on the heaps, or on the rows of a ``private`` table."""
        blocks = declare(p_char[128])
        memset(blocks, 0, cython.sizeof(blocks))
        words: pp_char = blocks
        later: pp_char = blocks + _BLOCK
        size: Py_ssize_t = self.itemsize
        op: cython.int = self.op
        result: p_char = self.results
        summing: cython.bint = op == ADD and self.type < FLOAT32 and not result
        value: p_char = self.values
        value_step: Py_ssize_t = self.value_step
        at: Py_ssize_t
        first: Py_ssize_t = 0
        count: Py_ssize_t = 0
        while first < self.count or count:
            coming: Py_ssize_t = self.locate(first, starts, 8 if private else self.step, later)
            if coming == 0 and first < self.count:
                return False
            if op == GET:
                for at in range(count):
                    prefetch(later[at])
                    _copy(result + at * size, words[at], size)
            elif summing and private:
                for at in range(count):
                    prefetch_write(later[at])
                    cast(pointer[uint64_t], words[at])[0] += _bits(value + at * value_step, size)
            elif summing and size == 8:
                for at in range(count):
                    prefetch_write(later[at])
                    addend: uint64_t = _bits(value + at * value_step, 8)
                    fetch_add(cast(pointer[uint64_t], words[at]), addend, RELAXED)
            else:
                for at in range(count):
                    prefetch_write(later[at])
                    old: uint64_t = self.change(words[at], value + at * value_step, private)
                    if result:
                        _copy(result + at * size, cast(p_char, address(old)), size)
            value += count * value_step
            result += count * size if result else 0
            words, later, first, count = later, words, first + coming, coming
        return True

    def change(self, word: p_char, value: p_char, private: cython.bint) -> uint64_t:
        """Make one access that writes, and return what an update found."""
        if self.op == PUT:
            _copy(word, value, self.itemsize)
            return 0
        bits: uint64_t = _bits(value, self.itemsize)
        if not private:
            return apply(self.op, self.type, word, bits, 0)
        old: uint64_t = _bits(word, 8)
        cast(pointer[uint64_t], word)[0] = combine(self.op, self.type, old, bits)
        return old

    def update(self, start: p_char, row: pointer[uint64_t]) -> cython.void:
        """Apply a row of the private table to one PE, and leave in it what the elements held."""
        adding: cython.bint = self.op == ADD and self.itemsize == 8 and self.type < FLOAT32
        step: Py_ssize_t = self.step
        at: Py_ssize_t
        for at in range(self.length):
            word: p_char = start + at * step
            if at & 7 == 0:
                prefetch_write(word + 4 * _BLOCK * step)
            if row[at] == self.unchanged and not self.results:
                continue
            if adding:
                row[at] = fetch_add(cast(pointer[uint64_t], word), row[at], RELAXED)
            else:
                row[at] = apply(self.op, self.type, word, row[at], 0)

    def add_bases(self, rows: pp_char) -> cython.void:
        """Add to each result what its element held before this batch."""
        words = declare(p_char[64])
        size: Py_ssize_t = self.itemsize
        at: Py_ssize_t
        first: Py_ssize_t = 0
        while first < self.count:
            count: Py_ssize_t = self.locate(first, rows, 8, words)
            for at in range(count):
                result: p_char = self.results + (first + at) * size
                old: uint64_t = combine(ADD, self.type, _bits(words[at], 8), _bits(result, size))
                _copy(result, cast(p_char, address(old)), size)
            first += count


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
