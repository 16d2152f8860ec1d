# cython: language_level=3
"""Locks that are shared by all PEs."""

from __future__ import annotations

from typing import Any, SupportsFloat

import numpy as np
from cython.cimports.pyshmem.arguments.lock import give_back, is_busy, take, words_of

from pyshmem.api import memory
from pyshmem.arguments.lock import WORDS, LockHandle
from pyshmem.job import JOB

__all__ = ["Lock", "LockHandle", "clear_lock", "del_lock", "new_lock", "set_lock", "test_lock"]


def new_lock() -> LockHandle:
    """Make a lock. This is collective."""
    pes = JOB.team(None).size
    words = memory.zeros(WORDS, np.uint64)
    # The locks of a job have their queues on different PEs.
    return LockHandle(words, words.base.extent.slot % pes)  # type: ignore[union-attr]


def del_lock(lock: LockHandle) -> None:
    """Free a lock. This is collective."""
    words_of(lock)
    memory.free(lock.words)


def set_lock(lock: Any, *, timeout: Any = None) -> None:
    """Take a lock. PEs get it in the order in which they asked.

    After ``timeout`` seconds, if that is given, this raises ``TimeoutError``.
    """
    take(lock, timeout)


def test_lock(lock: Any) -> bool:
    """Take a lock if it is free. Return False if that worked, and True if it was already held."""
    return is_busy(lock)


def clear_lock(lock: Any) -> None:
    """Complete this PE's puts and atomics on all contexts, then release a lock."""
    give_back(lock)


class Lock:
    """A lock for ``with``. Making one is collective."""

    def __init__(self) -> None:
        self._handle = new_lock()
        self._destroyed = False

    def destroy(self) -> None:
        """Free the lock. This is collective, and harmless the second time."""
        if not self._destroyed:
            del_lock(self._handle)
            self._destroyed = True

    def acquire(self, blocking: Any = True, *, timeout: SupportsFloat | None = None) -> bool:
        """Take the lock, and tell whether that worked.

        Without ``blocking`` this does not wait. With ``timeout`` it raises ``TimeoutError`` after
        that many seconds.
        """
        if not blocking:
            return not test_lock(self._handle)
        set_lock(self._handle, timeout=timeout)
        return True

    def release(self) -> None:
        """Complete this PE's puts and atomics, then release the lock."""
        clear_lock(self._handle)

    def __enter__(self) -> None:
        set_lock(self._handle)

    def __exit__(self, *exception: object) -> None:
        clear_lock(self._handle)
