# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""The interface of one-sided transports, and the one for a single node: loads and stores.

Memory on another PE is named by the address that it has on this one. Where ``keep`` is not None,
the operation may finish as late as the next ``quiet``, and ``keep`` stays alive until then.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, size_t
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.pyshmem.transport.atomic import SET, UINT64, apply
from cython.cimports.pyshmem.transport.view import is_dense, move, overlap, pack, packed
from cython.cimports.scoll.platform.copy import deliver
from cython.cimports.scoll.platform.intrinsics import (
    RELEASE,
    SEQ_CST,
    store,
    stream_fence,
    thread_fence,
)

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.local import Atomic, View

cnp.import_array()

_LONG = declare(Py_ssize_t, 512 << 10)  # bytes from which other threads may run during a copy
_UNCACHED = declare(Py_ssize_t, 32 << 20)  # and from which no cache would keep the target


class Transport:
    """``neighbours`` maps each PE of this node, ``me`` among them, to the address of its heap."""

    def __init__(self, me: int, pes: int, neighbours: Mapping[int, int]) -> None:
        self.bases = self.addresses = np.zeros(pes, np.uintp)
        self.addresses[list(neighbours)] = list(neighbours.values())
        self.base = cast(p_char, cast(size_t, neighbours[me]))

    def there(self, pe: cython.int, data: p_char) -> p_char:
        """Return where this process sees a PE's copy of ``data``, or NULL if it does not."""
        base: p_char = cast(p_char, self.bases[pe])
        return base + (data - self.base) if base else NULL

    def put(
        self, pe: cython.int, target: pointer[View], source: pointer[View], keep: object
    ) -> cython.int:
        target.data = self.there(pe, target.data)
        return _copy(target, source)

    def get(
        self, pe: cython.int, target: pointer[View], source: pointer[View], keep: object
    ) -> cython.int:
        source.data = self.there(pe, source.data)
        return _copy(target, source)

    def atomic(
        self, pe: cython.int, word: p_char, atomic: Atomic, old: p_char, keep: object
    ) -> cython.int:
        """Change a word, and store what it held at ``old`` unless that is NULL."""
        word = self.there(pe, word)
        bits: uint64_t = apply(atomic.op, atomic.type, word, atomic.value, atomic.expected)
        if old and atomic.type & 1:
            memcpy(old, address(bits), 8)
        elif old:
            memcpy(old, address(bits), 4)
        return 0

    def signal(self, pe: cython.int, word: p_char, op: cython.int, value: uint64_t) -> cython.int:
        """Set or add to a 64-bit word, after all earlier puts to that PE have arrived."""
        if op == SET:
            store(cast(pointer[uint64_t], self.there(pe, word)), value, RELEASE)
        else:
            apply(op, UINT64, self.there(pe, word), value, 0)
        return 0

    def batch(self, batch: Any) -> bool:
        """Carry out a ``Batch``, or write nothing and return False if it is not in range."""
        return batch.run(self)

    def fence(self) -> cython.int:
        """Have earlier operations arrive at each PE before later ones."""
        thread_fence(RELEASE)
        return 0

    def quiet(self) -> cython.int:
        """Complete all operations."""
        thread_fence(SEQ_CST)
        return 0

    def quiet_pe(self, pe: cython.int) -> cython.int:
        """Complete the operations on one PE."""
        return self.quiet()

    def release(self) -> cython.int:
        """Complete those operations that a sync which follows would not complete by itself."""
        return 0

    def progress(self) -> cython.int:
        """Let in what other PEs have sent, for a caller that polls."""
        return 0

    def drive_alone(self) -> None:
        """Leave it to this PE's waits to let other PEs in, as far as they can."""

    def close(self) -> None:
        """Give back what the transport took. All PEs call this together."""


@cython.cfunc
@cython.exceptval(-1)
def _copy(target: pointer[View], source: pointer[View]) -> cython.int:
    """Copy between views, which may overlap."""
    nbytes: Py_ssize_t = source.count * source.itemsize
    if is_dense(target) and is_dense(source):
        if nbytes < _LONG or abs(target.data - source.data) < nbytes:
            memmove(target.data, source.data, nbytes)
        else:
            with cython.nogil:
                deliver(target.data, source.data, nbytes, nbytes >= _UNCACHED)
                stream_fence()
        return 0
    if overlap(target, source):
        kept: cnp.ndarray = pack(source)
        source[0] = packed(cnp.PyArray_BYTES(kept), source)
    move(target, source)
    return 0
