# cython: language_level=3
"""The geometry of ``redistribute``: which box of whose source goes where in whose target.

A piece is what one member sends to another. Pieces move a chunk at a time: the same box of indices
in each, which the smaller pieces may not fill. Where ``split`` is ``join``, each source is cut as
by ``np.array_split``.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, address, declare, pointer
from cython.cimports.pyshmem.core.boxes import Box, copy_box, plan_box

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.pieces import MOST_AXES, Layout, Pieces, npy_intp


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _cut(pieces: pointer[Pieces], sender: cython.int, receiver: cython.int) -> Py_ssize_t:
    """Return where along ``split`` a piece starts in its source."""
    if pieces.split != pieces.join:
        return pieces.taken[receiver]
    length: Py_ssize_t = pieces.given[sender + 1] - pieces.given[sender]
    return receiver * (length // pieces.members) + min(receiver, length % pieces.members)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _seam(pieces: pointer[Pieces], sender: cython.int, receiver: cython.int) -> Py_ssize_t:
    """Return where along ``join`` a piece starts in its target."""
    if pieces.split != pieces.join:
        return pieces.given[sender]
    start: Py_ssize_t = 0
    earlier: cython.int
    for earlier in range(sender):
        start += length_along_split(pieces, earlier, receiver)
    return start


def length_along_split(
    pieces: pointer[Pieces], sender: cython.int, receiver: cython.int
) -> Py_ssize_t:
    """Return a piece's length on the axis ``split``."""
    return _cut(pieces, sender, receiver + 1) - _cut(pieces, sender, receiver)


def first_chunk(pieces: pointer[Pieces], most_bytes: Py_ssize_t) -> Py_ssize_t:
    """Go to the first of chunks of up to ``most_bytes``, or of one element. Return its bytes."""
    nbytes: Py_ssize_t = pieces.itemsize
    axis: cython.int
    for axis in range(pieces.ndim - 1, -1, -1):
        length: Py_ssize_t = pieces.largest[axis]
        if nbytes * length > most_bytes:  # then in equal parts, so that no call is wasted
            parts: Py_ssize_t = (length - 1) // max(1, most_bytes // nbytes) + 1
            length, most_bytes = (length - 1) // parts + 1, 0
        pieces.chunk_start[axis], pieces.chunk_shape[axis] = 0, length
        nbytes *= length
    return nbytes


def next_chunk(pieces: pointer[Pieces]) -> cython.bint:
    """Go to the next chunk, if there is one."""
    axis: cython.int
    for axis in range(pieces.ndim - 1, -1, -1):
        pieces.chunk_start[axis] += pieces.chunk_shape[axis]
        if pieces.chunk_start[axis] < pieces.largest[axis]:
            return True
        pieces.chunk_start[axis] = 0
    return False


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _chunk_length(
    pieces: pointer[Pieces], sender: cython.int, receiver: cython.int, axis: cython.int
) -> Py_ssize_t:
    length: Py_ssize_t = pieces.largest[axis]
    if axis == pieces.split:
        length = length_along_split(pieces, sender, receiver)
    elif axis == pieces.join:
        length = pieces.given[sender + 1] - pieces.given[sender]
    return max(0, min(pieces.chunk_shape[axis], length - pieces.chunk_start[axis]))


def chunk_bytes(pieces: pointer[Pieces], sender: cython.int, receiver: cython.int) -> Py_ssize_t:
    """Return the size of the current chunk of a piece."""
    nbytes: Py_ssize_t = pieces.itemsize
    axis: cython.int
    for axis in range(pieces.ndim):
        nbytes *= _chunk_length(pieces, sender, receiver, axis)
    return nbytes


def copy_chunk(
    pieces: pointer[Pieces],
    sender: cython.int,
    receiver: cython.int,
    target: Layout,
    source: Layout,
    streaming: cython.bint,
) -> cython.void:
    """Copy the current chunk of a piece.

    Each side is the member's whole array, or with NULL for its strides, just the chunk in C order.
    """
    shape = declare(npy_intp[MOST_AXES])
    dense = declare(npy_intp[MOST_AXES])
    nbytes: Py_ssize_t = pieces.itemsize
    axis: cython.int
    for axis in range(pieces.ndim - 1, -1, -1):
        shape[axis], dense[axis] = _chunk_length(pieces, sender, receiver, axis), nbytes
        nbytes *= shape[axis]
        target.data += pieces.chunk_start[axis] * target.strides[axis] if target.strides else 0
        source.data += pieces.chunk_start[axis] * source.strides[axis] if source.strides else 0
    if target.strides:
        target.data += _seam(pieces, sender, receiver) * target.strides[pieces.join]
    else:
        target.strides = dense
    if source.strides:
        source.data += _cut(pieces, sender, receiver) * source.strides[pieces.split]
    else:
        source.strides = dense
    box = declare(Box)
    plan_box(
        address(box),
        pieces.element,
        pieces.itemsize,
        pieces.ndim,
        shape,
        target.strides,
        source.strides,
    )
    copy_box(address(box), target.data, source.data, streaming)
