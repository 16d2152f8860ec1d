# cython: language_level=3
"""Requests that go on while their caller does something else: starting, testing and awaiting."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

import cython
from cython import NULL, address, cast, declare, p_void, pointer
from cython.cimports.cpython.ref import Py_INCREF
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.scoll.call import PASSED
from cython.cimports.scoll.checking.call_log import intern_site
from cython.cimports.scoll.core.request import claim, release
from cython.cimports.scoll.core.request_queue import (
    STARTING,
    WAITING,
    Queue,
    Queued,
    QueueState,
    advance,
    append,
    is_advancing,
)
from cython.cimports.scoll.core.router import Router
from cython.cimports.scoll.platform import progress, waiting
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, RELAXED, load
from cython.cimports.scoll.platform.progress import now
from cython.cimports.scoll.platform.status import OK, TIMED_OUT, checked, hold

from scoll.errors import StateError

if TYPE_CHECKING:
    from cython.cimports.scoll.core.background import BackgroundRequest, Request

_INQUIRY_PERIOD = declare(cython.double, 0.25)  # seconds without a move, as in other waits
_SOON = declare(cython.double, 0.002)  # seconds within which the progress thread should look


def submit(started: BackgroundRequest, request: pointer[Request]) -> cython.int:
    """Queue a prepared request, and do at once as much of it as is quick."""
    checked(claim(request))
    try:
        router: Router = cast(Router, request.router.owner)
        if router.queue is None:
            router.queue, router.state.drain = Queue(router), _drain
        queue: Queue = router.queue
        queue.clear()
        queued: pointer[Queued] = address(started.queued)
        queued.request, queued.owner = request, cast(p_void, started)
        queued.site = intern_site(request.router.log)
        started.queue = queue
        Py_INCREF(started)
        router.state.backlog = 1
        state: pointer[QueueState] = address(queue.state)
        append(state, queued)
    finally:
        release(request.router)
    advance(state, STARTING)
    if not load(address(queued.ended), ACQUIRE):
        progress.wake(0 if request.lengthy and state.spare_core else _SOON)
    return 0


@cython.cfunc
@cython.exceptval(-1)
def _inquire(queue: Queue) -> cython.int:
    """Look for a mismatch if the first request is stuck, as a wait without a time-out does."""
    moves: uint64_t = load(address(queue.state.moves), RELAXED)
    if moves != queue.moves_seen:
        queue.moves_seen, queue.inquiry_due = moves, now() + _INQUIRY_PERIOD
    elif now() >= queue.inquiry_due and queue.state.peer >= 0:
        queue.inquiry_due = now() + _INQUIRY_PERIOD
        queue.router.group.world.mismatch_finder.ask(queue.router.call_log, queue.state.peer)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _wait_for(
    queue: pointer[QueueState], queued: pointer[Queued], timeout: cython.double
) -> cython.int:
    """Advance a queue until a request has ended, or with NULL, all. A negative time-out is none.

    Return ``PASSED`` if this thread is inside one of its requests, as a signal handler may be.
    """
    if is_advancing(queue):
        return PASSED
    deadline: cython.double = now() + timeout if timeout >= 0 else 0
    subject: p_void = queue.router.log.owner
    wait: waiting.Wait = waiting.begin(subject, -1)
    wait.timeout = timeout
    moves: uint64_t = load(address(queue.moves), RELAXED)
    while True:
        advance(queue, WAITING)
        if _has_ended(queue, queued):
            return OK
        if moves != load(address(queue.moves), RELAXED):
            moves = load(address(queue.moves), RELAXED)
            wait = waiting.begin(subject, -1)
            wait.timeout = max(0.0, deadline - now()) if timeout >= 0 else -1
        wait.peer, wait.driving = queue.peer, queue.driving
        status: cython.int = waiting.pause(address(wait))
        if status != OK:
            return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _has_ended(queue: pointer[QueueState], queued: pointer[Queued]) -> cython.bint:
    if queued:
        return load(address(queued.ended), ACQUIRE)
    return not load(address(queue.first), ACQUIRE) and not load(address(queue.advancing), ACQUIRE)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _drain(state: p_void) -> cython.int:
    """Wait until a queue is empty, ahead of a blocking call that has claimed the group."""
    queue: Queue = cast(Queue, cast(pointer[QueueState], state).owner)
    try:
        if checked(_wait_for(address(queue.state), NULL, -1)) == PASSED:
            return PASSED
        queue.clear()
        queue.state.router.backlog = 0
    except BaseException as error:
        return hold(error)
    return OK


def test(started: BackgroundRequest) -> cython.bint:
    """Advance a request's queue without waiting. Tell if it has ended, or raise its error."""
    if not load(address(started.queued.ended), ACQUIRE):
        progress.poll(True)
        if not load(address(started.queued.ended), ACQUIRE):
            _inquire(started.queue)
            return False
    return _conclude(started)


def wait(started: BackgroundRequest, timeout: cython.double) -> cython.bint:
    """Do as ``test``, after waiting for up to ``timeout`` seconds, or if that is negative, any."""
    queued: pointer[Queued] = address(started.queued)
    deadline: cython.double = now() + timeout if timeout >= 0 else 0
    while not load(address(queued.ended), ACQUIRE):
        left: cython.double = max(0.0, deadline - now()) if timeout >= 0 else -1
        span: cython.double = min(left, _INQUIRY_PERIOD)
        status: cython.int = checked(_wait_for(address(started.queue.state), queued, span))
        if status == PASSED:
            raise StateError("wait was called from inside a collective of the same team")
        if status == TIMED_OUT:
            _inquire(started.queue)
            if span == left:
                return False
    return _conclude(started)


@cython.cfunc
@cython.exceptval(-1)
def _conclude(started: BackgroundRequest) -> cython.bint:
    """Let go of what has ended, and raise the request's error if it has one."""
    queue: Queue = started.queue
    if queue is not None:
        queue.clear()
    if started.error is not None:
        with contextlib.suppress(ValueError):  # it was raised before, perhaps in another thread
            queue.unseen.remove(started.error)
        raise started.error
    return True
