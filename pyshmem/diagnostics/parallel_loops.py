"""The ``prange`` loops of Numba that are running, if their bodies call pyshmem.

Numba's worker threads have no Python frames, so only this tells that they exist. Numba also drops
the exceptions that they raise, so those are kept here for the thread that started the loop.
"""

import sys
import threading

from pyshmem.errors import StateError
from scoll.checking.call_site import is_ours

# By the thread that started it, and its depth there: each loop's exceptions so far.
RUNNING: dict[int, list[list[BaseException]]] = {}


def enter() -> None:
    """Note that this thread starts a loop."""
    RUNNING.setdefault(threading.get_ident(), []).append([])


def leave() -> BaseException | None:
    """Note that this thread's loop has ended, and return its first exception."""
    loops = RUNNING[threading.get_ident()]
    errors = loops.pop()
    if not loops:
        del RUNNING[threading.get_ident()]
    return errors[0] if errors else None


def _of_this_thread() -> list[list[BaseException]]:
    """List the loops that this thread may be working for.

    A worker cannot tell who started its loop, so it counts for all. A thread of Python's counts
    only for its own.
    """
    ident = threading.get_ident()
    if ident in RUNNING:
        return RUNNING[ident][-1:]
    return [errors for loops in list(RUNNING.values()) for errors in loops] if _is_worker() else []


def _is_worker() -> bool:
    frame = sys._getframe()
    while frame.f_back:
        frame = frame.f_back
    return is_ours(frame)


def fail(error: BaseException) -> None:
    """Keep an exception that leaves compiled code, if that is the body of a loop."""
    for errors in _of_this_thread():
        errors.append(error)


def check() -> None:
    """End a wait in a loop that has failed: what it waits for may never come."""
    if RUNNING and any(_of_this_thread()):
        raise StateError("another iteration of this prange loop has raised an exception")
