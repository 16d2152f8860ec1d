# cython: language_level=3
"""The one way to wait: spin briefly, then share the core, answer signals and drive MPI.

A caller makes a ``Wait`` with ``begin`` and calls ``pause`` for as long as its condition is false.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare, p_void, pointer
from cython.cimports.cpython.exc import PyErr_CheckSignals
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.posix.time import CLOCK_MONOTONIC, clock_gettime, nanosleep, timespec
from cython.cimports.scoll.platform import libmpi
from cython.cimports.scoll.platform.intrinsics import relax, sched_yield

if TYPE_CHECKING:
    from cython.cimports.scoll.platform.waiting import Wait

TICK = 0.25  # seconds between two calls of the deadlock detector
_DROWSY = declare(cython.double, 0.05)  # seconds after which a wait may sleep

_spins = declare(cython.int, 0)
_comm = declare(libmpi.Handle, 0)
_serving = declare(cython.bint, False)
_serial = declare(uint64_t, 0)
_watcher = declare(object, None)
_waited = declare(object, None)


def configure(
    comm: Any, watcher: Callable[[Any, int, int, float], None], crowded: bool, serving: bool
) -> None:
    """Set how this process waits.

    ``watcher(subject, peer, serial, seconds)`` is called every ``TICK`` of a wait without a
    time-out; ``serial`` tells one wait from the next. ``crowded`` says that PEs share cores, and
    ``serving`` that other nodes need this PE to drive MPI.
    """
    global _comm, _watcher, _spins, _serving
    _comm, _watcher, _serving = comm.handle, watcher, serving
    _spins = 0 if crowded else 32 if serving else 1024


def reset() -> None:
    """Forget the communicator and the deadlock detector."""
    global _comm, _watcher
    _comm, _watcher = 0, None


def account(seconds: Any) -> None:
    """Add the time of each wait past its spinning to ``seconds[peer]``, or stop with None."""
    global _waited
    _waited = seconds


def now() -> cython.double:
    time = declare(timespec)
    clock_gettime(CLOCK_MONOTONIC, address(time))
    return time.tv_sec + 1e-9 * time.tv_nsec


def nap(seconds: cython.double) -> cython.void:
    """Sleep for less than a second."""
    time: timespec = timespec(tv_sec=0, tv_nsec=cast(cython.long, seconds * 1e9))
    nanosleep(address(time), NULL)


def begin(subject: object, peer: cython.int) -> Wait:
    """Start to wait for PE ``peer``, or for anyone with -1. The caller keeps ``subject`` alive."""
    return Wait(
        spins=0,
        peer=peer,
        driving=False,
        subject=cast(p_void, subject),
        timeout=-1,
        began=0,
        latest=0,
        tick=0,
        serial=0,
    )


def pause(wait: pointer[Wait]) -> cython.int:
    """Let a little time pass. Return 1 once the wait's time-out has."""
    global _serial
    wait.spins += 1
    if wait.spins <= _spins:
        relax()
        return 0
    time: cython.double = now()
    if not wait.serial:
        _serial += 1
        wait.serial, wait.began, wait.latest, wait.tick = _serial, time, time, time + TICK
    if _waited is not None:
        _waited[wait.peer] += time - wait.latest
    wait.latest = time
    elapsed: cython.double = time - wait.began
    if wait.timeout >= 0:
        if elapsed >= wait.timeout:
            return 1
    elif time >= wait.tick and _watcher is not None:
        wait.tick = time + TICK
        _watcher(cast(object, wait.subject), wait.peer, wait.serial, elapsed)

    drive: cython.bint = _serving or elapsed > 1e-3
    if drive and _comm and not wait.driving:
        libmpi.probe(_comm)
    with cython.nogil:
        if _serving or elapsed < _DROWSY:
            sched_yield()
        else:
            nap(min(elapsed / 256, 1e-3))
    PyErr_CheckSignals()
    wait.spins = _spins
    return 0
