# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Collectives that write straight into the members' targets, when all are in the node's heap.

The members meet twice: to learn where the arrays are, which also shows that all have entered, and
to learn that all writing and reading is over.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, cast, declare, p_char, pointer, size_t
from cython.cimports.libc.string import memset
from cython.cimports.scoll.algorithms.reducing import slice_of
from cython.cimports.scoll.components.sm.staged import scatter
from cython.cimports.scoll.core.call import ALLTOALL, ALLTOALLV, BROADCAST, REDUCE, SCAN
from cython.cimports.scoll.platform.copy import copy, deliver, deliver_and_copy, deliver_and_fetch

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.direct import Block, Call, Notice, Ring

_PIECE = declare(Py_ssize_t, 16 << 10)  # stays in the first cache while it goes to each member


class Direct:
    """``shared`` is the segment that holds the heaps of the node."""

    def __init__(self, ring: Ring, shared: Any, uncached_size: int) -> None:
        self.ring = ring
        self.uncached_size = uncached_size
        self.base, self.limit = cast(p_char, cast(size_t, shared.address)), shared.size
        self.targets, self.sources = np.zeros((2, ring.size), np.intp)
        self.memory = np.empty(2 * _PIECE + 64, np.uint8)
        self.scratch = cast(p_char, cast(size_t, self.memory.ctypes.data + 63 & -64))

    def offset(self, data: p_char) -> Py_ssize_t:
        """Return where every member finds ``data``, or -1 if only this one can."""
        return data - self.base if self.base <= data < self.base + self.limit else -1

    def survey(self, call: Call, if_staged: cython.bint, if_direct: cython.bint) -> cython.int:
        """Meet, and tell whether all arrays are within reach. Also settle the kind of store."""
        ring: Ring = self.ring
        notice: pointer[Notice] = cast(pointer[Notice], ring.advance(cython.sizeof(Notice)))
        notice.target, notice.source = self.offset(call.target), self.offset(call.source)
        notice.streaming[0], notice.streaming[1] = if_staged, if_direct
        ring.post(0)
        ring.meet()
        reachable: cython.bint = call.slot != ALLTOALLV  # whose places only its receivers know
        member: cython.int
        for member in range(ring.size):
            notice = cast(pointer[Notice], ring.data(member))
            self.targets[member], self.sources[member] = notice.target, notice.source
            read: cython.bint = call.slot in (REDUCE, SCAN) or (
                call.slot == BROADCAST and member == call.root
            )
            if notice.target < 0 or (read and notice.source < 0):
                reachable = False
        ring.stores.far = cast(pointer[Notice], ring.data(0)).streaming[reachable]
        return reachable

    def run(self, call: Call) -> cython.int:
        """Make a call whose survey found all within reach."""
        # To load from a distant core's cache is slow, and so is that core's next write there.
        self.pulling = not self.ring.stores.far or call.nbytes >= self.uncached_size
        if call.slot == BROADCAST:
            self.broadcast(call)
        elif call.slot == REDUCE:
            self.reduce(call)
        elif call.slot == SCAN:
            self.scan(call)
        elif call.slot < ALLTOALL:
            own: Block = call.arriving(self.ring.rank)
            self.fan_out(own.start, call.source, own.nbytes)
        else:
            self.alltoall(call)
        return self.ring.sync()

    def target(self, step: cython.int) -> p_char:
        """Return the target of the member ``step`` places on."""
        member: cython.int = self.ring.rank + step
        return (
            self.base
            + self.targets[member - self.ring.size if member >= self.ring.size else member]
        )

    def fan_out(self, start: Py_ssize_t, data: p_char, nbytes: Py_ssize_t) -> cython.void:
        """Write at ``start`` of every target."""
        most: Py_ssize_t = nbytes if self.ring.size == 2 else 4 * _PIECE
        end: Py_ssize_t = start + nbytes
        step: cython.int
        while start < end:
            piece: Py_ssize_t = min(most, end - start)
            deliver_and_copy(
                self.target(1) + start, data, self.target(0) + start, data, piece, self.ring.stores
            )
            for step in range(2, self.ring.size):
                deliver(self.target(step) + start, data, piece, self.ring.stores.far)
            start, data = start + piece, data + piece

    def broadcast(self, call: Call) -> cython.void:
        """Each member passes on one slice of the root's source, or the root all to a lone peer."""
        mine: Block = slice_of(call.nbytes, self.ring.rank, self.ring.size)
        if not self.pulling and self.ring.size == 2:
            mine = Block(start=0, nbytes=call.nbytes if self.ring.rank == call.root else 0)
        self.fan_out(mine.start, self.base + self.sources[call.root] + mine.start, mine.nbytes)

    def reduce(self, call: Call) -> cython.int:
        """Each member reduces one slice of all sources, and writes it to all targets.

        Unless it is ``pulling``, it gets the slices through the slots.
        """
        ring: Ring = self.ring
        stage: Py_ssize_t = 0
        while stage < call.nbytes:
            nbytes: Py_ssize_t = min(ring.stage_bytes, call.nbytes - stage)
            if not self.pulling:
                self.reduce_slice(call, stage, scatter(ring, call.source + stage, nbytes))
            else:
                self.reduce_slice(call, stage, slice_of(nbytes, ring.rank, ring.size))
            stage += nbytes
        return 0

    def reduce_slice(self, call: Call, stage: Py_ssize_t, mine: Block) -> cython.void:
        """Reduce piece by piece. The operands of the next arrive while one streams out."""
        ring: Ring = self.ring
        member: cython.int
        part: p_char = NULL
        most: Py_ssize_t = _PIECE // 2 if ring.stores.far else _PIECE
        at: Py_ssize_t = mine.start
        while at < mine.start + mine.nbytes:
            piece: Py_ssize_t = min(most, mine.start + mine.nbytes - at)
            total: p_char = call.source + stage + at
            target: p_char = call.target + stage + at
            out: p_char = self.scratch if ring.stores.own else target
            for member in range(ring.size):
                if member != ring.rank:
                    part = (
                        self.base + self.sources[member] + stage
                        if self.pulling
                        else ring.data(member)
                    )
                    call.reducer.apply(out, total, part + at, piece)
                    total = out
            deliver_and_fetch(target, out, piece, True, call.source + stage + at + piece)
            for member in range(1, ring.size):
                target = self.target(member) + stage + at
                deliver_and_fetch(target, out, piece, ring.stores.far, part + at + piece)
            at += piece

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
                target: p_char = self.base + self.targets[member] + start
                streaming: cython.bint = self.ring.stores.far and member != self.ring.rank
                deliver(target, before if call.exclusive else through, piece, streaming)
                before, through = through, before
            start += piece

    def alltoall(self, call: Call) -> cython.void:
        """Each member writes its blocks, starting with the next member's."""
        ring: Ring = self.ring
        nbytes: Py_ssize_t = call.nbytes
        start: Py_ssize_t = ring.rank * nbytes
        step: cython.int
        for step in range(1, ring.size):
            target: p_char = self.target(step) + start
            data: p_char = call.source + (ring.rank + step) % ring.size * nbytes
            if step == 1:
                own: p_char = call.target + start
                deliver_and_copy(target, data, own, call.source + start, nbytes, ring.stores)
            else:
                deliver(target, data, nbytes, ring.stores.far)
