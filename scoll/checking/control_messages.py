"""Rare messages between waiting PEs, by which they find out why they are waiting."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from scoll.platform.mpi_library import CONTROL_TAG

if TYPE_CHECKING:
    from mpi4py import MPI


class ControlMessages:
    """Pickled messages by topic. ``serve`` calls ``handlers[topic](sender, *content)`` for each.

    No method waits for another PE, except ``close``.
    """

    def __init__(self, comm: MPI.Intracomm) -> None:
        self.handlers: dict[str, Callable[..., None]] = {}
        self._comm = comm
        self._leaving: dict[tuple[int, str], MPI.Request] = {}
        self._arriving: list[MPI.Request] = []
        self._arrived: deque[Any] = deque()
        self._lock = threading.RLock()

    def send(self, pe: int, topic: str, *content: Any) -> None:
        """Send a message, unless ``pe`` has yet to take the last one on this topic."""
        with self._lock:
            last = self._leaving.get((pe, topic))
            if last is None or last.Test():
                packet = (topic, self._comm.Get_rank(), content)
                self._leaving[pe, topic] = self._comm.issend(packet, pe, CONTROL_TAG)

    def serve(self) -> None:
        """Handle the messages that have arrived. If a handler raises, the rest keep their turn."""
        with self._lock:
            self._arrived += self._take()
            while self._arrived:
                topic, sender, content = self._arrived.popleft()
                self.handlers[topic](sender, *content)

    def _take(self) -> list[Any]:
        # Some MPIs need a probe or two to notice what has been there for long.
        for _ in range(3):
            while message := self._comm.improbe(tag=CONTROL_TAG):
                self._arriving.append(message.irecv())
        requests, self._arriving = self._arriving, []
        packets = []
        for request in requests:
            done, packet = request.test()
            if done:
                packets.append(packet)
            else:
                self._arriving.append(request)
        return packets

    def close(self) -> None:
        """Leave no message behind. All PEs call this together."""
        while not all(request.Test() for request in self._leaving.values()):
            self._discard()
        everyone = self._comm.Ibarrier()
        while not everyone.Test() or self._arriving:
            self._discard()
        self.handlers.clear()

    def _discard(self) -> None:
        self._take()
        os.sched_yield()
