# cython: language_level=3
"""The queue of a group's background requests, and advancing it.

Only the first request of a queue runs. Whoever takes the queue's lock advances it: a caller that
tests or waits for one of its requests, any other wait of the process, or the progress thread. None
of them blocks in a request. Where one has to, in order to enable a module or to call one that is
written in Python, a thread is started for just that.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare, p_void, pointer, size_t
from cython.cimports.cpython.ref import Py_DECREF
from cython.cimports.libc.stdint import uint32_t, uint64_t
from cython.cimports.scoll.call import LENGTHY, WOULD_BLOCK, Stall
from cython.cimports.scoll.core.request import begin, end, fail
from cython.cimports.scoll.platform import progress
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
from cython.cimports.scoll.platform.progress import IDLE, PENDING, WORKED
from cython.cimports.scoll.platform.status import (
    IN_PROGRESS,
    OK,
    RAISED,
    raise_held,
)

from scoll.errors import MismatchError, StateError
from scoll.platform.progress import start_thread

if TYPE_CHECKING:
    from cython.cimports.scoll.core.request_queue import (
        POLLING,
        STARTING,
        WAITING,
        Queued,
        QueueState,
        Request,
        Router,
    )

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
        self.stranded: Any = None  # a request that failed halfway, whose arrays may yet be written
        self.state.threads = world.thread_level == MPI.THREAD_MULTIPLE
        self.state.spins = 0 if world.crowded else 64
        self.state.spare_core = world.spare_core
        if self.state.threads and world.progress_thread:
            start_thread(world.spare_core)
        router.state.queue = address(self.state)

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

    def advance_blocking(self) -> None:
        """Be the thread that may block. The queue's lock has been taken for it."""
        with cython.nogil:
            store(address(self.state.advancing), _this_thread(), RELAXED)
            self.state.router.may_block = True
            _advance_locked(address(self.state), POLLING)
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


def append(queue: pointer[QueueState], queued: pointer[Queued]) -> cython.void:
    """Put a request at the end of a queue, and have the polls look at that."""
    global _listed
    _acquire()
    if queue.first:
        queue.last.next = queued
    else:
        store(address(queue.first), cast(size_t, queued), RELEASE)
    queue.last = queued
    if not queue.listed:
        if not _listed:
            progress.attach(_poll)
        queue.next, queue.listed, _listed = _listed, True, queue
    _release()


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
            blocked: cython.bint = _advance_locked(queue, POLLING)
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


def is_advancing(queue: pointer[QueueState]) -> cython.bint:
    """Tell whether this thread is inside a request of the queue, as a signal handler may be."""
    return load(address(queue.advancing), RELAXED) == _this_thread()


def advance(queue: pointer[QueueState], effort: cython.int) -> cython.void:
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
    """Step requests until one has to wait, or would block. Tell whether it was the latter."""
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
        elif effort == STARTING:
            return False
        else:
            with cython.nogil:
                status = request.step(request)
        if request.stall.moved or status != IN_PROGRESS:
            request.stall.moved = False
            store(address(queue.moves), queue.moves + 1, RELAXED)
        if status == IN_PROGRESS:
            if effort == WAITING and _arrives(address(request.stall), queue.spins):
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
