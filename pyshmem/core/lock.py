# cython: language_level=3
"""A queue lock after Mellor-Crummey and Scott, in which a place can be given up.

A PE joins the queue by swapping itself into the tail, tells the PE before it, and then spins on its
own ``turn``. So a lock has constant size, and waiting sends nothing.

A PE that stops waiting marks its turn as abandoned, and may take the place up again. A releasing PE
that finds the mark passes the lock on for it, and only then frees that PE's words.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, address, cast, declare, p_char, p_void, pointer, sizeof
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.core import access, failures, ordering
from cython.cimports.pyshmem.core.state import state
from cython.cimports.pyshmem.transport.atomic import COMPARE_SWAP, FETCH, OR, SET, UINT64, apply
from cython.cimports.pyshmem.transport.records import STEADY
from cython.cimports.scoll.platform import progress, waiting
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, RELAXED, load, thread_id
from cython.cimports.scoll.platform.status import OK, TIMED_OUT

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.lock import LockWords

# The bits of a turn, which is 0 while the PE is not in the queue.
_QUEUED = declare(uint64_t, 1)
_ABANDONED = declare(uint64_t, 2)
_GRANTED = declare(uint64_t, 4)


class LockWait:
    """The subject of a wait for a lock in a report."""

    call = "set_lock"

    def __str__(self) -> str:
        return "a lock"


_SUBJECT = declare(object, LockWait())


def set_lock(lock: pointer[LockWords], timeout: cython.double) -> cython.int:
    """Take a lock, or give up after ``timeout`` seconds unless that is negative."""
    status: cython.int = _check(lock)
    if status != OK:
        return status
    if load(address(lock.thread), RELAXED) == thread_id():
        return failures.LOCK_HELD
    wait: waiting.Wait = waiting.begin(cast(p_void, _SUBJECT), -1)
    wait.timeout = timeout
    while _own(address(lock.thread), COMPARE_SWAP, thread_id(), 0):  # another thread is first
        status = waiting.pause(address(wait))
        if status != OK:
            return status
    status = _await_turn(lock, address(wait))
    _own(address(lock.held) if status == OK else address(lock.thread), SET, status == OK, 0)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _await_turn(lock: pointer[LockWords], wait: pointer[waiting.Wait]) -> cython.int:
    turn: pointer[uint64_t] = address(lock.turn)
    status: cython.int = OK
    if _own(turn, COMPARE_SWAP, _QUEUED, _ABANDONED) != _ABANDONED:
        while load(turn, ACQUIRE):  # a releasing PE is passing over the old place
            status = waiting.pause(wait)
            if status != OK:
                return status
        _prepare(lock)
        before: uint64_t = _on(lock.home, address(lock.tail), SET, state.me + 1, 0)
        if not before:
            return OK
        _on(before - 1, address(lock.next), SET, state.me + 1, 0)
    while status == OK and not load(turn, ACQUIRE) & _GRANTED:
        status = waiting.pause(wait)
    if status == OK or _own(turn, COMPARE_SWAP, _ABANDONED, _QUEUED) == _QUEUED:
        return status
    if status == TIMED_OUT:  # the turn has come just in time
        return OK
    _pass_on(lock)
    return status


def test_lock(lock: pointer[LockWords]) -> cython.int:
    """Take a lock if it is free. Return 0 if that worked, and 1 if it was held."""
    status: cython.int = _check(lock)
    if status != OK:
        return status
    if _own(address(lock.thread), COMPARE_SWAP, thread_id(), 0):
        return 1
    if not load(address(lock.turn), ACQUIRE):
        _prepare(lock)
        if not _on(lock.home, address(lock.tail), COMPARE_SWAP, state.me + 1, 0):
            _own(address(lock.held), SET, 1, 0)
            return 0
        _own(address(lock.turn), SET, 0, 0)
    _own(address(lock.thread), SET, 0, 0)
    if progress.attached:  # the holder may need this PE before it can let go
        progress.poll(True)
    return 1


def clear_lock(lock: pointer[LockWords]) -> cython.int:
    """Complete this PE's puts and atomics, then release a lock."""
    status: cython.int = _check(lock)
    if status == OK:
        status = ordering.release()
    if status != OK:
        return status
    if not _own(address(lock.held), SET, 0, 0):
        return failures.LOCK_NOT_HELD
    _pass_on(lock)
    _own(address(lock.thread), SET, 0, 0)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pass_on(lock: pointer[LockWords]) -> cython.void:
    """Grant the lock to the first PE behind this one that is still waiting, or free it."""
    pe: uint64_t = state.me
    while True:
        behind: uint64_t = _on(pe, address(lock.next), FETCH, 0, 0)
        if not behind and _on(lock.home, address(lock.tail), COMPARE_SWAP, 0, pe + 1) != pe + 1:
            wait: waiting.Wait = waiting.begin(NULL, -1)  # one has joined, and is about to say so
            wait.steady = True
            while not (behind := _on(pe, address(lock.next), FETCH, 0, 0)):
                waiting.pause(address(wait))
        _on(pe, address(lock.turn), SET, 0, 0)
        pe = behind - 1
        if not behind or not _on(pe, address(lock.turn), OR, _GRANTED, 0) & _ABANDONED:
            return


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _prepare(lock: pointer[LockWords]) -> cython.void:
    _own(address(lock.next), SET, 0, 0)
    _own(address(lock.turn), SET, _QUEUED, 0)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _check(lock: pointer[LockWords]) -> cython.int:
    return access.check_range(cast(p_char, lock), sizeof(LockWords), b"the lock")


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _own(word: pointer[uint64_t], op: cython.int, value: uint64_t, expected: uint64_t) -> uint64_t:
    return apply(op, UINT64, cast(p_char, word), value, expected)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _on(
    pe: cython.int, word: pointer[uint64_t], op: cython.int, value: uint64_t, expected: uint64_t
) -> uint64_t:
    """Change a PE's copy of a word, and return what it held. No signal cuts this short."""
    old: uint64_t = 0
    place = declare(access.Place)
    access.find(NULL, pe, cast(p_char, word), address(place))
    access.update(address(place), op, UINT64, value, expected, cast(p_char, address(old)), STEADY)
    return old
