# cython: language_level=3
"""Copying with either kind of store."""

from __future__ import annotations

import cython
from cython import Py_ssize_t, cast, p_char, size_t
from cython.cimports.libc.string import memcpy
from cython.cimports.scoll.cpu.intrinsics import stream16, stream_fence


def copy(target: p_char, source: p_char, nbytes: Py_ssize_t) -> cython.void:
    """Copy between ranges that are apart, or the same."""
    if target != source:
        memcpy(target, source, nbytes)


def stream(target: p_char, source: p_char, nbytes: Py_ssize_t) -> cython.void:
    """Copy past the caches, which spares taking each line away from the core that has it."""
    if target == source:
        return
    done: Py_ssize_t = min(nbytes, cast(Py_ssize_t, -cast(size_t, target) & 63))
    memcpy(target, source, done)
    while done + 64 <= nbytes:
        stream16(target + done, source + done)
        stream16(target + done + 16, source + done + 16)
        stream16(target + done + 32, source + done + 32)
        stream16(target + done + 48, source + done + 48)
        done += 64
    memcpy(target + done, source + done, nbytes - done)
    stream_fence()
