# cython: language_level=3
"""The serving half of the transport: receiving packets, applying them in turn, and answering.

One message is received at a time, and one thread serves at a time. Serving never waits for another
PE's call: a sender has posted the data of a bulk put, and the receive for a reply, along with its
packet.

Packets are found by probing. In MPICH 5.0 over UCX, a receive from any source never completes if
its message had arrived before it was posted.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, declare, p_char, pointer, size_t, sizeof
from cython.cimports.libc.stdint import int64_t
from cython.cimports.libc.stdlib import free
from cython.cimports.pyshmem.transport.link import allocate, completed, end_job, link, succeed
from cython.cimports.pyshmem.transport.serving import Serving, apply_records
from cython.cimports.pyshmem.transport.wire import MOST_BULK, NO_REPLY, REQUEST_TAG, Header
from cython.cimports.scoll.platform.intrinsics import (
    ACQUIRE,
    RELAXED,
    RELEASE,
    SEQ_CST,
    fetch_add,
    sched_yield,
    store,
    swap,
    thread_fence,
)
from cython.cimports.scoll.platform.mpi_library import ANY_SOURCE, BYTE, mpi
from cython.cimports.scoll.platform.progress import IDLE, PENDING, WORKED

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.inbox import Handle, Reply

# What the one receive is for.
_NOTHING = declare(cython.int, 0)
_PACKET = declare(cython.int, 1)
_BULK_DATA = declare(cython.int, 2)
_MOST_AT_ONCE = declare(cython.int, 8)  # packets that one poll serves
_SHORT = declare(cython.int, 1024)  # bytes up to which a packet is unlikely to have a successor

_busy = declare(cython.int, 1)  # held by the thread that serves, and while the inbox is stopped
_awaited = declare(cython.int, 0)
_request = declare(Handle)
_packet = declare(p_char, NULL)
_length = declare(cython.int, 0)
_indices = declare(pointer[int64_t], NULL)
_replies = declare(pointer[Reply], NULL)
_held_reply = declare(pointer[Reply], NULL)  # until the data of a bulk put has arrived


def start() -> cython.void:
    """Begin to serve."""
    global _packet, _indices, _awaited
    _packet, _awaited = cast(p_char, allocate(link.packet_size)), _NOTHING
    _indices = cast(pointer[int64_t], allocate(2 * link.packet_size))
    store(address(_busy), 0, RELEASE)


def stop() -> cython.void:
    """End serving, once no PE has anything unconfirmed."""
    _lock()
    while _replies:
        _finish_replies()
    free(_packet)
    free(_indices)


def idle() -> cython.bint:
    """Tell whether nothing is half received or half answered."""
    _lock()
    quiet: cython.bint = _awaited == _NOTHING and not _replies
    store(address(_busy), 0, RELEASE)
    return quiet


def poll() -> cython.int:
    """Serve what has arrived, unless another thread is doing that."""
    if swap(address(_busy), 1, ACQUIRE):
        return IDLE
    _finish_replies()
    outcome: cython.int = IDLE
    _turn: cython.int
    for _turn in range(_MOST_AT_ONCE):
        served: cython.int = _serve()
        if served:
            outcome = WORKED
        if served <= _SHORT:  # the caller may be waiting for just this
            break
    if _replies or _awaited != _NOTHING:
        outcome = max(outcome, PENDING)
    store(address(_busy), 0, RELEASE)
    return outcome


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _serve() -> cython.int:
    """Take one message if it is there, and return the bytes of its packet."""
    global _awaited, _length
    if _awaited == _NOTHING:
        found: cython.int = 0
        message: Handle = 0
        status = declare(size_t[8])  # larger than any MPI's
        succeed(
            mpi.Improbe(
                ANY_SOURCE, REQUEST_TAG, link.comm, address(found), address(message), status
            )
        )
        if not found:
            return 0
        succeed(mpi.Get_count(status, BYTE, address(_length)))
        if not cast(cython.int, sizeof(Header)) <= _length <= link.packet_size or _length % 8:
            end_job(b"a packet from another node has a malformed length")
        succeed(mpi.Imrecv(_packet, _length, BYTE, address(message), address(_request)))
        _awaited = _PACKET
    if not completed(address(_request)):
        return 0
    awaited, _awaited = _awaited, _NOTHING
    if awaited == _PACKET:
        _apply(_length)
    else:
        _answer(_held_reply, NULL)
    return _length


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _apply(length: Py_ssize_t) -> cython.void:
    global _held_reply, _awaited
    header: pointer[Header] = cast(pointer[Header], _packet)
    if not (
        0 <= header.source < link.pes
        and REQUEST_TAG < header.tag < link.highest_tag
        and NO_REPLY <= header.reply <= MOST_BULK
    ):
        end_job(b"a packet from another node has a malformed header")
    serving = declare(Serving)
    serving.records, serving.end = _packet + sizeof(Header), _packet + length
    serving.indices, serving.asked = _indices, header.reply
    serving.room = max(0, min(header.reply, link.packet_size))
    reply: pointer[Reply] = NULL
    if header.reply != NO_REPLY:
        reply = cast(pointer[Reply], allocate(sizeof(Reply) + serving.room))
    serving.reply = cast(p_char, reply + 1) if reply else NULL
    if not apply_records(address(serving)):
        end_job(b"a packet from another node has a malformed record")
    if serving.bulk_put:
        nbytes: cython.int = serving.bulk_size
        tag: cython.int = header.tag + 1
        request: pointer[Handle] = address(_request)
        succeed(mpi.Irecv(serving.bulk_put, nbytes, BYTE, header.source, tag, link.comm, request))
        _awaited, _held_reply = _BULK_DATA, reply
    else:
        _answer(reply, serving.bulk_get)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _answer(reply: pointer[Reply], bulk: p_char) -> cython.void:
    """Count the packet as applied, and send its reply if it has one."""
    global _replies
    fetch_add(address(link.applied), 1, RELAXED)
    if reply:
        thread_fence(SEQ_CST)  # what is confirmed must be visible to all PEs of this node
        header: pointer[Header] = cast(pointer[Header], _packet)
        data: p_char = bulk if bulk else cast(p_char, reply + 1)
        request: pointer[Handle] = address(reply.request)
        succeed(mpi.Isend(data, header.reply, BYTE, header.source, header.tag, link.comm, request))
        reply.next, _replies = _replies, reply


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _finish_replies() -> cython.void:
    place: pointer[pointer[Reply]] = address(_replies)
    while place[0]:
        reply: pointer[Reply] = place[0]
        if completed(address(reply.request)):
            place[0] = reply.next
            free(reply)
        else:
            place = address(reply.next)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _lock() -> cython.void:
    while swap(address(_busy), 1, ACQUIRE):
        sched_yield()
