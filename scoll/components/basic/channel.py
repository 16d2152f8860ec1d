# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Messages made of puts and signals.

Each member has one inbox, so its scratch does not grow with the square of the group. It invites
one sender at a time to fill it. A signal holds the call hash and a count of the pair's pieces.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, p_char, pointer, size_t
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.scoll.platform import waiting
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, load
from cython.cimports.scoll.platform.status import checked

from scoll.errors import ExhaustedError

if TYPE_CHECKING:
    from cython.cimports.scoll.components.basic.channel import Channel, ScratchAccess, Transfer

# The scratch holds the inbox, the word that says it is full, then each member's invitation.
_FULL = declare(Py_ssize_t, 1 << 16)
_INVITATIONS = declare(Py_ssize_t, _FULL + 64)
_WAITING = declare(cython.int, 0)
_MOVED = declare(cython.int, 1)
_DONE = declare(cython.int, 2)


class PutChannel(Channel):
    """Making one is collective."""

    def __init__(self, group: Any) -> None:
        Channel.__init__(self, group)
        self.port = group.world.scratch
        self.access = cast(pointer[ScratchAccess], cast(size_t, self.port.access))
        offset = self.port.reserve(_INVITATIONS + 8 * self.size)
        offsets = [row[0] for row in group.gather(-1 if offset is None else offset)]
        self.offsets = np.array(offsets, np.int64)
        if -1 in offsets:
            self.close()
            raise ExhaustedError("the basic component has no scratch left; destroy finished teams")
        self.own = cast(p_char, cast(size_t, self.port.base + offset))
        self.sent, self.received = np.zeros((2, self.size), np.uint64)
        self.invited, self.pending = False, 0

    def close(self) -> None:
        """Give the scratch back."""
        if self.offsets[self.rank] >= 0:
            self.port.release(self.offsets[self.rank], _INVITATIONS + 8 * self.size)

    def signal(self, count: uint64_t) -> uint64_t:
        return self.call_log.hash + count

    def wait(self) -> cython.int:
        first = declare(cython.int[2], [0, 0])  # the first unfinished receive, and send
        wait: waiting.Wait = waiting.begin(cast(cython.p_void, self.call_log), -1)
        sending: cython.int
        while first[0] < self.pending or first[1] < self.pending:
            moved: cython.bint = False
            for sending in range(1, -1, -1):
                if first[sending] == self.pending:
                    continue
                transfer: pointer[Transfer] = address(self.transfers[first[sending]])
                state: cython.int = _DONE
                if transfer.sending == sending:
                    state = self.try_send(transfer) if sending else self.try_receive(transfer)
                    wait.peer = self.pes[transfer.member]
                first[sending] += state == _DONE
                moved |= state != _WAITING
            if moved:
                wait = waiting.begin(cast(cython.p_void, self.call_log), -1)
            else:
                checked(waiting.pause(address(wait)))
        self.pending = 0
        return 0

    def try_send(self, transfer: pointer[Transfer]) -> cython.int:
        peer: cython.int = transfer.member
        signal: uint64_t = self.signal(self.sent[peer] + 1)
        if load(cast(pointer[uint64_t], self.own + _INVITATIONS) + peer, ACQUIRE) != signal:
            return _WAITING
        self.sent[peer] += 1
        nbytes: Py_ssize_t = min(transfer.nbytes, _FULL)
        inbox: Py_ssize_t = self.offsets[peer]
        full: uint64_t = signal + (cast(uint64_t, self.rank) << 40)
        self.access.put_signal(self.pes[peer], inbox, transfer.data, nbytes, inbox + _FULL, full)
        return _advance(transfer, nbytes)

    def try_receive(self, transfer: pointer[Transfer]) -> cython.int:
        peer: cython.int = transfer.member
        signal: uint64_t = self.signal(self.received[peer] + 1)
        if not self.invited:
            self.invited = True
            word: Py_ssize_t = self.offsets[peer] + _INVITATIONS + 8 * self.rank
            self.access.put_signal(self.pes[peer], 0, self.own, 0, word, signal)
        full: uint64_t = signal + (cast(uint64_t, peer) << 40)
        if load(cast(pointer[uint64_t], self.own + _FULL), ACQUIRE) != full:
            return _WAITING
        self.received[peer] += 1
        self.invited = False
        nbytes: Py_ssize_t = min(transfer.nbytes, _FULL)
        copy(transfer.data, self.own, nbytes)
        return _advance(transfer, nbytes)


@cython.cfunc
@cython.exceptval(check=False)
def _advance(transfer: pointer[Transfer], nbytes: Py_ssize_t) -> cython.int:
    transfer.data += nbytes
    transfer.nbytes -= nbytes
    return _MOVED if transfer.nbytes else _DONE
