"""Warning the other PEs before ``MPI_Abort``, which kills them with their output unwritten.

The PE that is about to abort starts a notice, which each PE passes on. Each answers when it is
ready to be killed and has flushed its files. A PE may be computing or asleep, so a thread acts for
it. Notices of one kind merge, so it costs no more if all PEs abort at once.
"""

from __future__ import annotations

import _thread
import contextlib
import ctypes
import gc
import io
import itertools
import struct
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from pyshmem.diagnostics import helper_threads
from pyshmem.runtime import spreading

if TYPE_CHECKING:
    from mpi4py import MPI

_MESSAGE = struct.Struct("<?iii")  # whether the notice is patient, and an Outcome so far
_PERIOD = 0.1  # seconds between the thread's looks
_TICK = 0.25  # seconds; the pace at which waits call the deadlock detector

# Given whether a notice is patient and its age in seconds, returns the answer, or None for not yet.
Answerer = Callable[[bool, float], int | None]


class Outcome(NamedTuple):
    """What some PEs have answered."""

    status: int  # the highest
    pe: int  # the first that gave it
    silent: int  # one that has yet to answer, or -1


class Exchange:
    """One PE's knowledge of the answers to a notice. It sends nothing itself.

    On level k of spreading.py a PE speaks for the 16 ** k PEs from itself on, and tells one of them
    that is silent. The highest status travels on all levels, so it also gets past a silent PE.
    """

    def __init__(self, pe: int, size: int) -> None:
        self.began, self.answered = time.monotonic(), False
        self._pe, self._size, self._levels = pe, size, spreading.distances(size)
        self._status, self._worst = 0, pe
        self._silent: dict[int, int] = {}  # what each PE that has spoken said last
        self._told: dict[int, Outcome] = {}  # by level

    def answer(self, status: int) -> None:
        """Give this PE's own answer."""
        self.answered = True
        self.hear(self._pe, Outcome(status, self._pe, -1))

    def hear(self, speaker: int, news: Outcome) -> None:
        """Take what another PE says."""
        self._silent[speaker] = news.silent
        if (news.status, -news.pe) > (self._status, -self._worst):
            self._status, self._worst = news.status, news.pe

    def outcome(self, levels: int | None = None) -> Outcome:
        """Sum up all PEs, or those that the first ``levels`` levels reach."""
        near = itertools.chain([0], *self._levels[:levels])
        speakers = ((self._pe + distance) % self._size for distance in near)
        silent = (self._silent.get(speaker, speaker) for speaker in speakers)
        return Outcome(self._status, self._worst, next((pe for pe in silent if pe >= 0), -1))

    def news(self) -> Iterator[tuple[int, Outcome]]:
        """Yield each PE that has something new to be told, and that."""
        for level, distances in enumerate(self._levels):
            outcome = self.outcome(level)
            outcome = outcome if outcome.status else outcome._replace(pe=self._pe)
            if self._told.get(level) != outcome:
                self._told[level] = outcome
                yield from (((self._pe - distance) % self._size, outcome) for distance in distances)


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
        self._exchanges: dict[bool, Exchange] = {}  # by whether the notice is patient
        self._lock = threading.RLock()  # for those
        self._sends: list[MPI.Request] = []  # which keep their buffers alive
        self._stop, self._stopped = threading.Event(), threading.Event()
        if self.listening:  # not by threading, since programs join all that it enumerates
            _thread.start_new_thread(self._listen, ())

    def announce(self, patient: bool, seconds: float, on_wait: Callable[[float], None]) -> Outcome:
        """Tell every PE, this one too, and sum up the answers that come within ``seconds``.

        A patient notice has ``on_wait`` called every ``_TICK`` with the seconds that have passed.
        """
        began, tick = time.monotonic(), _TICK
        while True:
            if not self.listening:
                self._serve()
            with self._lock:
                exchange = self._exchange(patient)
                self._relay()
                outcome = exchange.outcome()
            waited = time.monotonic() - began
            if outcome.silent < 0 or waited >= seconds:
                return outcome
            if waited >= tick and patient:
                tick = waited + _TICK
                on_wait(waited)
            time.sleep(0.01)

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
        """Pass the news on, and answer the notices for which this PE is ready."""
        self._relay()
        for patient, exchange in list(self._exchanges.items()):
            age = time.monotonic() - exchange.began
            if not exchange.answered and (status := self._answer(patient, age)) is not None:
                flush_files()
                with self._lock:
                    exchange.answer(status)
                    self._relay()

    def _exchange(self, patient: bool) -> Exchange:
        if patient not in self._exchanges:
            self._exchanges[patient] = Exchange(self.comm.Get_rank(), self.comm.Get_size())
        return self._exchanges[patient]

    def _relay(self) -> None:
        from mpi4py import MPI

        envelope, data = MPI.Status(), bytearray(_MESSAGE.size)
        with self._lock:
            for _ in range(2):  # the first probe may only make MPI take in what has arrived
                while message := self.comm.Improbe(status=envelope):
                    message.Recv(data)
                    patient, *news = _MESSAGE.unpack(data)
                    self._exchange(patient).hear(envelope.source, Outcome(*news))
            self._sends = [request for request in self._sends if not request.Test()]
            for patient, exchange in self._exchanges.items():
                for pe, outcome in exchange.news():
                    self._sends.append(self.comm.Isend(_MESSAGE.pack(patient, *outcome), pe))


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
