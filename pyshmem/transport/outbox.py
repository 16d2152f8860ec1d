# cython: language_level=3
"""The sending half of the transport: records gather in packets, which leave in order.

Each context has an outbox with its own lock, and in it a stream for each PE that it has used. MPI
keeps the order of a stream's packets, and the target applies them in that order.

A target answers only a packet that asks. That answer confirms all earlier packets of the stream,
and returns their credit. A stream asks whenever it has spent half of its credit, and opens no
packet while it has spent all, which bounds the memory at both ends.
tests/model/packets.pml checks this protocol.

Nothing here waits, so the lock is never held for long.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, size_t, sizeof
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.stdlib import calloc, free
from cython.cimports.libc.string import memcpy, memset
from cython.cimports.pyshmem.transport.link import allocate, completed, end_job, link, succeed
from cython.cimports.pyshmem.transport.shared_memory import move_bytes
from cython.cimports.pyshmem.transport.view import move_run
from cython.cimports.pyshmem.transport.wire import NO_REPLY, REQUEST_TAG, Header
from cython.cimports.scoll.platform.intrinsics import (
    ACQUIRE,
    RELAXED,
    RELEASE,
    SEQ_CST,
    compare_swap,
    fetch_add,
    likely,
    load,
    relax,
    sched_yield,
    store,
    swap,
    unlikely,
)
from cython.cimports.scoll.platform.mpi_library import BYTE, mpi
from cython.cimports.scoll.platform.progress import IDLE, PENDING, WORKED, now, wake

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.outbox import Fetch, Outbox, Packet, Room, Stream


_OVERHEAD = declare(Py_ssize_t, 256)  # bytes that a message costs its receiver beyond its own
_MOST_UNFINISHED = declare(cython.int, 64)  # packets of a stream that MPI is working on
_MOST_SPARE = declare(cython.int, 32)  # finished packets that an outbox keeps for reuse
_LINGER = declare(cython.double, 100e-6)  # seconds after which any poll sends an open packet
_SOON = declare(cython.double, 2e-3)  # and within which the progress thread is to poll

_outboxes = declare(pointer[Outbox], NULL)


def take(unlimited: cython.bint) -> pointer[Outbox]:
    """Return an outbox that no context has, or NULL if MPI has no tags left for one more.

    Outboxes last until ``free_all``, so their list can be walked without a lock.
    """
    outbox: pointer[Outbox] = first()
    while outbox:
        if not swap(address(outbox.taken), 1, ACQUIRE):
            return outbox
        outbox = outbox.next
    outbox = cast(pointer[Outbox], allocate(sizeof(Outbox)))
    memset(outbox, 0, sizeof(Outbox))
    outbox.taken, outbox.unlimited, outbox.next = 1, unlimited, first()
    while True:
        outbox.tag = outbox.next.tag + 2 if outbox.next else REQUEST_TAG + 1
        if outbox.tag >= link.highest_tag:
            free(outbox)
            return NULL
        head: pointer[size_t] = cast(pointer[size_t], address(_outboxes))
        if compare_swap(head, address(outbox.next), cast(size_t, outbox), 0, SEQ_CST, SEQ_CST):
            return outbox


def first() -> pointer[Outbox]:
    """Return the head of the list of all outboxes."""
    return cast(pointer[Outbox], load(cast(pointer[size_t], address(_outboxes)), ACQUIRE))


def give_back(outbox: pointer[Outbox]) -> cython.void:
    """Let another context have an outbox. What is in it still goes out."""
    store(address(outbox.taken), 0, RELEASE)


def free_all() -> cython.void:
    """Free every outbox. All their packets are confirmed, and nothing polls."""
    global _outboxes
    while _outboxes:
        outbox: pointer[Outbox] = _outboxes
        _outboxes = outbox.next
        pe: cython.int
        for pe in range(link.pes if outbox.streams else 0):
            free(outbox.streams[pe])
        while outbox.spare:
            packet: pointer[Packet] = outbox.spare
            outbox.spare = packet.next
            free(packet)
        free(outbox.streams)
        free(outbox)


def lock(outbox: pointer[Outbox]) -> cython.void:
    """Keep other threads out of an outbox."""
    tries: cython.int = 0
    while swap(address(outbox.locked), 1, ACQUIRE):
        tries += 1
        if tries < 32:
            relax()
        else:
            sched_yield()  # the holder may have lost its core to this thread


def unlock(outbox: pointer[Outbox]) -> cython.void:
    """End a ``lock``."""
    store(address(outbox.locked), 0, RELEASE)


def stream_to(outbox: pointer[Outbox], pe: cython.int) -> pointer[Stream]:
    """Return the stream of a locked outbox for a PE, and list it as one that is in use."""
    if not outbox.streams:
        outbox.streams = cast(pointer[pointer[Stream]], calloc(link.pes, sizeof(size_t)))
        if not outbox.streams:
            end_job(b"there is no memory left for a context")
    stream: pointer[Stream] = outbox.streams[pe]
    if not stream:
        stream = outbox.streams[pe] = cast(pointer[Stream], allocate(sizeof(Stream)))
        memset(stream, 0, sizeof(Stream))
        stream.pe = pe
    if not stream.listed:
        stream.listed, stream.next, outbox.listed = True, outbox.listed, stream
    return stream


def try_reserve(
    outbox: pointer[Outbox],
    pe: cython.int,
    nbytes: Py_ssize_t,
    fetch: pointer[Fetch],
    room: pointer[Room],
) -> cython.bint:
    """Find room for a record of ``nbytes``, with a place for its reply unless ``fetch`` is NULL.

    Return False when the caller has to poll first: after a full packet has left, so that a PE
    which only sends serves too, and while the stream has no credit.
    """
    lock(outbox)
    stream: pointer[Stream] = stream_to(outbox, pe)
    if stream.windowed:  # records must not overtake
        flush_window(stream)
    packet: pointer[Packet] = stream.open
    reply: Py_ssize_t = fetch.count * fetch.size + 7 & -8 if fetch else 0
    if packet and (not _fits(packet, nbytes) or packet.reply + reply > link.packet_size):
        send(outbox, stream, False)
        packet = NULL
    elif not packet and (outbox.unlimited or _has_credit(stream)):
        packet = _open(outbox, stream)
    if not packet:
        unlock(outbox)
        return False
    room.stream, room.number = stream, packet.number
    room.words = cast(pointer[uint64_t], _bytes(packet) + packet.used)
    packet.used += nbytes
    if fetch:
        _expect(packet, fetch, reply)
    return True


def append(
    outbox: pointer[Outbox],
    pe: cython.int,
    head: uint64_t,
    word: uint64_t,
    nbytes: Py_ssize_t,
    fetch: pointer[Fetch],
) -> cython.bint:
    """Add a record of one or two words to the open packet, or return False if that is not all.

    This is the short way for streams of small records, in place of ``try_reserve`` and ``commit``.
    A ``fetch`` is of one word at most.
    """
    if unlikely(swap(address(outbox.locked), 1, ACQUIRE)):
        return False
    stream: pointer[Stream] = outbox.streams[pe] if outbox.streams else NULL
    packet: pointer[Packet] = stream.open if stream and not stream.windowed else NULL
    fits: cython.bint = packet and _fits(packet, 16) and packet.reply + 8 <= link.packet_size
    if likely(fits):
        words: pointer[uint64_t] = cast(pointer[uint64_t], _bytes(packet) + packet.used)
        words[0], words[1] = head, word
        packet.used += nbytes
        if fetch:
            _expect(packet, fetch, 8)
    unlock(outbox)
    return fits


def commit(outbox: pointer[Outbox], room: pointer[Room], urgent: cython.bint) -> cython.void:
    """Finish a record. Its packet leaves now if it is ``urgent``, and else soon."""
    if urgent:
        send(outbox, room.stream, False)
    fresh: cython.bint = not urgent and room.stream.opened == 0
    if fresh:
        room.stream.opened = now()
    unlock(outbox)
    if fresh:
        wake(_SOON)


def commit_bulk(
    outbox: pointer[Outbox],
    room: pointer[Room],
    data: p_char,
    nbytes: Py_ssize_t,
    getting: cython.bint,
) -> cython.void:
    """Finish a bulk record, and send it. MPI then moves the caller's ``data`` without a copy."""
    stream: pointer[Stream] = room.stream
    packet: pointer[Packet] = stream.open
    if getting and packet.fetches:  # the data has to be the whole reply, so the record moves on
        packet.used -= 16
        words = declare(uint64_t[2], [room.words[0], room.words[1]])
        send(outbox, stream, False)
        packet = _open(outbox, stream)
        move_bytes(_bytes(packet) + packet.used, cast(p_char, words), 16)
        packet.used += 16
        room.number = packet.number
    packet.bulk, packet.bulk_size, packet.getting_bulk = data, nbytes, getting
    send(outbox, stream, True)
    unlock(outbox)
    wake(_SOON)


def send(outbox: pointer[Outbox], stream: pointer[Stream], asking: cython.bint) -> cython.void:
    """Send a stream's open packet. If ``asking``, see to it that all so far will be confirmed."""
    packet: pointer[Packet] = stream.open
    if not packet:
        if not asking or stream.asked == stream.spent:
            return
        packet = _open(outbox, stream)
    stream.open = NULL
    stream.spent += _OVERHEAD + packet.used + packet.reply + min(packet.bulk_size, link.packet_size)
    asking = asking or packet.fetches or 2 * (stream.spent - stream.asked) >= link.credit
    reply: p_char = packet.bulk if packet.getting_bulk else _bytes(packet) + link.packet_size
    length: cython.int = packet.bulk_size if packet.getting_bulk else packet.reply
    cast(pointer[Header], _bytes(packet))[0] = Header(
        source=link.me, tag=outbox.tag, reply=length if asking else NO_REPLY, unused=0
    )
    fetch_add(address(link.sent), 1, RELAXED)
    _post(packet, _bytes(packet), packet.used, stream.pe, REQUEST_TAG, True)
    if packet.bulk and not packet.getting_bulk:
        _post(packet, packet.bulk, packet.bulk_size, stream.pe, outbox.tag + 1, True)
    if asking:
        stream.asked = packet.confirms = stream.spent
        _post(packet, reply, length, stream.pe, outbox.tag, False)
    if stream.oldest:
        stream.newest.next = packet
    else:
        stream.oldest = packet
    stream.newest = packet
    stream.unfinished += 1


def flush_window(stream: pointer[Stream]) -> cython.void:
    """Complete what has gone to a stream's PE through the MPI window."""
    succeed(mpi.Win_flush(stream.pe, link.window))
    stream.windowed = False


def abandon(outbox: pointer[Outbox], start: p_char, nbytes: Py_ssize_t) -> cython.void:
    """Drop the replies that are bound for a range of memory, since their caller is leaving."""
    lock(outbox)
    stream: pointer[Stream] = outbox.listed
    while stream:
        send(outbox, stream, False)
        packet: pointer[Packet] = stream.oldest
        while packet:
            index: cython.int
            for index in range(packet.fetches):
                if start <= _fetch(packet, index).data < start + nbytes:
                    _fetch(packet, index).data = NULL
            packet = packet.next
        stream = stream.next
    unlock(outbox)


def poll(urgent: cython.bint) -> cython.int:
    """Send the packets that are due, and finish those that MPI is done with.

    Only a reply counts as ``WORKED``.
    """
    outcome: cython.int = IDLE
    outbox: pointer[Outbox] = first()
    while outbox:
        if load(cast(pointer[size_t], address(outbox.listed)), RELAXED):
            if swap(address(outbox.locked), 1, ACQUIRE):
                outcome = max(outcome, PENDING)
            else:
                outcome = max(outcome, _advance(outbox, urgent))
                unlock(outbox)
        outbox = outbox.next
    return outcome


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _advance(outbox: pointer[Outbox], urgent: cython.bint) -> cython.int:
    outcome: cython.int = IDLE
    place: pointer[pointer[Stream]] = address(outbox.listed)
    while place[0]:
        stream: pointer[Stream] = place[0]
        if stream.open and (urgent or now() > stream.opened + _LINGER):
            send(outbox, stream, False)
        confirmed: uint64_t = stream.confirmed
        while stream.oldest and _finish_oldest(outbox, stream):
            pass
        if stream.confirmed != confirmed:
            outcome = WORKED
        if stream.open or stream.oldest:
            outcome = max(outcome, PENDING)
        if stream.open or stream.oldest or stream.windowed or stream.confirmed != stream.spent:
            place = address(stream.next)
        else:
            stream.listed = False  # whoever sees it gone, without the lock, sees its replies
            store(cast(pointer[size_t], place), cast(size_t, stream.next), RELEASE)
    return outcome


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _finish_oldest(outbox: pointer[Outbox], stream: pointer[Stream]) -> cython.bint:
    packet: pointer[Packet] = stream.oldest
    while packet.requests:
        if not completed(address(packet.handles[packet.requests - 1])):
            return False
        packet.requests -= 1
    reply: p_char = _bytes(packet) + link.packet_size
    index: cython.int
    for index in range(packet.fetches):
        fetch: pointer[Fetch] = _fetch(packet, index)
        if fetch.data and fetch.count == 1 and fetch.size == 8:  # the commonest needs no call
            memcpy(fetch.data, reply, 8)
        elif fetch.data:
            move_run(fetch.data, fetch.step, reply, fetch.size, fetch.count, fetch.size)
        reply += fetch.count * fetch.size + 7 & -8
    stream.confirmed = max(stream.confirmed, packet.confirms)
    stream.oldest = packet.next
    stream.unfinished -= 1
    if outbox.spares == _MOST_SPARE:
        free(packet)
    else:
        packet.next, outbox.spare = outbox.spare, packet
        outbox.spares += 1
    return True


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fits(packet: pointer[Packet], nbytes: Py_ssize_t) -> cython.bint:
    """Tell whether a packet has room for a record, and for a ``Fetch`` with it."""
    needed: Py_ssize_t = packet.used + nbytes + (packet.fetches + 1) * sizeof(Fetch)
    return needed <= link.packet_size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _expect(packet: pointer[Packet], fetch: pointer[Fetch], nbytes: Py_ssize_t) -> cython.void:
    """Note where the next ``nbytes`` of a packet's reply go."""
    _fetch(packet, packet.fetches)[0] = fetch[0]
    packet.fetches += 1
    packet.reply += nbytes


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _has_credit(stream: pointer[Stream]) -> cython.bint:
    owed: Py_ssize_t = stream.spent - stream.confirmed
    return owed < link.credit and stream.unfinished < _MOST_UNFINISHED


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _open(outbox: pointer[Outbox], stream: pointer[Stream]) -> pointer[Packet]:
    packet: pointer[Packet] = outbox.spare
    if packet:
        outbox.spare = packet.next
        outbox.spares -= 1
    else:
        packet = cast(pointer[Packet], allocate(sizeof(Packet) + 2 * link.packet_size))
    memset(packet, 0, sizeof(Packet))
    outbox.packets += 1
    packet.number, packet.used = outbox.packets, sizeof(Header)
    stream.open, stream.opened = packet, 0
    return packet


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _post(
    packet: pointer[Packet],
    data: p_char,
    nbytes: cython.int,
    pe: cython.int,
    tag: cython.int,
    sending: cython.bint,
) -> cython.void:
    function = mpi.Isend if sending else mpi.Irecv
    succeed(function(data, nbytes, BYTE, pe, tag, link.comm, packet.handles + packet.requests))
    packet.requests += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _bytes(packet: pointer[Packet]) -> p_char:
    return cast(p_char, packet + 1)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _fetch(packet: pointer[Packet], index: cython.int) -> pointer[Fetch]:
    return cast(pointer[Fetch], _bytes(packet) + link.packet_size) - 1 - index
