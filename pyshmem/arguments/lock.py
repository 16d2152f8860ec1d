# cython: language_level=3
"""The queue of a lock: first come, first served, with places that can be given up.

The words of a lock are on one PE: the next ticket, the ticket being served, and a table of parked
tickets. A PE that stops waiting parks its ticket. Whoever reaches a parked ticket first, its owner
coming back or a releasing PE passing over it, takes it out of the table with compare-and-swap.
A PE has one ticket at most, so a table of one entry per PE is enough.
"""

from __future__ import annotations

from typing import Any

import cython
from cython import Py_ssize_t, address, cast, p_char
from cython.cimports import numpy as cnp
from cython.cimports.cpython.pythread import PyThread_get_thread_ident
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.arguments import checks, conditions
from cython.cimports.pyshmem.job import job
from cython.cimports.pyshmem.transport.atomic import ADD, COMPARE_SWAP, FETCH, SET, UINT64
from cython.cimports.pyshmem.transport.local import Atomic
from cython.cimports.scoll.platform import waiting
from cython.cimports.scoll.platform.status import checked

from pyshmem import errors

cnp.import_array()

_NEXT = cython.declare(Py_ssize_t, 0)
_SERVING = cython.declare(Py_ssize_t, 1)
_PARKED = cython.declare(Py_ssize_t, 2)
WORDS = _PARKED  # and one for each PE


@cython.cclass
class LockHandle:
    """A lock that all PEs share. ``new_lock`` makes one."""

    words = cython.declare(cnp.ndarray, visibility="readonly")
    home: cython.int
    ticket: uint64_t
    parked: cython.bint
    held: cython.bint
    thread: cython.ulong  # the one that has the PE's ticket, or 0
    call = cython.declare(str, visibility="readonly")

    def __init__(self, words: Any, home: int) -> None:
        self.words, self.home, self.call = words, home, "set_lock"

    def __str__(self) -> str:
        return "a lock"

    @cython.cfunc
    def apply(
        self, op: cython.int, index: Py_ssize_t, value: uint64_t, expected: uint64_t
    ) -> uint64_t:
        old: uint64_t = 0
        word: p_char = cnp.PyArray_BYTES(self.words) + 8 * index
        atomic: Atomic = Atomic(op=op, type=UINT64, value=value, expected=expected)
        job.transport.atomic(self.home, word, atomic, cast(p_char, address(old)), None)
        return old

    @cython.cfunc
    def unpark(self, ticket: uint64_t) -> cython.bint:
        entry: Py_ssize_t = _PARKED + ticket % job.world.size
        return self.apply(COMPARE_SWAP, entry, 0, ticket + 1) == ticket + 1

    @cython.cfunc
    def park(self) -> cython.void:
        self.apply(SET, _PARKED + self.ticket % job.world.size, self.ticket + 1, 0)
        self.parked, self.thread = True, 0
        # The turn may have come before the releasing PE could see the table.
        if self.apply(FETCH, _SERVING, 0, 0) == self.ticket and self.unpark(self.ticket):
            self.parked = False
            self.pass_on()

    @cython.cfunc
    def pass_on(self) -> cython.void:
        while self.unpark(self.apply(ADD, _SERVING, 1, 0) + 1):
            pass


@cython.cfunc
def _checked(lock: object) -> LockHandle:
    job.check()
    if not isinstance(lock, LockHandle):
        raise errors.ArgumentTypeError(
            f"lock must come from new_lock, not be a {type(lock).__name__}"
        )
    checks.symmetric(cast(LockHandle, lock).words, "the lock")
    return cast(LockHandle, lock)


def set_lock(lock: Any, *, timeout: Any = None) -> None:
    """Take a lock. PEs get it in the order in which they asked.

    After ``timeout`` seconds, if that is given, this raises ``TimeoutError``.
    """
    handle: LockHandle = _checked(lock)
    wait: waiting.Wait = waiting.begin(cast(cython.p_void, handle), -1)
    wait.timeout = conditions.seconds(timeout)
    if handle.thread == PyThread_get_thread_ident():
        raise errors.LockError("this PE already holds the lock; release it before taking it again")
    expired: cython.bint = False
    while handle.thread and not expired:  # another thread of this PE is first
        expired = checked(waiting.pause(address(wait)))
    if not expired:
        handle.thread = PyThread_get_thread_ident()
        if not (handle.parked and handle.unpark(handle.ticket)):
            handle.ticket = handle.apply(ADD, _NEXT, 1, 0)
        handle.parked = False
        try:
            while not expired and handle.apply(FETCH, _SERVING, 0, 0) != handle.ticket:
                expired = checked(waiting.pause(address(wait)))
        except BaseException:
            handle.park()
            raise
        if not expired:
            handle.held = True
            return
        handle.park()
    raise TimeoutError(f"set_lock waited {timeout} s for a lock")


def test_lock(lock: Any) -> bool:
    """Take a lock if it is free. Return False if that worked, and True if it was already held."""
    handle: LockHandle = _checked(lock)
    if handle.thread:
        return True
    handle.thread = PyThread_get_thread_ident()
    serving: uint64_t = handle.apply(FETCH, _SERVING, 0, 0)
    if handle.apply(COMPARE_SWAP, _NEXT, serving + 1, serving) != serving:
        handle.thread = 0
        return True
    handle.held, handle.parked = True, False
    return False


def clear_lock(lock: Any) -> None:
    """Complete this PE's puts and atomics, then release a lock."""
    handle: LockHandle = _checked(lock)
    if not handle.held:
        raise errors.LockError("this PE does not hold the lock, so it cannot release it")
    handle.held = False
    job.transport.quiet()
    handle.pass_on()
    handle.thread = 0
