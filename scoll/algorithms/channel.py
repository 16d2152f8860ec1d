# cython: language_level=3
"""Messages between the members of a group: all that the algorithms know of a transport.

An algorithm is a function that is called whenever no transfer is pending. It deals with what has
arrived, posts up to ``MOST_PENDING`` more, and saves its phase in the call. It returns
``IN_PROGRESS`` to be called again once those are complete, or ``OK`` if they are its last.

A message is only ever received in a call that has the sender's hash. Members that made different
calls therefore wait, until the deadlock detector compares their call logs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, p_char, p_void, pointer
from cython.cimports.libc.stdlib import free
from cython.cimports.scoll.platform.memory import allocate
from cython.cimports.scoll.platform.status import OK, RAISED, hold

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.channel import (
        MOST_PENDING,
        SCRATCH_BYTES,
        Algorithm,
        Call,
        Carrier,
        Channel,
        Roster,
        Transfer,
    )


def open_channel(
    channel: pointer[Channel], roster: pointer[Roster], carrier: Carrier, context: p_void
) -> cython.void:
    """Set a channel up. That of a lone member never uses its carrier."""
    channel.roster, channel.carrier, channel.context = roster, carrier, context
    channel.scratch = NULL
    channel.pending, channel.failure = 0, OK


def close_channel(channel: pointer[Channel]) -> cython.void:
    """Free the scratch."""
    free(channel.scratch)
    channel.scratch = NULL


def need_scratch(channel: pointer[Channel]) -> cython.int:
    """Make sure that the channel has its scratch."""
    if not channel.scratch:
        channel.scratch = allocate(SCRATCH_BYTES)
    return OK if channel.scratch else RAISED


def send(
    channel: pointer[Channel], data: p_char, nbytes: Py_ssize_t, member: cython.int
) -> cython.void:
    post(channel, data, nbytes, member, True)


def receive(
    channel: pointer[Channel], data: p_char, nbytes: Py_ssize_t, member: cython.int
) -> cython.void:
    post(channel, data, nbytes, member, False)


def post(
    channel: pointer[Channel],
    data: p_char,
    nbytes: Py_ssize_t,
    member: cython.int,
    sending: cython.bint,
) -> cython.void:
    """Begin a transfer. If that fails, ``drive`` returns the error."""
    if channel.pending == MOST_PENDING:
        channel.failure = _hold_overflow()
    if channel.failure:
        return
    transfer: pointer[Transfer] = address(channel.transfers[channel.pending])
    transfer[0] = Transfer(data=data, nbytes=nbytes, member=member, sending=sending, handle=0)
    channel.pending += 1
    if channel.carrier.start:
        channel.failure = channel.carrier.start(channel, transfer)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _hold_overflow() -> cython.int:
    return hold(OverflowError("an algorithm posted too many transfers in one round"))


def drive(channel: pointer[Channel], call: pointer[Call], algorithm: Algorithm) -> cython.int:
    """Advance an algorithm as far as it goes without waiting."""
    channel.call = call
    status: cython.int
    while True:
        if channel.pending:
            status = channel.carrier.test(channel)
            if status != OK:
                return status
            channel.pending = 0
        if call.ending:
            return OK
        call.ending = algorithm(channel, call) == OK
        if channel.failure:
            return channel.failure
