# cython: language_level=3
"""A channel made of puts and signals, and the module that runs the algorithms over it.

Each member has one inbox, so its scratch does not grow with the square of the group. It invites
one sender at a time to fill it. A signal holds the call hash and a count of the pair's chunks.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
import numpy as np
from cython import NULL, Py_ssize_t, address, cast, declare, pointer, size_t
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.scoll.algorithms.channel import Carrier, Channel, Transfer, open_channel
from cython.cimports.scoll.call import Stall, pe_of
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, load
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

from scoll.errors import ExhaustedError

if TYPE_CHECKING:
    from cython.cimports.scoll.components.basic.module import ChannelModule, PutLink, ScratchAccess

cnp.import_array()

# The scratch holds the inbox, the word that says it is full, then each member's invitation.
_INBOX_BYTES = declare(Py_ssize_t, 1 << 16)
_INVITATIONS = declare(Py_ssize_t, _INBOX_BYTES + 64)


class BasicModule(ChannelModule):
    """The basic component's module."""

    def enable(self) -> None:
        ChannelModule.enable(self)
        group, scratch = self.group, self.group.world.scratch
        offset = scratch.reserve(_INVITATIONS + 8 * group.size)
        self.tables = np.zeros((3, group.size), np.int64)
        self.tables[0] = group.gather_array(-1 if offset is None else offset)[:, 0]
        link: pointer[PutLink] = address(self.link)
        link.offsets = cast(pointer[int64_t], cnp.PyArray_DATA(self.tables))
        if -1 in self.tables[0]:
            self.disable()
            raise ExhaustedError("the basic component has no scratch left; destroy finished teams")
        link.access = cast(pointer[ScratchAccess], cast(size_t, scratch.access))
        link.own = link.access.base + cast(Py_ssize_t, offset)
        link.sent = cast(pointer[uint64_t], link.offsets + group.roster.size)
        link.received = link.sent + group.roster.size
        carrier: Carrier = Carrier(start=NULL, test=_test)
        open_channel(address(self.runner.channel), address(group.roster), carrier, link)

    def disable(self) -> None:
        ChannelModule.disable(self)
        offset = self.link.offsets[self.group.roster.rank]
        if offset >= 0:
            self.group.world.scratch.release(offset, _INVITATIONS + 8 * self.group.size)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _test(channel: pointer[Channel]) -> cython.int:
    """Move chunks of the first unfinished send and receive, for as long as either can."""
    link: pointer[PutLink] = cast(pointer[PutLink], channel.context)
    stall: pointer[Stall] = channel.call.stall
    sending: cython.int
    moved: cython.bint = True
    while moved:
        moved = False
        for sending in range(1, -1, -1):
            if link.unfinished[sending] == channel.pending:
                continue
            transfer: pointer[Transfer] = address(channel.transfers[link.unfinished[sending]])
            status: cython.int = OK
            if transfer.sending == sending:
                stall.peer, stall.driving = pe_of(channel.roster, transfer.member), False
                status = (_send_chunk if sending else _receive_chunk)(channel, transfer, stall.peer)
            if status == OK:
                moved = stall.moved = True
                link.unfinished[sending] += transfer.sending != sending or transfer.nbytes == 0
            elif status != IN_PROGRESS:
                return status
    if link.unfinished[0] < channel.pending or link.unfinished[1] < channel.pending:
        return IN_PROGRESS
    link.unfinished[0] = link.unfinished[1] = 0
    return OK


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _send_chunk(
    channel: pointer[Channel], transfer: pointer[Transfer], pe: cython.int
) -> cython.int:
    link: pointer[PutLink] = cast(pointer[PutLink], channel.context)
    peer: cython.int = transfer.member
    signal: uint64_t = channel.call.hash + link.sent[peer] + 1
    if load(cast(pointer[uint64_t], link.own + _INVITATIONS) + peer, ACQUIRE) != signal:
        return IN_PROGRESS
    nbytes: Py_ssize_t = min(transfer.nbytes, _INBOX_BYTES)
    inbox: Py_ssize_t = link.offsets[peer]
    full: uint64_t = signal + (cast(uint64_t, channel.roster.rank) << 40)
    status: cython.int = link.access.put_signal(
        pe, inbox, transfer.data, nbytes, inbox + _INBOX_BYTES, full
    )
    if status == OK:
        link.sent[peer] += 1
        transfer.data += nbytes
        transfer.nbytes -= nbytes
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _receive_chunk(
    channel: pointer[Channel], transfer: pointer[Transfer], pe: cython.int
) -> cython.int:
    link: pointer[PutLink] = cast(pointer[PutLink], channel.context)
    peer: cython.int = transfer.member
    signal: uint64_t = channel.call.hash + link.received[peer] + 1
    if not link.invited:
        word: Py_ssize_t = link.offsets[peer] + _INVITATIONS + 8 * channel.roster.rank
        status: cython.int = link.access.put_signal(pe, 0, NULL, 0, word, signal)
        if status != OK:
            return status
        link.invited = True
    full: uint64_t = signal + (cast(uint64_t, peer) << 40)
    if load(cast(pointer[uint64_t], link.own + _INBOX_BYTES), ACQUIRE) != full:
        return IN_PROGRESS
    link.received[peer] += 1
    link.invited = False
    nbytes: Py_ssize_t = min(transfer.nbytes, _INBOX_BYTES)
    copy(transfer.data, link.own, nbytes)
    transfer.data += nbytes
    transfer.nbytes -= nbytes
    return OK
