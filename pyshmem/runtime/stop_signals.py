"""Knowing that a signal has told this process to stop, without touching the program's handlers.

Python writes the number of each signal that has a handler to its wake-up descriptor. An event loop
that needs that descriptor keeps it or takes it over, and the signals then go unnoticed here.
"""

import contextlib
import ctypes
import math
import os
import signal
import time

ORDERS = frozenset({signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGXCPU})
# Schedulers send these before a time limit, but programs also use them for other things.
WARNINGS = frozenset({signal.SIGUSR1, signal.SIGUSR2})
ALL = ORDERS | WARNINGS


def ignore_repeats() -> None:
    """Ignore all but Ctrl-C in a process that has stopped.

    Open MPI ends a job with TERM and then KILL, which would cut off a handler's second checkpoint.
    """
    for number in ALL - {signal.SIGINT}:  # through libc, as any thread may ask
        ctypes.CDLL(None).signal(int(number), ctypes.c_void_p(signal.SIG_IGN))


class StopSignals:
    """The signals that this process has received."""

    def __init__(self) -> None:
        self._reading, self._writing = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._noticed: dict[int, float] = {}
        os.register_at_fork(after_in_child=self._ignore)

    def watch(self) -> None:
        """Take the wake-up descriptor if it is free. Only the main thread can."""
        with contextlib.suppress(ValueError):
            previous = signal.set_wakeup_fd(self._writing, warn_on_full_buffer=False)
            if previous not in (-1, self._writing):
                signal.set_wakeup_fd(previous)

    def poll(self) -> None:
        """Note the time of the signals that came since the last call."""
        with contextlib.suppress(BlockingIOError):
            self._noticed.update(dict.fromkeys(os.read(self._reading, 2**16), time.monotonic()))

    def received(self, numbers: frozenset[int], seconds: float) -> bool:
        """Tell whether one of the signals ``numbers`` came in the last ``seconds``."""
        self.poll()
        latest = max(self._noticed.get(number, -math.inf) for number in numbers)
        return time.monotonic() - latest < seconds

    def _ignore(self) -> None:
        """Keep a forked child's signals from counting as its parent's."""
        previous = signal.set_wakeup_fd(-1)
        if previous != self._writing:
            signal.set_wakeup_fd(previous)
