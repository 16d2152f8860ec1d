"""Bringing all PEs into one ``finalize`` after a collective has failed on some of them.

The teams are then out of step, so the PEs meet in a collective of MPI's instead. Those that know of
the failure tell the others, whose next long wait raises, in ``finalize`` or wherever else it is.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from pyshmem.errors import DeadlockError, MismatchError, ShmemError, StateError
from pyshmem.runtime import spreading
from scoll.core.world import FAILURES, World

if TYPE_CHECKING:
    from mpi4py import MPI

_ERRORS = {kind.__name__: kind for kind in (DeadlockError, MismatchError)}

# What failed collectives have left behind. MPI may still write to their buffers, and would give
# their unreceived messages to whichever communicator reused the context of a freed one.
ABANDONED: list[object] = []


class Recovery:
    """One PE's part. Between ``init`` and ``finalize``, ``world.comm`` has no other collective."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._called_in = False  # by another PE, whose call this one has passed on
        self._meeting: MPI.Request | None = None  # which outlasts a Ctrl-C
        self._flags = np.zeros(2, np.int32)
        world.control_messages.handlers["recover"] = self._on_call

    def meet(self, seen: list[BaseException], on_wait: Callable[[float], None]) -> bool:
        """Wait for all PEs, and tell whether the program has seen a failure on any of them.

        ``seen`` is what it has seen on this one. ``on_wait`` gets the seconds that have passed.
        """
        from mpi4py import MPI

        if self._meeting is None:
            self._flags[:] = bool(seen), any(not isinstance(error, SystemExit) for error in seen)
            self._meeting = self._world.comm.Iallreduce(MPI.IN_PLACE, self._flags, MPI.MAX)
            if not self._called_in:
                cause = FAILURES[0][0]
                self._call_others(self._world.rank, type(cause).__name__, str(cause))
        began = time.monotonic()
        while not self._meeting.Test():
            with contextlib.suppress(ShmemError):  # this PE has all the failures that it needs
                self._world.control_messages.serve()
            on_wait(time.monotonic() - began)
            time.sleep(0.001)
        seen_anywhere, fault_anywhere = map(bool, self._flags)
        if seen_anywhere and not fault_anywhere:  # a signal's handler asked for an exit
            forget_failures()
        return seen_anywhere

    def _call_others(self, pe: int, kind: str, text: str) -> None:
        """Spread that ``pe`` is in ``finalize`` after an error. Each PE does this once."""
        for listener in spreading.listeners(self._world.rank, self._world.size):
            self._world.control_messages.send(listener, "recover", pe, kind, text)

    def _on_call(self, _sender: int, pe: int, kind: str, text: str) -> None:
        if self._called_in or self._meeting is not None:
            return
        self._called_in = True
        self._call_others(pe, kind, text)
        cause = text if kind in _ERRORS else f"a collective was interrupted by {kind}"
        advice = f"PE {pe} is in finalize() after this, and waits for all PEs to call it."
        error = _ERRORS.get(kind, StateError)(f"{cause}\n{advice}")
        self._world.doom(error)
        raise error


def seen_failures() -> list[BaseException]:
    """Return the failures that were raised on this PE, and not only recorded."""
    return [error for error, _ in FAILURES if error.__traceback__ is not None]


def forget_failures() -> None:
    """Let the job end with status 0 after all."""
    ABANDONED.extend(buffers for _, buffers in FAILURES)
    FAILURES.clear()
