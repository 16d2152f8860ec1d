# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""The transport of a job that spans nodes: one MPI window over the heap.

Data for a PE of this node still goes by loads and stores. Every atomic goes through MPI, because
MPI's atomics and the processor's lose each other's updates.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy
from cython.cimports.pyshmem.transport import layouts
from cython.cimports.pyshmem.transport.atomic import (
    ADD,
    AND,
    COMPARE_SWAP,
    FETCH,
    FLOAT32,
    SET,
    UINT32,
    UINT64,
    combine,
)
from cython.cimports.pyshmem.transport.view import is_dense, move, pack, packed, run_at, span
from cython.cimports.scoll.platform import libmpi, waiting
from cython.cimports.scoll.platform.intrinsics import SEQ_CST, thread_fence
from cython.cimports.scoll.platform.libmpi import check, mpi
from cython.cimports.scoll.platform.status import checked

from pyshmem.transport import places, quirks, scattered
from pyshmem.transport.progress import Progress
from pyshmem.transport.relay import Relay

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.window import Atomic, Transport, View

cnp.import_array()

# MPI's names, in the order of the operations and types in atomic.pxd.
_OPS = ("NO_OP", "REPLACE", "SUM", "BAND", "BOR", "BXOR", "MIN", "MAX")
_TYPES = ("UINT32_T", "UINT64_T", "INT32_T", "INT64_T", "FLOAT", "DOUBLE")
_PIECE = declare(Py_ssize_t, 1 << 30)  # MPI's counts are ints
_GUARD = declare(Py_ssize_t, 0)  # the offset in each heap of the word behind exclude
_MOST_DATATYPES = 32


class Window(Transport):
    """Making one is collective. With ``serve``, a thread drives MPI while this PE does not."""

    def __init__(self, world: Any, neighbours: Mapping[int, int], nbytes: int, serve: bool) -> None:
        from mpi4py import MPI

        Transport.__init__(self, world.rank, world.size, neighbours)
        memory = MPI.buffer.fromaddress(neighbours[world.rank], nbytes)
        self.me, self.quirks = world.rank, quirks.find(world)
        self.guarded, self.flushes_fully = self.quirks.rdma, self.quirks.pt2pt
        # Without this hint, a PE's compare-and-swap on itself is not atomic with those of others.
        info = MPI.Info.Create({"acc_single_intrinsic": "true"} if self.guarded else {})
        self.window = MPI.Win.Create(memory, 1, info, world.comm)
        info.Free()
        self.window.Set_errhandler(MPI.ERRORS_RETURN)
        self.window.Lock_all(MPI.MODE_NOCHECK)
        self.win, self.comm = self.window.handle, world.comm.handle
        for index, name in enumerate(_OPS):
            self.ops[index] = getattr(MPI, name).handle
        for index, name in enumerate(_TYPES):
            self.types[index] = getattr(MPI, name).handle
        self.issued, self.completed = np.zeros((2, world.size), np.uint64)
        self.all_issued = self.all_completed = 0
        self.kept: list[object] = []
        self.datatypes: dict[object, Any] = {}
        self.threads = world.thread_level == MPI.THREAD_MULTIPLE
        serve = serve and world.thread_level >= MPI.THREAD_SERIALIZED
        self.relay: Any = None
        if all(world.allgather(serve)) and self.threads and self.quirks.rdma:
            self.relay = Relay(world.comm, functools.partial(places.call, self, self.me))
        self.thread = Progress(world.comm, self.threads, self.relay) if serve else None

    def drive_alone(self) -> None:
        if self.thread is not None and self.relay is None:  # only the thread serves a relay
            self.thread.stop()
            self.thread = None

    def close(self) -> None:
        if self.thread is not None:
            self.thread.stop()
        self.forget_datatypes()
        self.window.Unlock_all()
        self.window.Free()
        self.relay = None

    def put(
        self, pe: cython.int, target: pointer[View], source: pointer[View], keep: object
    ) -> cython.int:
        if self.bases[pe]:
            return Transport.put(self, pe, target, source, keep)
        if not is_dense(source):
            copy: cnp.ndarray = pack(source)
            source[0] = packed(cnp.PyArray_BYTES(copy), source)
            keep = None
        return self.transfer(pe, target, source, True, keep)

    def get(
        self, pe: cython.int, target: pointer[View], source: pointer[View], keep: object
    ) -> cython.int:
        if self.bases[pe]:
            return Transport.get(self, pe, target, source, keep)
        if is_dense(target):
            return self.transfer(pe, source, target, False, keep)
        copy = np.empty(target.count * target.itemsize, np.uint8)
        dense: View = packed(cnp.PyArray_BYTES(copy), target)
        self.transfer(pe, source, address(dense), False, None)
        move(target, address(dense))
        return 0

    def transfer(
        self,
        pe: cython.int,
        there: pointer[View],
        here: pointer[View],
        putting: cython.bint,
        keep: object,
    ) -> cython.int:
        """Move data between a view on another node and a dense one here."""
        if self.relay is not None and not is_dense(there) and here.count > places.FEW_RUNS:
            dense_rows: cython.bint = there.step == there.itemsize
            runs: Py_ssize_t = here.count // (run_at(there, 0).count if dense_rows else 1)
            if runs > places.FEW_RUNS and here.count * here.itemsize < _PIECE:
                return layouts.relayed(self, pe, there, here, there.data - self.base, putting)
        function = mpi.Put if putting else mpi.Get
        done: Py_ssize_t = 0
        while done < here.count * here.itemsize:
            nbytes: Py_ssize_t = min(here.count * here.itemsize - done, _PIECE)
            offset: Py_ssize_t = there.data - self.base + done
            layout: libmpi.Handle = libmpi.BYTE
            count: cython.int = nbytes
            unit: libmpi.Handle = libmpi.BYTE
            units: cython.int = nbytes
            if not is_dense(there):
                elements: Py_ssize_t = max(1, nbytes // here.itemsize)
                if self.quirks.pt2pt and (there.ndim or there.stride != 1 or there.step <= 0):
                    elements = min(elements, places.PT2PT_MOST)
                layout = self.datatype(there, done // here.itemsize, elements).handle
                offset = there.data - self.base + span(there).offset
                words: cython.bint = layouts.in_words(there)
                count, nbytes = 1, elements * here.itemsize
                unit, units = (self.types[UINT64], nbytes // 8) if words else (unit, nbytes)
            data: p_char = here.data + done
            checked(check(function(data, units, unit, pe, offset, count, layout, self.win)))
            done += nbytes
        return self.finish(pe, keep, putting)

    def datatype(self, view: pointer[View], first: Py_ssize_t, count: Py_ssize_t) -> Any:
        """Return MPI's description of some elements. The same few layouts tend to recur."""
        axes = [(view.shape[axis], view.strides[axis]) for axis in range(view.ndim)]
        key = (first, count, view.count, view.itemsize, view.step, view.stride, view.block, *axes)
        if key not in self.datatypes:
            if len(self.datatypes) == _MOST_DATATYPES:
                self.forget_datatypes()
            self.datatypes[key] = layouts.describe(view, first, count).Commit()
        return self.datatypes[key]

    def forget_datatypes(self) -> None:
        """Free the datatypes. Not every MPI keeps one that an unfinished operation uses."""
        datatypes, self.datatypes = self.datatypes, {}
        self.window.Flush_all()
        for datatype in datatypes.values():
            datatype.Free()

    def atomic(
        self, pe: cython.int, word: p_char, atomic: Atomic, old: p_char, keep: object
    ) -> cython.int:
        offset: Py_ssize_t = word - self.base
        if self.guarded and (atomic.op > ADD or (pe == self.me and atomic.op != FETCH)):
            return self.guarded_atomic(pe, offset, atomic, old)
        given: pointer[Atomic] = address(atomic)
        if keep is not None:
            keep = (keep, cast(p_char, given)[: cython.sizeof(Atomic)])
            given = cast(pointer[Atomic], cast(p_char, cast(bytes, keep[1])))
        self.issue(pe, offset, given, old)
        return self.finish(pe, keep, not old)

    def issue(
        self, pe: cython.int, offset: Py_ssize_t, atomic: pointer[Atomic], old: p_char
    ) -> cython.int:
        # Integers are all the same to these operations, and so are floats unless they are added.
        arithmetic: cython.bint = atomic.type >= FLOAT32 and atomic.op not in (FETCH, SET)
        type: libmpi.Handle = self.types[atomic.type if arithmetic else atomic.type & 1]
        value: p_char = cast(p_char, address(atomic.value))
        if atomic.op == COMPARE_SWAP:
            expected: p_char = cast(p_char, address(atomic.expected))
            return checked(
                check(mpi.Compare_and_swap(value, expected, old, type, pe, offset, self.win))
            )
        op: libmpi.Handle = self.ops[atomic.op]
        if old:
            return checked(check(mpi.Fetch_and_op(value, old, type, pe, offset, op, self.win)))
        return checked(check(mpi.Accumulate(value, 1, type, pe, offset, 1, type, op, self.win)))

    def swap_if(
        self,
        pe: cython.int,
        offset: Py_ssize_t,
        type: cython.int,
        expected: uint64_t,
        value: uint64_t,
    ) -> uint64_t:
        """Compare and swap, and return what the word held."""
        old: uint64_t = 0
        atomic: Atomic = Atomic(op=COMPARE_SWAP, type=type, value=value, expected=expected)
        self.issue(pe, offset, address(atomic), cast(p_char, address(old)))
        self.flush(pe, True)
        return old

    def exclude(self, pe: cython.int) -> None:
        """Keep compare-and-swap on a PE apart from the updates that MPI reads and writes back.

        Those are a batch, and a PE's own atomics. The rest are single operations of the network.
        """
        wait: waiting.Wait = waiting.begin(cython.NULL, pe)
        wait.driving = True
        while self.guarded and self.swap_if(pe, _GUARD, UINT64, 0, 1):
            checked(waiting.pause(address(wait)))

    def admit(self, pe: cython.int) -> None:
        """End an ``exclude``."""
        if self.guarded:
            self.swap_if(pe, _GUARD, UINT64, 1, 0)

    def guarded_atomic(
        self, pe: cython.int, offset: Py_ssize_t, atomic: Atomic, old: p_char
    ) -> cython.int:
        bits: uint64_t = atomic.expected
        self.quiet_pe(pe)  # a compare-and-swap could overtake this PE's earlier atomics
        self.exclude(pe)
        try:
            if AND <= atomic.op < COMPARE_SWAP:
                while True:
                    atomic.expected = bits
                    new: uint64_t = combine(atomic.op, atomic.type, bits, atomic.value)
                    bits = self.swap_if(pe, offset, atomic.type, bits, new)
                    if bits == atomic.expected:
                        break
            else:
                self.issue(pe, offset, address(atomic), cast(p_char, address(bits)))
                self.flush(pe, True)
        finally:
            self.admit(pe)
        if old:
            memcpy(old, address(bits), 8 if atomic.type & 1 else 4)
        return 0

    def one_by_one(self, pe: cython.int, offsets: Any, values: Any, op: str) -> None:
        """Apply an MPI operation to unsigned elements, each by compare-and-swap."""
        type: cython.int = UINT64 if values.itemsize == 8 else UINT32
        for offset, value in zip(offsets.tolist(), values.tolist(), strict=True):
            atomic: Atomic = Atomic(op=_OPS.index(op), type=type, value=value, expected=0)
            self.guarded_atomic(pe, offset, atomic, NULL)

    def signal(self, pe: cython.int, word: p_char, op: cython.int, value: uint64_t) -> cython.int:
        self.quiet_pe(pe)
        return self.atomic(
            pe, word, Atomic(op=op, type=UINT64, value=value, expected=0), NULL, None
        )

    def batch(self, batch: Any) -> bool:
        if not batch.in_range():
            return False
        scattered.run(self, batch)
        return True

    def finish(self, pe: cython.int, keep: object, writing: cython.bint) -> cython.int:
        """Wait until the buffers of the latest operation are free, unless they are kept."""
        if writing or keep is not None:
            self.issued[pe] += 1
            self.all_issued += 1
        if keep is None:
            return self.flush(pe, False)
        self.kept.append(keep)
        return 0

    def flush(self, pe: cython.int, remotely: cython.bint) -> cython.int:
        function = mpi.Win_flush if remotely or self.flushes_fully else mpi.Win_flush_local
        if not self.threads:
            return checked(check(function(pe, self.win)))
        with cython.nogil:
            code: cython.int = function(pe, self.win)
        return checked(check(code))

    def fence(self) -> cython.int:
        return self.quiet()

    def quiet(self) -> cython.int:
        # Other threads may issue more during a flush, hence counts and not flags.
        issued: uint64_t = self.all_issued
        pe: cython.int
        if issued != self.all_completed:
            kept, self.kept = self.kept, []
            for pe in range(self.issued.shape[0]):
                if self.issued[pe] != self.completed[pe]:
                    self.quiet_pe(pe)
            self.all_completed = max(issued, self.all_completed)
            kept.clear()
        thread_fence(SEQ_CST)
        return 0

    def quiet_pe(self, pe: cython.int) -> cython.int:
        issued: uint64_t = self.issued[pe]
        if issued != self.completed[pe]:
            self.flush(pe, True)
            self.completed[pe] = max(issued, self.completed[pe])
        thread_fence(SEQ_CST)
        return 0

    def release(self) -> cython.int:
        return self.quiet()

    def progress(self) -> cython.int:
        libmpi.probe(self.comm)
        return 0
