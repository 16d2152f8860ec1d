# cython: language_level=3
"""The scratch at the start of each heap, as the put and signal that scoll's components may use."""

from __future__ import annotations

from typing import Any

import cython
from cython import NULL, Py_ssize_t, address, cast, p_char, size_t
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memset
from cython.cimports.pyshmem.transport.atomic import SET
from cython.cimports.pyshmem.transport.local import Transport
from cython.cimports.pyshmem.transport.view import View, packed


@cython.cclass
class Scratch:
    """Implements ``scoll.core.world.Scratch``. ``space`` hands out the scratch's offsets."""

    transport: Transport
    space: Any
    base = cython.declare(size_t, visibility="readonly")

    def __init__(self, transport: Transport, space: Any) -> None:
        self.transport, self.space = transport, space
        self.base = cast(size_t, transport.base)

    def reserve(self, nbytes: Py_ssize_t) -> int | None:
        offset = self.space.take(nbytes + 63 & -64, 64)
        if offset is not None:
            memset(self.transport.base + cast(Py_ssize_t, offset), 0, nbytes)
        return offset

    def release(self, offset: Py_ssize_t, nbytes: Py_ssize_t) -> None:
        self.space.give(offset, nbytes + 63 & -64)

    def put_signal(
        self,
        pe: cython.int,
        offset: Py_ssize_t,
        data: size_t,
        nbytes: Py_ssize_t,
        signal: Py_ssize_t,
        value: uint64_t,
    ) -> None:
        if nbytes:
            source: View = View(cast(p_char, data), 1, nbytes, 1, 1, 1, 0, NULL, NULL)
            target: View = packed(self.transport.base + offset, address(source))
            self.transport.put(pe, address(target), address(source), None)
        self.transport.signal(pe, self.transport.base + signal, SET, value)
