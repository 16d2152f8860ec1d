# cython: language_level=3
"""The thread that drives MPI, so that other nodes reach this PE while it computes or sleeps."""

from __future__ import annotations

import threading
from typing import Any

import cython
from cython import declare, p_char
from cython.cimports.libc.string import strrchr
from cython.cimports.posix import fcntl, unistd
from cython.cimports.scoll.platform import libmpi
from cython.cimports.scoll.platform.waiting import nap

THREAD_NAME = "pyshmem progress"
_PERIOD = declare(cython.double, 1e-3)
_GLANCES = declare(cython.int, 16)  # in a period


@cython.cclass
class Progress:
    """Starts at once. ``relay``, if there is one, gets the requests of other PEs.

    Unless MPI is ``concurrent``, the thread enters it only while no other can be inside.
    """

    comm: libmpi.Handle
    running: cython.bint
    relay: Any
    thread: Any

    def __init__(self, comm: Any, concurrent: bool, relay: Any) -> None:
        self.comm, self.relay, self.running = comm.handle, relay, True
        target = self._run_freely if concurrent else self._run_in_turns
        self.thread = threading.Thread(target=target, name=THREAD_NAME, daemon=True)
        self.thread.start()

    def stop(self) -> None:
        """End the thread."""
        self.running = False
        self.thread.join()
        self.thread = self.relay = None

    def _run_freely(self) -> None:
        with cython.nogil:
            while self.running:
                if libmpi.probe(self.comm) or libmpi.probe(self.comm):  # one finds, one shows
                    with cython.gil:
                        self.relay.serve()
                else:
                    nap(_PERIOD)

    def _run_in_turns(self) -> None:
        # MPI spins where it waits, so a thread that sleeps is outside it. While this one keeps the
        # GIL, the others fall asleep as they need it, and none can enter.
        while self.running:
            others = [
                f"/proc/self/task/{thread.native_id}/stat".encode()
                for thread in threading.enumerate()
                if thread is not self.thread
            ]
            for _ in range(_GLANCES):
                if all([_asleep(path) for path in others]):
                    libmpi.probe(self.comm)
                    break
                nap(_PERIOD / _GLANCES)
            with cython.nogil:
                nap(_PERIOD)


@cython.cfunc
def _asleep(path: p_char) -> cython.bint:
    """Read a thread's state. Python's own files would let go of the GIL."""
    text = declare(cython.char[64])
    descriptor: cython.int = fcntl.open(path, fcntl.O_RDONLY | fcntl.O_CLOEXEC)
    text[max(0, unistd.read(descriptor, text, 63))] = 0
    unistd.close(descriptor)
    name_end: p_char = strrchr(text, ord(")"))
    return name_end and name_end[2] == ord("S")
