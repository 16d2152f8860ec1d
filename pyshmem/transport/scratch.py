# cython: language_level=3
"""The scratch at the start of each heap, with the put and signal that scoll's components use."""

from __future__ import annotations

import threading
from typing import Any

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, pp_char, size_t
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pyshmem.transport import outbox, records
from cython.cimports.pyshmem.transport.atomic import SET, UINT64
from cython.cimports.scoll.platform.intrinsics import RELEASE, store
from cython.cimports.scoll.platform.scratch import ScratchAccess
from cython.cimports.scoll.platform.status import OK

_access = declare(ScratchAccess)
_heaps = declare(pp_char, NULL)
# A component sends only what its receiver has asked for, so it needs no credit.
_outbox = declare(pointer[outbox.Outbox], NULL)


class Scratch:
    """Implements the ``Scratch`` of scoll's world. ``space`` hands out its offsets.

    ``heaps`` is an array with the address of each PE's heap, which is 0 on other nodes.
    """

    def __init__(self, me: int, heaps: Any, space: Any) -> None:
        global _heaps, _outbox
        self._heaps, self._space = heaps, space
        self._lock = threading.Lock()  # threads may make and destroy teams at once
        self.base, self.access = int(heaps[me]), cast(size_t, address(_access))
        _heaps = cast(pp_char, cast(size_t, heaps.ctypes.data))
        _outbox = NULL if heaps.all() else outbox.take(True)
        _access.base, _access.put_signal = _heaps[me], _put_signal

    def reserve(self, nbytes: Py_ssize_t) -> int | None:
        """Take zeroed bytes on this PE alone and return their offset, or None if none are left."""
        with self._lock:
            offset = self._space.take(nbytes + 63 & -64, 64)
        if offset is not None:
            memset(_access.base + cast(Py_ssize_t, offset), 0, nbytes)
        return offset

    def release(self, offset: Py_ssize_t, nbytes: Py_ssize_t) -> None:
        """Give reserved bytes back."""
        with self._lock:
            self._space.give(offset, nbytes + 63 & -64)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _put_signal(
    pe: cython.int,
    offset: Py_ssize_t,
    data: p_char,
    nbytes: Py_ssize_t,
    signal: Py_ssize_t,
    value: uint64_t,
) -> cython.int:
    if _heaps[pe]:
        memcpy(_heaps[pe] + offset, data, nbytes)
        store(cast(pointer[uint64_t], _heaps[pe] + signal), value, RELEASE)
        return OK
    to: records.Destination = records.Destination(outbox=_outbox, pe=pe, offset=offset)
    records.put_bytes(address(to), data, nbytes)
    to.offset = signal
    return records.atomic(address(to), SET, UINT64, value, 0, NULL, records.SENT)
