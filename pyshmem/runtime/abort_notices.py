"""Warning the other PEs before ``MPI_Abort``, which kills them with their output unwritten.

The PE that is about to abort sends a notice to every PE. Each answers when it is ready to be
killed and has flushed its files. A PE may be computing or asleep, so a thread answers for it.
"""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import gc
import io
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from pyshmem.diagnostics import helper_threads

if TYPE_CHECKING:
    from mpi4py import MPI

_NOTICE, _ANSWER = 1, 2  # tags; a notice is one byte for "patient", and an answer one for a status
_PERIOD = 0.1  # seconds between the thread's looks
_TICK = 0.25  # seconds; the pace at which waits call the deadlock detector

# Given whether a notice is patient and its age in seconds, returns the answer, or None for not yet.
Answerer = Callable[[bool, float], int | None]


class AbortNotices:
    """One PE's end of the exchange. Making one is collective over ``comm``.

    The thread also calls ``tick`` at each look. There is no thread unless MPI allows ``threads``,
    and the PE then answers only while it is in ``announce`` itself.
    """

    def __init__(
        self, comm: MPI.Intracomm, threads: bool, answer: Answerer, tick: Callable[[], None]
    ) -> None:
        self.comm = comm.Dup()
        self.listening = threads and comm.Get_size() > 1
        self._answer, self._tick = answer, tick
        self._unanswered: list[tuple[int, bool, float]] = []  # sender, patient, time of arrival
        self._sends: list[MPI.Request] = []  # which keep their buffers alive
        self._stop, self._stopped = threading.Event(), threading.Event()
        if self.listening:  # not by threading, since programs join all that it enumerates
            _thread.start_new_thread(self._listen, ())

    def announce(
        self, patient: bool, seconds: float, on_wait: Callable[[float], None]
    ) -> list[int | None]:
        """Tell every PE, this one too, and return the answers that come within ``seconds``.

        A patient notice has ``on_wait`` called every ``_TICK`` with the seconds that have passed.
        """
        pes = range(self.comm.Get_size())
        answers = [bytearray(1) for _ in pes]
        receives = [self.comm.Irecv(answers[pe], pe, _ANSWER) for pe in pes]
        self._sends += [self.comm.Isend(bytes([patient]), pe, _NOTICE) for pe in pes]
        began, waited, tick = time.monotonic(), 0.0, _TICK
        while not all(receive.Test() for receive in receives) and waited < seconds:
            if (waited := time.monotonic() - began) >= tick and patient:
                tick = waited + _TICK
                on_wait(waited)
            if not self.listening:
                self._serve()
            time.sleep(0.01)
        return [answers[pe][0] if receives[pe].Test() else None for pe in pes]

    def stop_listening(self) -> None:
        """End the thread."""
        if self.listening:
            self._stop.set()
            self._stopped.wait()
            self.listening = False

    def close(self) -> None:
        """End the thread and free the communicator."""
        self.stop_listening()
        self.comm.Free()

    def _listen(self) -> None:
        try:
            with helper_threads.registered():
                while not self._stop.wait(_PERIOD):
                    self._tick()
                    self._serve()
        finally:
            self._stopped.set()

    def _serve(self) -> None:
        from mpi4py import MPI

        envelope, patient = MPI.Status(), bytearray(1)
        for _ in range(2):  # the first probe may only make MPI take in what has arrived
            while message := self.comm.Improbe(tag=_NOTICE, status=envelope):
                message.Recv(patient)
                self._unanswered.append((envelope.source, bool(patient[0]), time.monotonic()))
        now = time.monotonic()
        answers = {note: self._answer(note[1], now - note[2]) for note in self._unanswered}
        ready = {note: status for note, status in answers.items() if status is not None}
        if ready:
            flush_files()
        for note, status in ready.items():
            self._unanswered.remove(note)
            self._sends.append(self.comm.Isend(bytes([status]), note[0], _ANSWER))


def flush_output(message: str = "") -> None:
    """Flush standard output, then write ``message`` to standard error in one piece."""
    for stream, text in ((sys.stdout, ""), (sys.stderr, message)):
        with contextlib.suppress(AttributeError, OSError, RuntimeError, ValueError):
            stream.write(text)  # it may be closed, replaced, or in a write that a signal stopped
            stream.flush()


def flush_files() -> None:
    """Flush every file that Python or the C library has open for writing."""
    flush_output()
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if issubclass(kind, io.IOBase)}
    for file in (item for item in objects if type(item) in kinds):
        with contextlib.suppress(Exception):  # one broken file must not cost the others
            if file.writable():
                file.flush()
    ctypes.CDLL(None).fflush(None)
