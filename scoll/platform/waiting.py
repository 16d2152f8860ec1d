# cython: language_level=3
"""The one way to wait: spin briefly, then share the core, answer signals and drive MPI.

A caller makes a ``Wait`` with ``begin``, and calls ``pause`` for as long as its condition is false
and the status is ``OK``. It may hold the GIL or not. A wait that outlasts its spinning lets go of
the GIL, and takes it only to run signal handlers and to report.

Where PEs share cores, a wait for a word in shared memory can sleep until it is woken. The futex for
that is an event count: its lowest bit says that someone may be asleep, and a wake-up adds one.
Every sleep is short all the same, so that the wait still does its other duties.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare, p_double, p_void, pointer, size_t
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.limits import INT_MAX
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.posix.time import nanosleep, timespec
from cython.cimports.scoll.platform import mpi_library, progress
from cython.cimports.scoll.platform.intrinsics import (
    RELAXED,
    SEQ_CST,
    compare_swap,
    fetch_add,
    fetch_or,
    futex_wait,
    futex_wake,
    load,
    relax,
    sched_yield,
    thread_fence,
    thread_id,
)
from cython.cimports.scoll.platform.progress import WORKED, now
from cython.cimports.scoll.platform.status import OK, TIMED_OUT, hold

if TYPE_CHECKING:
    from cython.cimports.scoll.platform.waiting import Wait

_TICK = declare(cython.double, 0.25)  # seconds between two reports of a long wait
_SIGNAL_PERIOD = declare(cython.double, 0.01)  # to take the GIL may cost half of that
_LONGEST_NAP = declare(cython.double, 1e-3)
_FIRST_SLEEP = declare(cython.double, 5e-3)  # few waits outlast it, so few wake in vain

_spins = declare(cython.int, 0)
_sharing = declare(cython.bint, False)  # time that this PE spends waiting is lost to others
_yielding = declare(cython.double, 0)  # seconds after which a wait that can be woken sleeps
_drowsy = declare(cython.double, 0.05)  # seconds without work after which a wait may sleep
_nap_share = declare(cython.double, 1 / 256)  # of those seconds, that one sleep lasts
_comm = declare(mpi_library.Handle, 0)
_serial = declare(uint64_t, 0)
_report = declare(object, None)
_waited = declare(p_double, NULL)
_waited_owner = declare(object, None)
_main_thread = declare(cython.ulong, threading.main_thread().ident)
_signals_due = declare(cython.double, 0)


def configure(
    comm: Any,
    report: Callable[[Any, int, int, float], None],
    cores: float,
    rationed: bool,
    serving: bool,
) -> None:
    """Set how this process waits.

    ``report(subject, peer, serial, seconds)`` is called four times a second by a wait without a
    time-out; ``serial`` tells one wait from the next. ``cores`` is this PE's share of them.
    ``rationed`` says that a CPU quota gives PEs less than a core each, which yielding does not
    save, and ``serving`` that each spin has to poll the network, which makes it far longer.
    """
    global _comm, _report, _spins, _sharing, _yielding, _drowsy, _nap_share
    _comm, _report = comm.handle, report
    crowded = cores < 1
    _spins = 0 if crowded else 128 if serving else 1024
    _sharing = crowded or rationed
    # Among a few PEs a yield soon reaches the one that is late, and costs less than a wake-up.
    _yielding = 1e-4 if cores >= 1 / 8 else 0
    _drowsy, _nap_share = (2e-4, 1 / 16) if rationed else (0.05, 1 / 256)


def reset() -> None:
    """Forget the communicator, and report no more."""
    global _comm, _report
    _comm, _report = 0, None


def account(seconds: Any) -> None:
    """Add the time of each wait past its spinning to an array of float64, or stop with None.

    Entry 0 is for waits on no PE in particular, and entry 1 + p for those on PE p.
    """
    global _waited, _waited_owner
    if seconds is not None:  # it outlives the stop, since another thread may be adding to it
        _waited_owner = seconds
    _waited = NULL if seconds is None else cast(p_double, cast(size_t, seconds.ctypes.data))


def nap(seconds: cython.double) -> cython.void:
    """Sleep for less than a second."""
    time: timespec = timespec(tv_sec=0, tv_nsec=cast(cython.long, seconds * 1e9))
    nanosleep(address(time), NULL)


def begin(subject: p_void, peer: cython.int) -> Wait:
    """Start to wait for PE ``peer``, or for anyone with -1. Without a subject nothing reports."""
    wait = declare(Wait)
    wait.spins, wait.peer, wait.serial, wait.timeout = 0, peer, 0, -1
    wait.driving = wait.patient = wait.steady = False
    wait.began = wait.latest = wait.busy = wait.tick = 0
    wait.subject, wait.describe = subject, NULL
    return wait


def pause(wait: pointer[Wait]) -> cython.int:
    """Let a little time pass. Return ``OK``, ``TIMED_OUT`` or ``RAISED``."""
    return _pause(wait, NULL, 0, NULL)


def await_word(
    wait: pointer[Wait], word: pointer[uint64_t], value: uint64_t, futex: pointer[uint32_t]
) -> cython.int:
    """Pause until a word has reached ``value``. With a ``futex``, sleep on that meanwhile."""
    status: cython.int = _pause(wait, word, value, futex)
    while status == OK and load(word, RELAXED) < value:
        status = _pause(wait, word, value, futex)
    return status


def wake_sleepers(futex: pointer[uint32_t]) -> cython.void:
    """Wake all who sleep in ``await_word``. A ``SEQ_CST`` fence must follow the word's store."""
    seen: uint32_t = load(futex, SEQ_CST)
    if seen & 1 and compare_swap(futex, address(seen), seen + 1, 0, SEQ_CST, SEQ_CST):
        futex_wake(futex, INT_MAX)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _sleep(
    word: pointer[uint64_t], value: uint64_t, futex: pointer[uint32_t], seconds: cython.double
) -> cython.void:
    seen: uint32_t = fetch_or(futex, 1, SEQ_CST) | 1
    thread_fence(SEQ_CST)  # either this sees the word, or its writer sees the bit
    if load(word, RELAXED) < value:
        time: timespec = timespec(tv_sec=0, tv_nsec=cast(cython.long, seconds * 1e9))
        futex_wait(futex, seen, address(time))


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _pause(
    wait: pointer[Wait], word: pointer[uint64_t], value: uint64_t, futex: pointer[uint32_t]
) -> cython.int:
    worked: cython.bint = progress.attached and progress.poll(not wait.patient) == WORKED
    if wait.spins < _spins:
        wait.spins += 1
        relax()
        return OK
    time: cython.double = now()
    if not wait.serial:
        wait.serial = fetch_add(address(_serial), 1, RELAXED) + 1
        wait.began = wait.latest = wait.busy = time
        wait.tick = time + _TICK
    waited: p_double = _waited
    if waited:
        waited[1 + wait.peer] += time - wait.latest
    wait.latest = time
    if worked:
        wait.busy = time
    if 0 <= wait.timeout <= time - wait.began:
        return TIMED_OUT
    if not wait.steady:
        status: cython.int = _check_signals_at(time)
        if status == OK and time >= wait.tick and wait.timeout < 0 and wait.subject:
            wait.tick = time + _TICK
            status = _report_wait(wait, time - wait.began)
        if status != OK:
            return status
    if time - wait.began > 1e-3 and _comm and not wait.driving:
        mpi_library.drive(_comm)  # the program's own MPI operations may be what the others wait for
    idle: cython.double = time - wait.busy
    with cython.nogil:
        # Nothing would wake a sleeper for the work that is attached to progress.
        if futex and _sharing and not progress.attached and idle >= _yielding:
            _sleep(word, value, futex, _FIRST_SLEEP if idle < _FIRST_SLEEP else _LONGEST_NAP)
        elif idle < _drowsy:
            sched_yield()
        else:
            nap(min(idle * _nap_share, _LONGEST_NAP))
    return OK


def check_signals() -> cython.int:
    """Run Python's signal handlers now and then, for a caller that polls without the GIL."""
    return _check_signals_at(now())


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _check_signals_at(time: cython.double) -> cython.int:
    global _signals_due
    if thread_id() != _main_thread or time < _signals_due:
        return OK
    _signals_due = time + _SIGNAL_PERIOD
    return _run_signal_handlers()


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _run_signal_handlers() -> cython.int:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        return hold(error)
    return OK


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _report_wait(wait: pointer[Wait], seconds: cython.double) -> cython.int:
    try:
        if (report := _report) is not None:
            subject = wait.describe(wait.subject) if wait.describe else cast(object, wait.subject)
            report(subject, wait.peer, wait.serial, seconds)
    except BaseException as error:
        return hold(error)
    return OK
