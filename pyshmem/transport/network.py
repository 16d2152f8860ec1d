# cython: language_level=3
"""Opening and closing the transport between nodes."""

from __future__ import annotations

import os
from typing import Any

import cython
from cython import cast, p_char, size_t
from cython.cimports.pyshmem.transport import completion, inbox, outbox
from cython.cimports.pyshmem.transport.link import link
from cython.cimports.pyshmem.transport.wire import LARGEST_PACKET, SMALLEST_PACKET
from cython.cimports.scoll.platform import progress
from cython.cimports.scoll.platform.status import checked

from scoll.errors import ConfigError
from scoll.platform import progress as progress_thread

# Each sender's credit is its share of what one PE may have to hold when all others flood it.
_FLOOD = 64 << 20
_MOST_CREDIT = 1 << 20


class Network:
    """Making one is collective over ``comm``.

    ``heap`` has the addresses of this PE's, and ``node`` those of all heaps of its node.
    ``senders`` is the most PEs that any PE has outside its node.
    """

    def __init__(
        self, comm: Any, highest_tag: int, senders: int, heap: range, node: range, window: bool
    ) -> None:
        from mpi4py import MPI

        self.comm = comm.Dup()
        self.comm.Set_errhandler(MPI.ERRORS_RETURN)
        self._window = None
        if window:
            memory = MPI.buffer.fromaddress(heap.start, len(heap))
            try:
                self._window = MPI.Win.Create(memory, comm=self.comm)
            except MPI.Exception as error:
                self.comm.Free()
                raise ConfigError(
                    f"PYSHMEM_WINDOW is set, but this MPI makes no window across these nodes "
                    f"({error}); unset it"
                ) from None
            self._window.Set_errhandler(MPI.ERRORS_RETURN)
            self._window.Lock_all(MPI.MODE_NOCHECK)
        link.comm, link.window = self.comm.handle, self._window.handle if self._window else 0
        link.me, link.pes, link.highest_tag = comm.Get_rank(), comm.Get_size(), highest_tag
        link.heap, link.heap_size = cast(p_char, cast(size_t, heap.start)), len(heap)
        link.node, link.node_size = cast(p_char, cast(size_t, node.start)), len(node)
        link.credit = max(SMALLEST_PACKET, min(_MOST_CREDIT, _FLOOD // senders))
        link.packet_size = max(SMALLEST_PACKET, min(LARGEST_PACKET, link.credit // 4)) & -8
        link.sent = link.applied = 0
        inbox.start()
        progress.attach(_poll)

    def balance(self) -> tuple[int, int] | None:
        """Return the packets sent and applied so far, or None while this PE has work on any."""
        _poll(True)
        return (link.sent, link.applied) if completion.idle() and inbox.idle() else None

    def close(self) -> None:
        """Serve until no PE has anything left to send, then give everything back."""
        checked(completion.complete_all(True))
        everyone = self.comm.Ibarrier()
        while not everyone.Test():
            _poll(True)
            os.sched_yield()
        progress_thread.stop_thread()
        progress.detach(_poll)
        inbox.stop()
        outbox.free_all()
        if self._window is not None:
            self._window.Unlock_all()
            self._window.Free()
        self.comm.Free()
        link.heap_size = link.node_size = link.window = 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _poll(urgent: cython.bint) -> cython.int:
    sending: cython.int = outbox.poll(urgent)
    if sending == progress.WORKED and not urgent:  # its caller's reply may just have come
        return sending
    return max(sending, inbox.poll())
