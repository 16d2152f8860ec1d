# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Many scattered accesses as one operation, and how they are made inside a node."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, pp_char
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pyshmem.transport.atomic import ADD, FLOAT32, MIN, apply, combine
from cython.cimports.scoll.platform.intrinsics import (
    RELAXED,
    fetch_add,
    prefetch,
    prefetch_write,
    unlikely,
)

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.batch import GET, PUT, Cursor, Transport, ndarray

cnp.import_array()

_BLOCK = declare(Py_ssize_t, 64)  # accesses that are located at once
_CACHED = declare(Py_ssize_t, 4 << 20)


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
        cursor: Cursor = self.cursor(NULL, 0)
        _at: Py_ssize_t
        for _at in range(self.count if self.pe_step or self.index_step else 1):
            if not _next(address(cursor), NULL):
                return False
        return True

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
        if self.op >= PUT or not 0 < self.length * pes <= self.count * 3 // 4:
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

    def cursor(self, starts: pp_char, step: Py_ssize_t) -> Cursor:
        """Point at the first access, for tables that begin at ``starts``."""
        return Cursor(
            index=self.indices,
            pe=self.pes,
            index_step=self.index_step,
            pe_step=self.pe_step,
            length=self.length,
            size=self.size,
            starts=starts,
            step=step,
        )

    def sweep(self, starts: pp_char, private: cython.bint) -> cython.bint:
        """Make the accesses in order: on the heaps, or on the rows of a ``private`` table."""
        step: Py_ssize_t = 8 if private else self.step
        cursor: Cursor = self.cursor(starts, step)
        result: p_char = self.results
        value: p_char = self.values
        value_step: Py_ssize_t = self.value_step
        # On a table in the cache, the processor runs far enough ahead in the two simplest loops.
        spread: Py_ssize_t = self.length * max(step, -step) * self.size
        simple: cython.bint = self.itemsize == 8 and 0 < spread < _CACHED
        word: p_char = NULL
        at: Py_ssize_t
        if simple and self.op == GET:
            for at in range(self.count):
                if not _next(address(cursor), address(word)):
                    return False
                memcpy(result + 8 * at, word, 8)
        elif simple and private and self.summing():
            cursor.step = 8  # as before, but the compiler now knows it and shifts
            for at in range(self.count):
                if not _next(address(cursor), address(word)):
                    return False
                cast(pointer[uint64_t], word)[0] += _bits(value + at * value_step, 8)
        else:
            return self.sweep_blocks(cursor, private)
        return True

    def summing(self) -> cython.bint:
        """Tell whether the batch only adds integers."""
        return self.op == ADD and self.type < FLOAT32 and not self.results

    def sweep_blocks(self, cursor: Cursor, private: cython.bint) -> cython.bint:
        """Do as ``sweep``, locating and prefetching one block of accesses ahead."""
        blocks = declare(p_char[128])
        memset(blocks, 0, cython.sizeof(blocks))
        words: pp_char = blocks
        later: pp_char = blocks + _BLOCK
        size: Py_ssize_t = self.itemsize
        result: p_char = self.results
        value: p_char = self.values
        value_step: Py_ssize_t = self.value_step
        at: Py_ssize_t
        first: Py_ssize_t = 0
        count: Py_ssize_t = 0
        while first < self.count or count:
            coming: Py_ssize_t = min(_BLOCK, self.count - first)
            for at in range(coming):
                if not _next(address(cursor), later + at):
                    return False
            if self.op == GET:
                for at in range(count):
                    prefetch(later[at])
                    _copy(result + at * size, words[at], size)
            elif self.summing() and private:
                for at in range(count):
                    prefetch_write(later[at])
                    cast(pointer[uint64_t], words[at])[0] += _bits(value + at * value_step, size)
            elif self.summing() and size == 8:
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
        cursor: Cursor = self.cursor(rows, 8)
        size: Py_ssize_t = self.itemsize
        word: p_char = NULL
        at: Py_ssize_t
        for at in range(self.count):
            if _next(address(cursor), address(word)):
                result: p_char = self.results + at * size
                old: uint64_t = combine(ADD, self.type, _bits(word, 8), _bits(result, size))
                _copy(result, cast(p_char, address(old)), size)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _next(cursor: pointer[Cursor], word: pp_char) -> cython.bint:
    """Find the word of an access and move on, or return False if it is out of range."""
    index: uint64_t = cursor.index[0]
    pe: uint64_t = cursor.pe[0]
    if unlikely(index >= cursor.length):
        index += cursor.length
        if index >= cursor.length > 0:
            return False
    if unlikely(pe >= cursor.size):
        return False
    if word:
        word[0] = cursor.starts[pe] + cast(Py_ssize_t, index) * cursor.step
    cursor.index += cursor.index_step
    cursor.pe += cursor.pe_step
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _data(array: ndarray | None) -> p_char:
    return NULL if array is None else cnp.PyArray_BYTES(array)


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
