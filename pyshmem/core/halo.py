# cython: language_level=3
"""The step of ``Halo.exchange``, which runs a plan of copies, flags and messages.

Inside a node a PE packs faces into its neighbour's inbox without asking, and raises a flag. An
inbox has two halves that take turns. The half of turn t is free again at turn t + 2: the sender
has then seen the neighbour's flag of turn t + 1, which that raised after it had unpacked turn t.
Large faces go straight into the neighbour's array, once that has said that it has entered.

No wait holds up another, so a PE depends on its own neighbours only, and not on theirs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, address, cast, pointer
from cython.cimports.pyshmem.core.boxes import copy_box
from cython.cimports.pyshmem.core.staging import Collective
from cython.cimports.scoll.algorithms.channel import receive, send
from cython.cimports.scoll.call import ALLTOALLV, Call, aim
from cython.cimports.scoll.checking.call_log import note_site
from cython.cimports.scoll.components.sm.store_tuner import choice, learn
from cython.cimports.scoll.core.request import announce_work
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, RELEASE, load, store, stream_fence
from cython.cimports.scoll.platform.progress import now
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK, RAISED, hold

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.halo import Exchange, Far, Flag, Move, Moves, Near, Request


def step(request: pointer[Request]) -> cython.int:
    """Advance a ``Collective`` whose context is an ``Exchange``."""
    collective: pointer[Collective] = cast(pointer[Collective], request)
    exchange: pointer[Exchange] = cast(pointer[Exchange], request.context)
    if collective.phase == 0:
        status: cython.int = announce_work(request, exchange.nbytes) or _begin(request, exchange)
        if status != OK:
            return status
        collective.phase = 1
    status = _advance(request, exchange)
    if status == OK:
        _copy(exchange, exchange.unpacks, False)
        if exchange.tuned:
            learn(address(exchange.tuner), exchange.seconds)
        aim(address(request.call), ALLTOALLV, NULL, NULL, exchange.nbytes)  # for the counters
        request.call.outgoing, request.routing.component = exchange.outgoing, exchange.component
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _begin(request: pointer[Request], exchange: pointer[Exchange]) -> cython.int:
    """Do all that needs nothing from a neighbour."""
    call: pointer[Call] = address(request.call)
    exchange.turn += 1
    exchange.seconds = 0
    index: cython.int
    for index in range(exchange.near_count):
        if exchange.near[index].i_entered:
            _raise_flag(exchange.near[index].i_entered, exchange, call)
    _copy(exchange, exchange.packs_far, False)
    for index in range(exchange.far_count):
        far: pointer[Far] = exchange.far + index
        far.channel.call = call
        receive(address(far.channel), far.incoming, far.nbytes, far.member)
        send(address(far.channel), far.outgoing, far.nbytes, far.member)
        if far.channel.failure:
            return far.channel.failure
    _deliver(exchange, exchange.packs_near)
    for index in range(exchange.near_count):
        near: pointer[Near] = exchange.near + index
        near.sent = not near.it_entered
        if near.sent:
            _raise_flag(near.i_sent, exchange, call)
    _copy(exchange, exchange.wraps, False)
    if not call.background:  # the call may return before a mismatch with it is found
        note_site(request.router.log, not request.lengthy)
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance(request: pointer[Request], exchange: pointer[Exchange]) -> cython.int:
    """Look at every neighbour. Return ``OK`` once all is sent and all has come."""
    outcome: cython.int = OK
    status: cython.int
    index: cython.int
    request.stall.driving = False
    for index in range(exchange.near_count):
        near: pointer[Near] = exchange.near + index
        status = OK if near.sent else _see_flag(near.it_entered, exchange, request, near.pe)
        if status == OK and not near.sent:
            _deliver(exchange, near.direct)
            _raise_flag(near.i_sent, exchange, address(request.call))
            near.sent = request.stall.moved = True
        status = status or _see_flag(near.it_sent, exchange, request, near.pe)
        if status < 0:
            return status
        outcome = outcome or status
    for index in range(exchange.far_count):
        channel = address(exchange.far[index].channel)
        status = channel.carrier.test(channel) if channel.pending else OK
        if status < 0:
            return status
        if status == OK:
            channel.pending = 0
        outcome = outcome or status
    return outcome


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _copy(exchange: pointer[Exchange], moves: Moves, streaming: cython.bint) -> cython.void:
    half: cython.int = exchange.turn & 1
    index: cython.int
    for index in range(moves.count):
        move: pointer[Move] = moves.first + index
        copy_box(address(move.box), move.targets[half], move.sources[half], streaming)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _deliver(exchange: pointer[Exchange], moves: Moves) -> cython.void:
    """Copy for other cores to read, with the kind of store that has been quicker."""
    if not (exchange.tuned and moves.count):
        _copy(exchange, moves, False)
        return
    began: cython.double = now()
    _copy(exchange, moves, choice(address(exchange.tuner)))
    stream_fence()
    exchange.seconds += now() - began


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _raise_flag(
    flag: pointer[Flag], exchange: pointer[Exchange], call: pointer[Call]
) -> cython.void:
    flag.hashes[exchange.turn & 1] = call.hash
    store(address(flag.turn), exchange.turn, RELEASE)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _see_flag(
    flag: pointer[Flag], exchange: pointer[Exchange], request: pointer[Request], pe: cython.int
) -> cython.int:
    """Return ``OK`` if a neighbour has raised a flag in this turn, and in the same call."""
    if load(address(flag.turn), ACQUIRE) < exchange.turn:
        request.stall.peer = pe
        return IN_PROGRESS
    if flag.hashes[exchange.turn & 1] == request.call.hash:
        return OK
    return _report_mismatch(request, pe)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _report_mismatch(request: pointer[Request], pe: cython.int) -> cython.int:
    group = cast(object, request.router.owner).group
    try:
        group.world.mismatch_finder.accuse(group.call_log, pe)
    except BaseException as error:
        hold(error)
    return RAISED
