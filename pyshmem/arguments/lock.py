# cython: language_level=3
"""The arguments of the calls on a lock."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import cast, pointer
from cython.cimports import numpy as cnp
from cython.cimports.pyshmem.arguments import conditions, contexts
from cython.cimports.pyshmem.core.failures import raise_for
from cython.cimports.pyshmem.core.lock import clear_lock, set_lock, test_lock
from cython.cimports.pyshmem.job import job
from cython.cimports.scoll.platform.status import TIMED_OUT

from pyshmem import errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.lock import LockWords

cnp.import_array()

WORDS = cython.sizeof(LockWords) // 8


class LockHandle:
    """A lock that all PEs share. ``new_lock`` makes one."""

    def __init__(self, words: Any, home: int) -> None:
        self.words = words
        words_of(self).home = home


def words_of(lock: object) -> pointer[LockWords]:
    """Return this PE's copy of a ``lock`` argument."""
    job.check()
    if not isinstance(lock, LockHandle):
        raise errors.ArgumentTypeError(
            f"lock must come from new_lock, not be a {type(lock).__name__}"
        )
    return cast(pointer[LockWords], cnp.PyArray_DATA(cast(LockHandle, lock).words))


def take(lock: object, timeout: object) -> cython.int:
    """Wait for a lock."""
    status: cython.int = set_lock(words_of(lock), conditions.seconds(timeout))
    if status == TIMED_OUT:
        raise TimeoutError(f"set_lock waited {timeout} s for a lock")
    return raise_for(status)


def is_busy(lock: object) -> cython.bint:
    """Take a lock if it is free, and tell whether it was not."""
    return raise_for(test_lock(words_of(lock)))


def give_back(lock: object) -> cython.int:
    """Release a lock."""
    return contexts.completed(clear_lock(words_of(lock)))
