# cython: language_level=3
"""Contiguous puts and gets through an MPI window, for sites whose network does them by RDMA.

The window and the packets take different ways, so a stream completes what it has on the one before
it uses the other.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, p_char, pointer
from cython.cimports.pyshmem.transport.completion import complete
from cython.cimports.pyshmem.transport.link import link, succeed
from cython.cimports.pyshmem.transport.outbox import Stream, lock, stream_to, unlock
from cython.cimports.pyshmem.transport.wire import MOST_BULK
from cython.cimports.scoll.platform.mpi_library import BYTE, mpi
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.window import Outbox


def transfer(
    outbox: pointer[Outbox],
    pe: cython.int,
    offset: Py_ssize_t,
    data: p_char,
    nbytes: Py_ssize_t,
    putting: cython.bint,
    blocking: cython.bint,
) -> cython.int:
    """Move bytes between ``data`` and a PE's heap. Return ``IN_PROGRESS`` unless ``blocking``."""
    lock(outbox)
    stream: pointer[Stream] = stream_to(outbox, pe)
    behind_packets: cython.bint = stream.open or stream.confirmed != stream.spent
    unlock(outbox)
    status: cython.int = complete(outbox, pe) if behind_packets else OK
    if status != OK:
        return status
    function = mpi.Put if putting else mpi.Get
    done: Py_ssize_t = 0
    with cython.nogil:
        while done < nbytes:
            piece: cython.int = min(MOST_BULK, nbytes - done)
            succeed(function(data + done, piece, BYTE, pe, offset + done, piece, BYTE, link.window))
            done += piece
        if blocking:
            succeed((mpi.Win_flush_local if putting else mpi.Win_flush)(pe, link.window))
    if putting or not blocking:
        lock(outbox)
        stream_to(outbox, pe).windowed = True
        unlock(outbox)
    return OK if blocking else IN_PROGRESS
