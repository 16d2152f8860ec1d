# cython: language_level=3
"""One collective from its start to its end, as an entry of the call log with one hash.

A request has a ``step``: a function that goes as far as it can without waiting, and returns a
status. The usual one, ``dispatch``, takes the request's call to a module. A step of the caller's
own may make several calls in turn, or none. A blocking collective is a request that ``run`` steps
to its end.

The requests of a group run one at a time, in the order in which they were made. So the one that is
running has the modules' slots and scratch to itself.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, pointer
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.scoll.call import LENGTHY, SYNC, Traits, aim, pause_on, traits
from cython.cimports.scoll.checking.call_log import counted, enter, note_site
from cython.cimports.scoll.core import counters
from cython.cimports.scoll.core.router import Router, call_roll, is_enabled, route
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, RELEASE, load, store, swap
from cython.cimports.scoll.platform.progress import now
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, RAISED, hold, raise_held
from cython.cimports.scoll.platform.waiting import Wait

from scoll.checking.call_log import KINDS
from scoll.errors import ConfigError, ExhaustedError, MismatchError, StateError

if TYPE_CHECKING:
    from cython.cimports.scoll.core.request import (
        Call,
        Request,
        RouterState,
        Routing,
        Signature,
        Stall,
    )

# From here on, work is worth the risk of having to wait for the GIL to come back.
_LENGTHY_BYTES = declare(Py_ssize_t, 1 << 20)


def prepare(
    request: pointer[Request],
    router: pointer[RouterState],
    kind: cython.int,
    dtype: uint64_t,
    count: int64_t,
    first: int64_t,
    second: int64_t,
) -> cython.void:
    """Set up a request whose call is a sync, until the caller aims it at something else.

    The members must agree on the arguments from ``kind`` on. Nothing happens to the group yet.
    """
    request.step, request.router = dispatch, router
    request.context = request.owner = NULL
    request.signature = Signature(kind=kind, dtype=dtype, count=count, first=first, second=second)
    request.routing = Routing(
        offer=0, module=NULL, calling_roll=False, confirmed=False, component=0
    )
    request.stall = Stall(peer=-1, moved=True, driving=False, word=NULL, value=0, futex=NULL)
    request.lengthy = request.survivable = request.site_due = request.site_noted = False
    call: pointer[Call] = address(request.call)
    call.rank, call.size, call.stall = (
        router.roster.rank,
        router.roster.size,
        address(request.stall),
    )
    call.dtype, call.background = dtype, False
    aim(call, SYNC, NULL, NULL, 0)


def dispatch(request: pointer[Request]) -> cython.int:
    """Advance the request's call. After ``OK`` a step may aim the call anew."""
    call: pointer[Call] = address(request.call)
    if not request.routing.module:
        trait: pointer[Traits] = address(traits[call.operation])
        if trait.one_way and not (request.site_noted or call.background):
            # It may return unconfirmed. Its site is best noted when no other member waits for that.
            if trait.rooted and call.root != call.rank:
                request.site_noted = _note_site(request)
            request.site_due = not request.site_noted
        if announce_work(request, call.nbytes * (call.size if trait.gathers else 1)) != OK:
            return LENGTHY
    return route(request.router, address(request.routing), call)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _note_site(request: pointer[Request]) -> cython.bint:
    return note_site(request.router.log, request.owner != NULL and not request.lengthy)


def dispatch_or_call_roll(request: pointer[Request]) -> cython.int:
    """The step of a sync that is not worth enabling a module for."""
    if is_enabled(request.router, SYNC):
        return dispatch(request)
    return call_roll(request.router, address(request.routing), address(request.call))


def announce_work(request: pointer[Request], nbytes: Py_ssize_t) -> cython.int:
    """Return ``OK`` if a step may go on to handle so many bytes, or ``LENGTHY`` to pass up."""
    if nbytes < _LENGTHY_BYTES or request.lengthy:
        return OK
    request.lengthy = True
    return LENGTHY


def claim(request: pointer[Request]) -> cython.int:
    """Take the group for this thread, or refuse the request. A refusal changes nothing."""
    router: pointer[RouterState] = request.router
    if swap(address(router.busy), 1, ACQUIRE) or load(address(router.failed), ACQUIRE):
        return _refuse(request)
    return OK


def release(router: pointer[RouterState]) -> cython.void:
    """Give back what ``claim`` took."""
    store(address(router.busy), 0, RELEASE)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _refuse(request: pointer[Request]) -> cython.int:
    failure = cast(Router, request.router.owner).failure
    if failure is None:
        return hold(
            StateError(
                f"{KINDS[request.signature.kind].name} was called while another collective is "
                "running on the same team; give each thread a team of its own"
            )
        )
    error = MismatchError if isinstance(failure, MismatchError) else StateError
    return hold(error(f"the team is unusable since a collective failed with {failure!r}"))


def begin(request: pointer[Request], site: cython.int) -> cython.void:
    """Enter a request, whose turn has come, in the call log."""
    request.call.hash = enter(request.router.log, address(request.signature), site)
    request.began = now() if counters.counting else 0


def end(request: pointer[Request]) -> cython.void:
    """Do the bookkeeping of a request that has succeeded. Its last call is the one counted."""
    if request.site_due:
        _note_site(request)
    if request.began:
        request.seconds = now() - request.began
        if counted[request.signature.kind]:
            count_as(request, request.signature.kind, request.call.nbytes)


def count_as(request: pointer[Request], kind: cython.int, nbytes: Py_ssize_t) -> cython.void:
    """Put a request that has ended in the counters, as one of ``kind`` with such blocks."""
    if request.began:
        request.call.nbytes = nbytes
        roster = request.router.roster
        counters.record(
            kind, request.routing.component, request.seconds, address(request.call), roster
        )


def fail(request: pointer[Request], error: object, in_step: cython.bint) -> cython.bint:
    """Deal with an exception from the middle of a request, and tell whether the group survives.

    If it does not, the request's arrays stay alive for good: MPI or other PEs may yet write them.
    """
    if in_step and (request.survivable or isinstance(error, (ConfigError, ExhaustedError))):
        return True
    router: Router = cast(Router, request.router.owner)
    router.failure = error
    store(address(router.state.failed), 1, RELEASE)
    owner = cast(object, request.owner) if request.owner else None
    router.group.world.doom(error, (router, owner))
    return False


def run(request: pointer[Request]) -> cython.int:
    """Run a request to its end, and return ``OK`` or ``RAISED``."""
    if claim(request) != OK:
        return RAISED
    router: pointer[RouterState] = request.router
    if router.backlog:
        drained: cython.int = router.drain(router.queue)
        if drained == RAISED:
            return _abandon(request, False)
        if drained != OK or router.failed:  # this thread is inside an earlier request, or it failed
            release(router)
            return _refuse(request)
    begin(request, 0)
    status: cython.int = _step_to_end(request)
    if status == LENGTHY:
        with cython.nogil:
            status = _step_to_end(request)
    if status == OK:
        end(request)
        release(request.router)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _step_to_end(request: pointer[Request]) -> cython.int:
    wait = declare(Wait)
    status: cython.int = request.step(request)
    while status == IN_PROGRESS:
        if pause_on(address(request.stall), address(wait), request.router.log.owner) != OK:
            return _abandon(request, False)
        status = request.step(request)
    return _abandon(request, True) if status == RAISED else status


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _abandon(request: pointer[Request], in_step: cython.bint) -> cython.int:
    try:
        raise_held()
    except BaseException as error:
        if fail(request, error, in_step):
            release(request.router)
        hold(error)
    return RAISED
