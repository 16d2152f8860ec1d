# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""The transport of a job that spans nodes: one MPI window over the heap.

Data for a PE of this node still goes by loads and stores. Every atomic goes through MPI, because
MPI's atomics and the processor's lose each other's updates.
"""

from __future__ import annotations

import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.transport.atomic import COMPARE_SWAP, FETCH, FLOAT32, SET, UINT64
from cython.cimports.pyshmem.transport.view import Run, is_dense, move, pack, packed, run_at, span
from cython.cimports.scoll import libmpi
from cython.cimports.scoll.cpu.intrinsics import SEQ_CST, thread_fence
from cython.cimports.scoll.cpu.spin import nap
from cython.cimports.scoll.libmpi import check, mpi

from pyshmem.transport import scattered

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.window import Atomic, Transport, View

cnp.import_array()

_PIECE = declare(Py_ssize_t, 1 << 30)  # MPI's counts are ints
_MOST_DATATYPES = 32


class Window(Transport):
    """Making one is collective. With ``serve``, a thread drives MPI while this PE does not."""

    def __init__(self, world: Any, neighbours: Mapping[int, int], nbytes: int, serve: bool) -> None:
        from mpi4py import MPI

        Transport.__init__(self, world.rank, world.size, neighbours)
        memory = MPI.buffer.fromaddress(neighbours[world.rank], nbytes)
        self.window = MPI.Win.Create(memory, comm=world.comm)
        self.window.Set_errhandler(MPI.ERRORS_RETURN)
        self.window.Lock_all(MPI.MODE_NOCHECK)
        self.win, self.comm = self.window.handle, world.comm.handle
        for index, name in enumerate(scattered.OPS):
            self.ops[index] = getattr(MPI, name).handle
        for index, name in enumerate(scattered.TYPES):
            self.types[index] = getattr(MPI, name).handle
        self.issued, self.completed = np.zeros((2, world.size), np.uint64)
        self.all_issued = self.all_completed = 0
        self.kept: list[object] = []
        self.datatypes: dict[object, Any] = {}
        self.threads = world.thread_level == MPI.THREAD_MULTIPLE
        # Open MPI 4's windows refuse THREAD_MULTIPLE, but it takes its locks at any level above
        # SINGLE. There the thread holds the GIL, as do all calls of ours.
        locking = world.thread_level > MPI.THREAD_SINGLE and MPI.get_vendor()[0] == "Open MPI"
        self.serving = serve and (self.threads or locking)
        if self.serving:
            self.thread = threading.Thread(target=self._serve, name=THREAD_NAME, daemon=True)
            self.thread.start()

    def _serve(self) -> None:
        with cython.nogil:
            while self.serving:
                nap(1e-3)
                if self.threads:
                    libmpi.probe(self.comm)
                else:
                    with cython.gil:
                        libmpi.probe(self.comm)

    def close(self) -> None:
        if self.serving:
            self.serving = False
            self.thread.join()
        self.forget_datatypes()
        self.window.Unlock_all()
        self.window.Free()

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
        function = mpi.Put if putting else mpi.Get
        done: Py_ssize_t = 0
        while done < here.count * here.itemsize:
            nbytes: Py_ssize_t = min(here.count * here.itemsize - done, _PIECE)
            offset: Py_ssize_t = there.data - self.base + done
            layout: libmpi.Handle = libmpi.BYTE
            count: cython.int = nbytes
            if not is_dense(there):
                elements: Py_ssize_t = max(1, nbytes // here.itemsize)
                layout = self.datatype(there, done // here.itemsize, elements).handle
                offset = there.data - self.base + span(there).offset
                count, nbytes = 1, elements * here.itemsize
            data: p_char = here.data + done
            check(function(data, nbytes, libmpi.BYTE, pe, offset, count, layout, self.win))
            done += nbytes
        return self.finish(pe, keep, putting)

    def datatype(self, view: pointer[View], first: Py_ssize_t, count: Py_ssize_t) -> Any:
        """Return MPI's description of some elements. The same few layouts tend to recur."""
        axes = [(view.shape[axis], view.strides[axis]) for axis in range(view.ndim)]
        key = (first, count, view.count, view.itemsize, view.step, view.stride, view.block, *axes)
        if key not in self.datatypes:
            if len(self.datatypes) == _MOST_DATATYPES:
                self.forget_datatypes()
            self.datatypes[key] = _describe(view, first, count).Commit()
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
        given: pointer[Atomic] = address(atomic)
        if keep is not None:
            keep = (keep, cast(p_char, given)[: cython.sizeof(Atomic)])
            given = cast(pointer[Atomic], cast(p_char, cast(bytes, keep[1])))
        # Integers are all the same to these operations, and so are floats unless they are added.
        arithmetic: cython.bint = atomic.type >= FLOAT32 and atomic.op not in (FETCH, SET)
        type: libmpi.Handle = self.types[atomic.type if arithmetic else atomic.type & 1]
        value: p_char = cast(p_char, address(given.value))
        offset: Py_ssize_t = word - self.base
        if atomic.op == COMPARE_SWAP:
            expected: p_char = cast(p_char, address(given.expected))
            check(mpi.Compare_and_swap(value, expected, old, type, pe, offset, self.win))
        elif old:
            check(mpi.Fetch_and_op(value, old, type, pe, offset, self.ops[atomic.op], self.win))
        else:
            check(
                mpi.Accumulate(value, 1, type, pe, offset, 1, type, self.ops[atomic.op], self.win)
            )
        return self.finish(pe, keep, not old)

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
        function = mpi.Win_flush if remotely else mpi.Win_flush_local
        if not self.threads:
            return check(function(pe, self.win))
        with cython.nogil:
            code: cython.int = function(pe, self.win)
        return check(code)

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


THREAD_NAME = "pyshmem progress"


@cython.cfunc
def _describe(view: pointer[View], first: Py_ssize_t, count: Py_ssize_t) -> object:
    """Describe some elements of a view to MPI, counting from the start of its span."""
    from mpi4py import MPI

    low: Py_ssize_t = span(view).offset
    run: Run = run_at(view, first)
    if run.offset == low and run.count >= count and run.step > 0:
        return MPI.BYTE.Create_hvector(count, view.itemsize, run.step)
    lengths, offsets = [], []
    while count:
        run = run_at(view, first)
        run.count = min(run.count, count)
        start: Py_ssize_t = run.offset - low
        if run.step == view.itemsize:
            lengths.append(run.count * view.itemsize)
            offsets.append(start)
        else:
            lengths += [view.itemsize] * run.count
            offsets += [start + index * run.step for index in range(run.count)]
        first += run.count
        count -= run.count
    return MPI.BYTE.Create_hindexed(lengths, offsets)
