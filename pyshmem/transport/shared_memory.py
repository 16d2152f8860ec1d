# cython: language_level=3
"""The copy that a put or get comes down to, in memory that other PEs read and write meanwhile."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, address, cast, p_char, pointer, size_t
from cython.cimports.libc.stdint import uint16_t, uint32_t, uint64_t
from cython.cimports.libc.stdlib import free, malloc
from cython.cimports.libc.string import memcpy, memmove
from cython.cimports.pyshmem.transport.view import is_dense, move, overlap, packed
from cython.cimports.scoll.platform.caches import caches
from cython.cimports.scoll.platform.copy import SHORT_COPY, deliver
from cython.cimports.scoll.platform.intrinsics import RELAXED, load, store, stream_fence

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.shared_memory import View


def move_bytes(target: p_char, source: p_char, nbytes: Py_ssize_t) -> cython.void:
    """Copy between ranges that may overlap. A lone word is one load and one store."""
    if nbytes == 8:
        _move_word(target, source, 8)
    elif nbytes == 4:
        _move_word(target, source, 4)
    elif nbytes == 2:
        _move_word(target, source, 2)
    elif nbytes <= SHORT_COPY:
        memmove(target, source, nbytes)
    elif nbytes < caches.second:  # over so soon that other threads need not run meanwhile
        _move_long(target, source, nbytes)
    else:
        with cython.nogil:
            _move_long(target, source, nbytes)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _move_long(target: p_char, source: p_char, nbytes: Py_ssize_t) -> cython.void:
    if -nbytes < target - source < nbytes:
        memmove(target, source, nbytes)
    elif nbytes < caches.last:
        deliver(target, source, nbytes, False)
    else:  # no cache would keep it
        deliver(target, source, nbytes, True)
        stream_fence()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _move_word(target: p_char, source: p_char, size: size_t) -> cython.void:
    """Either side may be misaligned, as the one in private memory often is."""
    bits: uint64_t = 0  # its first bytes are its low ones
    if cast(size_t, source) & (size - 1):
        memcpy(address(bits), source, size)
    elif size == 8:
        bits = load(cast(pointer[uint64_t], source), RELAXED)
    elif size == 4:
        bits = load(cast(pointer[uint32_t], source), RELAXED)
    else:
        bits = load(cast(pointer[uint16_t], source), RELAXED)
    if cast(size_t, target) & (size - 1):
        memcpy(target, address(bits), size)
    elif size == 8:
        store(cast(pointer[uint64_t], target), bits, RELAXED)
    elif size == 4:
        store(cast(pointer[uint32_t], target), bits, RELAXED)
    else:
        store(cast(pointer[uint16_t], target), bits, RELAXED)


def move_view(target: pointer[View], source: pointer[View]) -> cython.bint:
    """Copy between views. Return False if they overlap, and there is no memory to go through."""
    nbytes: Py_ssize_t = source.count * source.itemsize
    if is_dense(target) and is_dense(source):
        move_bytes(target.data, source.data, nbytes)
        return True
    if nbytes < caches.second // 8:
        return _move_strided(target, source)
    with cython.nogil:
        return _move_strided(target, source)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _move_strided(target: pointer[View], source: pointer[View]) -> cython.bint:
    if not overlap(target, source):
        move(target, source)
        return True
    between: View = packed(cast(p_char, malloc(source.count * source.itemsize)), source)
    if not between.data:
        return False
    move(address(between), source)
    move(target, address(between))
    free(between.data)
    return True
