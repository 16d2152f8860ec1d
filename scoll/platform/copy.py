# cython: language_level=3
"""Copying with plain stores, or with non-temporal ("streaming") ones.

Streaming stores go past the caches. That spares taking each line away from a distant core that has
it, but is slower than plain stores where the cores share a cache. The caller follows them with
``stream_fence`` before it tells another core. ``far`` is memory that another core will read, and
``own`` is memory that this one will.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, cast, p_char, size_t
from cython.cimports.libc.string import memcpy
from cython.cimports.scoll.platform.caches import caches
from cython.cimports.scoll.platform.intrinsics import prefetch, stream_line

if TYPE_CHECKING:
    from cython.cimports.scoll.platform.copy import SHORT_COPY, Stores


def copy(target: p_char, source: p_char, nbytes: Py_ssize_t) -> cython.void:
    """Copy between ranges that are apart, or the same."""
    if target == source:
        return
    # Under the size of the second cache, memcpy writes whole lines without first fetching them.
    piece: Py_ssize_t = caches.second // 2
    # On AMD's Zen, the instruction for that is 20 times slower if the target lies just past the
    # source's place in a page, as a large NumPy array's data does. Shorter copies do not use it.
    if 0 < cast(size_t, target - source) % 4096 < 64:
        piece = SHORT_COPY
    while nbytes > piece:
        memcpy(target, source, piece)
        target, source, nbytes = target + piece, source + piece, nbytes - piece
    memcpy(target, source, nbytes)


def deliver(
    target: p_char, source: p_char, nbytes: Py_ssize_t, streaming: cython.bint
) -> cython.void:
    """Do as ``copy``, for another core to read."""
    deliver_and_fetch(target, source, nbytes, streaming, NULL)


def deliver_and_fetch(
    target: p_char, source: p_char, nbytes: Py_ssize_t, streaming: cython.bint, soon: p_char
) -> cython.void:
    """Do a ``deliver``. While streaming stores drain, prefetch as many bytes from ``soon``."""
    if streaming and target != source:
        _stream(target, source, NULL, soon, nbytes)
    else:
        copy(target, source, nbytes)


def deliver_and_copy(
    far: p_char,
    far_source: p_char,
    own: p_char,
    own_source: p_char,
    nbytes: Py_ssize_t,
    stores: Stores,
) -> cython.void:
    """Write for another core and for this one. A plain copy hides in the time of streaming."""
    if stores.far and not stores.own and own != own_source and far != far_source:
        _stream(far, far_source, own, own_source, nbytes)
        return
    # A piece is still in the second cache when it is read again.
    most: Py_ssize_t = nbytes if own == own_source or far == far_source else caches.second // 8
    done: Py_ssize_t = 0
    while done < nbytes:
        piece: Py_ssize_t = min(most, nbytes - done)
        deliver(far + done, far_source + done, piece, stores.far)
        deliver(own + done, own_source + done, piece, stores.own)
        done += piece


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _stream(
    far: p_char, far_source: p_char, own: p_char, own_source: p_char, nbytes: Py_ssize_t
) -> cython.void:
    head: Py_ssize_t = min(nbytes, cast(Py_ssize_t, -cast(size_t, far) & 63))
    at: Py_ssize_t = head
    while at + 64 <= nbytes:
        stream_line(far + at, far_source + at)
        if own:
            memcpy(own + at, own_source + at, 64)
        elif own_source:
            prefetch(own_source + at)
        at += 64
    memcpy(far, far_source, head)
    memcpy(far + at, far_source + at, nbytes - at)
    if own:
        memcpy(own, own_source, head)
        memcpy(own + at, own_source + at, nbytes - at)
