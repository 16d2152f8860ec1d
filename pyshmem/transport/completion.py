# cython: language_level=3
"""Waiting on an outbox: for credit, for a reply, or until everything has been applied.

Every such wait serves this PE's own inbox, so PEs that wait for each other's credit all get it.
A ``steady`` wait runs no signal handler, and so cannot fail.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, p_void, pointer, size_t
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.transport.outbox import (
    Packet,
    Stream,
    first,
    flush_window,
    lock,
    send,
    try_reserve,
    unlock,
)
from cython.cimports.scoll.platform import waiting
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, load
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.completion import EVERY_PE, Fetch, Outbox, Room


class NetworkWait:
    """The subject of these waits in a report. They end by themselves if the other PE runs."""

    call = "an access to another node"


_SUBJECT = cython.declare(object, NetworkWait())


def reserve(
    outbox: pointer[Outbox],
    pe: cython.int,
    nbytes: Py_ssize_t,
    fetch: pointer[Fetch],
    room: pointer[Room],
    steady: cython.bint,
) -> cython.int:
    """Wait until ``try_reserve`` succeeds."""
    if try_reserve(outbox, pe, nbytes, fetch, room):
        return OK
    wait: waiting.Wait = _begin(pe, steady)
    while True:
        # Those who use an unlimited outbox may be polling already.
        status: cython.int = OK if outbox.unlimited else waiting.pause(address(wait))
        if status != OK or try_reserve(outbox, pe, nbytes, fetch, room):
            return status


def finish(
    outbox: pointer[Outbox], pe: cython.int, number: uint64_t, steady: cython.bint
) -> cython.int:
    """Wait until the packets up to ``number``, which have been sent, are finished."""
    wait: waiting.Wait = _begin(pe, steady)
    while True:
        lock(outbox)
        stream: pointer[Stream] = _first(outbox, pe)
        while stream and not (stream.oldest and stream.oldest.number <= number):
            stream = stream.next if pe == EVERY_PE else NULL
        unlock(outbox)
        if not stream:
            return OK
        wait.peer = stream.pe
        status: cython.int = waiting.pause(address(wait))
        if status != OK:
            return status


def finished(outbox: pointer[Outbox], pe: cython.int, number: uint64_t) -> cython.bint:
    """Tell whether nothing up to packet ``number`` still uses a caller's memory for one PE."""
    lock(outbox)
    stream: pointer[Stream] = _first(outbox, pe)
    packet: pointer[Packet] = (
        NULL if not stream else stream.oldest if stream.oldest else stream.open
    )
    busy: cython.bint = (packet and packet.number <= number) or (stream and stream.windowed)
    unlock(outbox)
    return not busy


def ask(outbox: pointer[Outbox], pe: cython.int) -> uint64_t:
    """Ask a PE, or ``EVERY_PE``, to confirm all so far. Return the number to ``finish`` up to."""
    lock(outbox)
    stream: pointer[Stream] = _first(outbox, pe)
    while stream:
        if stream.listed:
            send(outbox, stream, True)
        if stream.windowed:
            flush_window(stream)
        stream = stream.next if pe == EVERY_PE else NULL
    number: uint64_t = outbox.packets
    unlock(outbox)
    return number


def complete(outbox: pointer[Outbox], pe: cython.int) -> cython.int:
    """Wait until a PE, or ``EVERY_PE``, has applied and answered all that the outbox has for it."""
    if not load(cast(pointer[size_t], address(outbox.listed)), ACQUIRE):
        return OK
    return finish(outbox, pe, ask(outbox, pe), False)


def complete_all(unlimited_too: cython.bint) -> cython.int:
    """Do as ``complete`` with every outbox."""
    status: cython.int = OK
    outbox: pointer[Outbox] = first()
    while outbox and status == OK:
        if unlimited_too or not outbox.unlimited:
            status = complete(outbox, EVERY_PE)
        outbox = outbox.next
    return status


def order(outbox: pointer[Outbox]) -> cython.void:
    """Keep later accesses behind earlier ones. Packets do that anyway, but the window does not."""
    lock(outbox)
    stream: pointer[Stream] = outbox.listed
    while stream:
        if stream.windowed:
            flush_window(stream)
        stream = stream.next
    unlock(outbox)


def idle() -> cython.bint:
    """Tell whether no outbox has a packet to send or to finish, nor anything in the window."""
    outbox: pointer[Outbox] = first()
    stream: pointer[Stream] = NULL
    while outbox and not stream:
        order(outbox)
        lock(outbox)
        stream = outbox.listed
        while stream and not (stream.open or stream.oldest):
            stream = stream.next
        unlock(outbox)
        outbox = outbox.next
    return not stream


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _first(outbox: pointer[Outbox], pe: cython.int) -> pointer[Stream]:
    if pe == EVERY_PE:
        return outbox.listed
    return outbox.streams[pe] if outbox.streams else NULL


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _begin(pe: cython.int, steady: cython.bint) -> waiting.Wait:
    wait: waiting.Wait = waiting.begin(cast(p_void, _SUBJECT), pe)
    wait.driving = wait.patient = True
    wait.steady = steady
    return wait
