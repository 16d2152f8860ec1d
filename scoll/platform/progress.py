# cython: language_level=3
"""Advancing the work that no call is driving, such as other nodes' requests to this PE.

Whoever has such work attaches a function that polls for it. Every wait calls those functions.
While the program computes, a thread does, without the GIL. Each time that the thread wakes it
slows the computation, so its period follows the traffic.

A poll function may run in several threads at once. It must neither wait nor need the GIL.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import cython
from cython import address, cast, declare, p_void, size_t
from cython.cimports.libc.stdint import uint32_t
from cython.cimports.posix.time import CLOCK_MONOTONIC, clock_gettime, timespec
from cython.cimports.scoll.platform.intrinsics import (
    ACQUIRE,
    RELAXED,
    RELEASE,
    SEQ_CST,
    compare_swap,
    fetch_add,
    futex_wait,
    futex_wake,
    load,
    set_timer_slack,
    store,
    swap,
)

if TYPE_CHECKING:
    from cython.cimports.scoll.platform.progress import IDLE, PENDING, WORKED, Poll

THREAD_NAME = "pyshmem progress"

# The thread's period in microseconds: just after it found work, and then at the most ...
_SHORTEST = declare(uint32_t, 50)
_WHILE_PENDING = declare(uint32_t, 250)  # while work is under way,
_WHILE_ATTENDED = declare(uint32_t, 2000)  # while the program's own calls are finding work,
_WHILE_IDLE = declare(uint32_t, 16000)  # and while there is none.

_MOST_POLLS = declare(cython.int, 4)
_polls = declare(size_t[4])
_attended = declare(uint32_t, 0)  # 1 + the best outcome of the program's polls since the last tick
_period = declare(uint32_t, 0)
_alarm = declare(uint32_t, 0)  # the futex on which the thread sleeps
_running = declare(uint32_t, 0)
_thread: threading.Thread | None = None
_thread_lock = threading.Lock()


def now() -> cython.double:
    """Return the seconds of a clock that never goes back."""
    time = declare(timespec)
    clock_gettime(CLOCK_MONOTONIC, address(time))
    return time.tv_sec + 1e-9 * time.tv_nsec


def attach(poll: Poll) -> cython.void:
    """Have a function called from now on. It must not be attached already."""
    _replace(0, cast(size_t, cast(p_void, poll)), 1)


def detach(poll: Poll) -> cython.void:
    """Stop calling a function. A call that another thread has begun still runs to its end."""
    _replace(cast(size_t, cast(p_void, poll)), 0, -1)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _replace(old: size_t, new: size_t, change: cython.int) -> cython.void:
    index: cython.int
    for index in range(_MOST_POLLS):
        expected: size_t = old
        if compare_swap(address(_polls[index]), address(expected), new, 0, SEQ_CST, SEQ_CST):
            fetch_add(address(attached), change, RELEASE)  # type: ignore[name-defined] # noqa: F821
            return


def poll(urgent: cython.bint) -> cython.int:
    """Call the attached functions once, from inside one of the program's calls."""
    outcome: cython.int = _poll_all(urgent)
    if load(address(_attended), RELAXED) <= cast(uint32_t, outcome):
        store(address(_attended), outcome + 1, RELAXED)
    return outcome


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _poll_all(urgent: cython.bint) -> cython.int:
    outcome: cython.int = IDLE
    index: cython.int
    for index in range(_MOST_POLLS):
        function: Poll = cast(Poll, cast(p_void, load(address(_polls[index]), ACQUIRE)))
        if function:
            outcome = max(outcome, function(urgent))
    return outcome


def wake(within: cython.double) -> cython.void:
    """Have the thread, if there is one, poll within about so many seconds."""
    if load(address(_period), RELAXED) > 1e6 * within and not swap(address(_alarm), 1, SEQ_CST):
        futex_wake(address(_alarm), 1)


def start_thread(spare_core: bool = False) -> None:
    """Start the thread, unless it runs. With a ``spare_core`` it need not be sparing itself."""
    global _thread
    with _thread_lock:
        if _thread is None:
            store(address(_running), 1, RELEASE)
            _thread = threading.Thread(None, _run, THREAD_NAME, (spare_core,), daemon=True)
            _thread.start()


def stop_thread() -> None:
    """End the thread, if it runs."""
    global _thread
    with _thread_lock:
        if _thread is not None:
            store(address(_running), 0, RELEASE)
            store(address(_alarm), 1, SEQ_CST)
            futex_wake(address(_alarm), 1)
            _thread.join()
            _thread = None


def _run(spare_core: cython.bint) -> None:
    period: uint32_t = _WHILE_ATTENDED
    with cython.nogil:
        set_timer_slack(1000)  # nanoseconds; the default would double the shortest period
        while load(address(_running), ACQUIRE):
            outcome: cython.int = _poll_all(False)
            if outcome != WORKED:  # a first probe may only make MPI take in what has arrived
                outcome = _poll_all(False)
            attended: uint32_t = swap(address(_attended), 0, RELAXED)
            if outcome == WORKED and not attended:
                period = _SHORTEST
                continue
            if attended:
                busy: cython.bint = outcome != IDLE or attended > 1 + IDLE or spare_core
                period = min(2 * period, _WHILE_ATTENDED if busy else _WHILE_IDLE)
            elif spare_core:
                period = _SHORTEST
            _sleep(period)
            if not attended:
                period = min(period * 5 // 4, _WHILE_PENDING if outcome == PENDING else _WHILE_IDLE)
            if swap(address(_alarm), 0, SEQ_CST):
                period = min(period, _WHILE_PENDING)
        store(address(_period), 0, RELAXED)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sleep(microseconds: uint32_t) -> cython.void:
    store(address(_period), microseconds, RELAXED)
    time: timespec = timespec(tv_sec=0, tv_nsec=1000 * microseconds)
    futex_wait(address(_alarm), 0, address(time))
