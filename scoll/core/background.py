# cython: language_level=3
"""Requests that go on while their caller does something else.

Each group has a queue of them, of which only the first runs. Whoever takes the queue's lock
advances it: a caller that tests or waits for one of its requests, any other wait of the process,
or the progress thread. None of them blocks in a request. Where one has to, in order to enable a
module or to call one that is written in Python, a thread is started for just that.
"""

from __future__ import annotations

import contextlib
import threading
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare, p_void, pointer, size_t
from cython.cimports.cpython.ref import Py_DECREF, Py_INCREF
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.scoll.call import LENGTHY, PASSED, WOULD_BLOCK, Stall
from cython.cimports.scoll.checking.call_log import intern_site
from cython.cimports.scoll.core.request import begin, claim, end, fail, release
from cython.cimports.scoll.platform import progress, waiting
from cython.cimports.scoll.platform.intrinsics import (
    ACQUIRE,
    RELAXED,
    RELEASE,
    compare_swap,
    load,
    relax,
    sched_yield,
    store,
    swap,
    thread_id,
)
from cython.cimports.scoll.platform.progress import IDLE, PENDING, WORKED, now
from cython.cimports.scoll.platform.status import (
    IN_PROGRESS,
    OK,
    RAISED,
    TIMED_OUT,
    checked,
    hold,
    raise_held,
)

from scoll.errors import MismatchError, StateError
from scoll.platform.progress import start_thread

if TYPE_CHECKING:
    from cython.cimports.scoll.core.background import Queued, QueueState, Request, Router

_INQUIRY_PERIOD = declare(cython.double, 0.25)  # seconds without a move, as in other waits
_SOON = declare(cython.double, 0.002)  # seconds within which the progress thread should look

# How much a thread that advances a queue does: no long work, or that too, or a short spin as well.
_STARTING = declare(cython.int, 0)
_POLLING = declare(cython.int, 1)
_WAITING = declare(cython.int, 2)

_HANDED_OVER = declare(uint32_t, 2)  # in a queue's lock, in place of a thread

_lock = declare(uint32_t, 0)  # of the links between queues and inside them; held very briefly
_listed = declare(pointer[QueueState], NULL)  # the queues that polls look at


class BackgroundRequest:
    """The base of the objects that own a request. The queue keeps one alive until it has ended."""


class Queue:
    """The background requests of one group."""

    def __init__(self, router: Router) -> None:
        from mpi4py import MPI

        world = router.group.world
        self.router, self.state.peer = router, -1
        self.unseen: list[BaseException] = world.unseen_errors
        self.state.router, self.state.owner = address(router.state), cast(p_void, self)
        self.moves_seen = 0
        self.stranded: Any = None  # a request that failed halfway, whose arrays may yet be written
        self.state.threads = world.thread_level == MPI.THREAD_MULTIPLE
        self.state.spins = 0 if world.crowded else 64
        self.state.delay = 0 if world.spare_core else _SOON
        if self.state.threads and world.progress_thread:
            start_thread(world.spare_core)
        router.queue, router.state.queue, router.state.drain = self, address(self.state), _drain

    def clear(self) -> cython.int:
        """Let go of the requests that have ended."""
        if load(address(self.state.finished), RELAXED):
            _acquire()
            queued: pointer[Queued] = self.state.finished
            self.state.finished = NULL
            _release()
            while queued:
                owner: p_void = queued.owner
                queued = queued.next
                Py_DECREF(cast(object, owner))
        return 0

    def inquire(self) -> cython.int:
        """Look for a mismatch if the first request is stuck, as a wait without a time-out does."""
        moves: uint64_t = load(address(self.state.moves), RELAXED)
        if moves != self.moves_seen:
            self.moves_seen, self.inquiry_due = moves, now() + _INQUIRY_PERIOD
        elif now() >= self.inquiry_due and self.state.peer >= 0:
            self.inquiry_due = now() + _INQUIRY_PERIOD
            self.router.group.world.mismatch_finder.ask(self.router.call_log, self.state.peer)
        return 0

    def advance_blocking(self) -> None:
        """Be the thread that may block. The queue's lock has been taken for it."""
        with cython.nogil:
            store(address(self.state.advancing), _this_thread(), RELAXED)
            self.state.router.may_block = True
            _advance_locked(address(self.state), _POLLING)
            self.state.router.may_block = False
            store(address(self.state.advancing), 0, RELEASE)

    def close(self) -> None:
        """Take the queue out of the polls. What it still holds, after a failure, ends in error."""
        state: pointer[QueueState] = address(self.state)
        with cython.nogil:
            while not _try_lock(state) and not state.router.may_block:
                sched_yield()
            _acquire()
            _unlist(state)
            _release()
        if state.first:
            self.router.failure = self.router.failure or StateError("the library was finalized")
            _end_all(state)
        self.clear()
        if self.stranded is None:
            self.router.queue = None


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _acquire() -> cython.void:
    while swap(address(_lock), 1, ACQUIRE):
        sched_yield()


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _release() -> cython.void:
    store(address(_lock), 0, RELEASE)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _this_thread() -> uint32_t:
    """Return an odd number for this thread. Its identifier is an address in its own stack."""
    return cast(uint32_t, thread_id() >> 12) | 1


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _try_lock(queue: pointer[QueueState]) -> cython.bint:
    free: uint32_t = 0
    lock: pointer[uint32_t] = address(queue.advancing)
    return compare_swap(lock, address(free), _this_thread(), False, ACQUIRE, RELAXED)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _unlist(queue: pointer[QueueState]) -> cython.void:
    if queue.listed:
        link: pointer[pointer[QueueState]] = address(_listed)
        while link[0] != queue:
            link = address(link[0].next)
        link[0], queue.listed = queue.next, False
        if not _listed:
            progress.detach(_poll)


def submit(started: BackgroundRequest, request: pointer[Request]) -> cython.int:
    """Queue a prepared request, and do at once as much of it as is quick."""
    global _listed
    checked(claim(request))
    try:
        router: Router = cast(Router, request.router.owner)
        queue: Queue = router.queue if router.queue is not None else Queue(router)
        queue.clear()
        queued: pointer[Queued] = address(started.queued)
        queued.request, queued.owner = request, cast(p_void, started)
        queued.site = intern_site(request.router.log)
        started.queue = queue
        Py_INCREF(started)
        router.state.backlog = 1
        state: pointer[QueueState] = address(queue.state)
        _acquire()
        if state.first:
            state.last.next = queued
        else:
            store(address(state.first), cast(size_t, queued), RELEASE)
        state.last = queued
        if not state.listed:
            if not _listed:
                progress.attach(_poll)
            state.next, state.listed, _listed = _listed, True, state
        _release()
    finally:
        release(request.router)
    _advance(state, _STARTING)
    if not load(address(queued.ended), ACQUIRE):
        progress.wake(state.delay if request.lengthy else _SOON)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _poll(urgent: cython.bint) -> cython.int:
    outcome: cython.int = IDLE
    _acquire()
    queue: pointer[QueueState] = _listed
    while queue:
        following: pointer[QueueState] = queue.next
        if not _try_lock(queue):
            outcome = max(outcome, PENDING)
        elif not queue.first:
            _unlist(queue)
            store(address(queue.advancing), 0, RELEASE)
        else:  # the queue's lock keeps it in the list meanwhile
            _release()
            moves: uint64_t = queue.moves
            blocked: cython.bint = _advance_locked(queue, _POLLING)
            outcome = max(outcome, PENDING if queue.moves == moves else WORKED)
            if blocked:  # the list may change once the lock is handed over, so the poll ends here
                _hand_over(queue)
                return WORKED
            _acquire()
            following = queue.next
            store(address(queue.advancing), 0, RELEASE)
        queue = following
    _release()
    return outcome


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance(queue: pointer[QueueState], effort: cython.int) -> cython.void:
    """Advance a queue, unless another thread is doing that."""
    if _try_lock(queue):
        if _advance_locked(queue, effort):
            _hand_over(queue)
        else:
            store(address(queue.advancing), 0, RELEASE)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance_locked(queue: pointer[QueueState], effort: cython.int) -> cython.bint:
    """Step requests until one has to wait, or would block. Tell whether it was the latter.

    ``effort`` is ``_STARTING``, ``_POLLING`` or ``_WAITING``.
    """
    status: cython.int
    while True:
        queued: pointer[Queued] = cast(pointer[Queued], load(address(queue.first), ACQUIRE))
        if not queued:
            return False
        request: pointer[Request] = queued.request
        if load(address(queue.router.failed), ACQUIRE):
            _end_all(queue)
            return False
        if not queued.begun:
            queued.begun = request.call.background = True
            begin(request, queued.site)
        request.stall.word = NULL
        if not request.lengthy:
            status = request.step(request)
        elif effort == _STARTING:
            return False
        else:
            with cython.nogil:
                status = request.step(request)
        if request.stall.moved or status != IN_PROGRESS:
            request.stall.moved = False
            store(address(queue.moves), queue.moves + 1, RELAXED)
        if status == IN_PROGRESS:
            if effort == _WAITING and _arrives(address(request.stall), queue.spins):
                continue
            queue.peer, queue.driving = request.stall.peer, request.stall.driving
            return False
        if status == WOULD_BLOCK:
            return True
        if status == OK:
            end(request)
            queued.begun = False
            status = queued.resume(queued.owner) if queued.resume else OK
            request.survivable = request.survivable or status == RAISED  # no call is half done
        if status == RAISED:
            _keep_error(queue, queued)
        if status != LENGTHY and status != IN_PROGRESS:
            _pop(queue)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _arrives(stall: pointer[Stall], spins: cython.int) -> cython.bint:
    """Spin briefly on the flag that a request awaits, if it is one. Tell whether it came."""
    while stall.word and spins:
        if load(stall.word, RELAXED) >= stall.value:
            return True
        spins -= 1
        relax()
    return False


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _pop(queue: pointer[QueueState]) -> cython.void:
    """End the first request. Its owner may be freed at once."""
    _acquire()
    queued: pointer[Queued] = queue.first
    store(address(queue.first), cast(size_t, queued.next), RELEASE)
    queued.next = queue.finished
    store(address(queue.finished), cast(size_t, queued), RELAXED)
    store(address(queued.ended), 1, RELEASE)
    _release()


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _keep_error(queue: pointer[QueueState], queued: pointer[Queued]) -> cython.void:
    try:
        raise_held()
    except BaseException as error:
        cast(BackgroundRequest, queued.owner).error = error
        if fail(queued.request, error, isinstance(error, Exception)):
            cast(Queue, queue.owner).unseen.append(error)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _end_all(queue: pointer[QueueState]) -> cython.void:
    """End the requests of a group that has failed."""
    router: Router = cast(Router, queue.router.owner)
    kind = MismatchError if isinstance(router.failure, MismatchError) else StateError
    while queue.first:
        started: BackgroundRequest = cast(BackgroundRequest, queue.first.owner)
        started.error = kind(
            f"the team is unusable since a collective failed with {router.failure!r}"
        )
        if queue.first.begun:
            cast(Queue, queue.owner).stranded = started
        _pop(queue)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _hand_over(state: pointer[QueueState]) -> cython.void:
    """Pass the queue's lock to a thread that may block. If MPI allows none, this one has to."""
    queue: Queue = cast(Queue, state.owner)
    store(address(state.advancing), _HANDED_OVER, RELEASE)
    if state.threads:
        try:
            threading.Thread(target=queue.advance_blocking, daemon=True).start()
            return
        except RuntimeError:  # the system has no thread left, or the interpreter is ending
            pass
    queue.advance_blocking()


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _wait_for(
    queue: pointer[QueueState], queued: pointer[Queued], timeout: cython.double
) -> cython.int:
    """Advance a queue until a request has ended, or with NULL, all. A negative time-out is none.

    Return ``PASSED`` if this thread is inside one of its requests, as a signal handler may be.
    """
    if load(address(queue.advancing), RELAXED) == _this_thread():
        return PASSED
    deadline: cython.double = now() + timeout if timeout >= 0 else 0
    subject: p_void = queue.router.log.owner
    wait: waiting.Wait = waiting.begin(subject, -1)
    wait.timeout = timeout
    moves: uint64_t = load(address(queue.moves), RELAXED)
    while True:
        _advance(queue, _WAITING)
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
            started.queue.inquire()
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
            started.queue.inquire()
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
