# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Collectives that write straight into the members' targets, when all are in the node's heap.

The members meet twice: to learn where the arrays are, which also shows that all have entered, and
to learn that all writing and reading is over.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, cast, declare, p_char, pointer, size_t
from cython.cimports.libc.string import memset
from cython.cimports.scoll.algorithms.reducing import slice_of
from cython.cimports.scoll.call import ALLTOALL, BROADCAST, REDUCE, SCAN, Block
from cython.cimports.scoll.cpu.copy import copy, stream

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.direct import Call, Ring

_PIECE = declare(Py_ssize_t, 16 << 10)  # stays in the first cache while it goes to each member


class Direct:
    """``shared`` is the segment that holds the heaps of the node."""

    def __init__(self, ring: Ring, shared: Any, stream_size: int) -> None:
        self.ring = ring
        self.base, self.limit = cast(p_char, cast(size_t, shared.address)), shared.size
        self.stream_size = stream_size
        self.targets, self.sources = np.zeros((2, ring.size), np.intp)
        self.memory = np.empty(2 * _PIECE + 64, np.uint8)
        self.scratch = cast(p_char, cast(size_t, self.memory.ctypes.data + 63 & -64))

    def offset(self, data: p_char) -> Py_ssize_t:
        """Return where every member finds ``data``, or -1 if only this one can."""
        return data - self.base if self.base <= data < self.base + self.limit else -1

    def run(self, call: Call) -> cython.int:
        """Make the call and return 1, or return 0 on all members if an array is out of reach."""
        ring: Ring = self.ring
        offsets: pointer[Py_ssize_t] = cast(pointer[Py_ssize_t], ring.advance(16))
        offsets[0], offsets[1] = self.offset(call.target), self.offset(call.source)
        ring.post(0)
        ring.meet()
        member: cython.int
        for member in range(ring.size):
            offsets = cast(pointer[Py_ssize_t], ring.data(member, 16))
            self.targets[member], self.sources[member] = offsets[0], offsets[1]
            read: cython.bint = call.slot in (REDUCE, SCAN) or (
                call.slot == BROADCAST and member == call.root
            )
            if offsets[0] < 0 or (read and offsets[1] < 0):
                return 0
        self.streaming = call.nbytes >= self.stream_size
        if call.slot == BROADCAST:
            self.broadcast(call)
        elif call.slot == REDUCE:
            self.reduce(call)
        elif call.slot == SCAN:
            self.scan(call)
        elif call.slot < ALLTOALL:
            own: Block = call.arriving(ring.rank)
            self.fan_out(own.start, call.source, own.nbytes)
        else:
            self.alltoall(call)
        ring.sync()
        return 1

    def push(
        self, member: cython.int, start: Py_ssize_t, data: p_char, nbytes: Py_ssize_t
    ) -> cython.void:
        """Write at ``start`` of a member's target."""
        target: p_char = self.base + self.targets[member] + start
        if self.streaming:
            stream(target, data, nbytes)
        else:
            copy(target, data, nbytes)

    def fan_out(self, start: Py_ssize_t, data: p_char, nbytes: Py_ssize_t) -> cython.void:
        """Write at ``start`` of every target."""
        n: cython.int = self.ring.size
        member: cython.int
        done: Py_ssize_t = 0
        while done < nbytes:
            piece: Py_ssize_t = min(_PIECE, nbytes - done)
            for member in range(self.ring.rank + 1, self.ring.rank + 1 + n):
                self.push(member - n if member >= n else member, start + done, data + done, piece)
            done += piece

    def broadcast(self, call: Call) -> cython.void:
        """Each member passes on one slice of the root's source."""
        mine: Block = slice_of(call.nbytes, self.ring.rank, self.ring.size)
        self.fan_out(mine.start, self.base + self.sources[call.root] + mine.start, mine.nbytes)

    def reduce(self, call: Call) -> cython.void:
        """Each member reduces one slice of all sources, and writes it to all targets."""
        mine: Block = slice_of(call.nbytes, self.ring.rank, self.ring.size)
        member: cython.int
        start: Py_ssize_t = mine.start
        while start < mine.start + mine.nbytes:
            piece: Py_ssize_t = min(_PIECE, mine.start + mine.nbytes - start)
            total: p_char = call.source + start
            out: p_char = self.scratch if self.streaming else call.target + start
            for member in range(self.ring.size):
                if member != self.ring.rank:
                    call.reducer.apply(out, total, self.base + self.sources[member] + start, piece)
                    total = out
            self.fan_out(start, out, piece)
            start += piece

    def scan(self, call: Call) -> cython.void:
        """Each member takes one slice through all sources in turn."""
        mine: Block = slice_of(call.nbytes, self.ring.rank, self.ring.size)
        member: cython.int
        start: Py_ssize_t = mine.start
        while start < mine.start + mine.nbytes:
            piece: Py_ssize_t = min(_PIECE, mine.start + mine.nbytes - start)
            before: p_char = self.scratch
            through: p_char = self.scratch + _PIECE
            if call.exclusive:
                memset(before, 0, piece)
            for member in range(self.ring.size):
                part: p_char = self.base + self.sources[member] + start
                if member == 0:
                    copy(through, part, piece)
                elif not call.exclusive or member < self.ring.size - 1:
                    call.reducer.apply(through, before, part, piece)
                self.push(member, start, before if call.exclusive else through, piece)
                before, through = through, before
            start += piece

    def alltoall(self, call: Call) -> cython.void:
        """Each member writes its blocks, starting with the next member's."""
        n: cython.int = self.ring.size
        step: cython.int
        for step in range(1, n + 1):
            member: cython.int = (self.ring.rank + step) % n
            source: p_char = call.source + member * call.nbytes
            self.push(member, self.ring.rank * call.nbytes, source, call.nbytes)
