# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Messages between the members of a group: all that the algorithms know of a transport.

A message is only ever received by a member whose call log has the sender's hash. Members that made
different calls therefore wait, until the deadlock detector compares their call logs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.scoll.platform import libmpi, waiting
from cython.cimports.scoll.platform.status import checked

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.channel import MOST_PENDING, SCRATCH_BYTES, Transfer

cnp.import_array()

# MPI counts are ints, and a long transfer must not look like one long wait.
_PIECE = declare(Py_ssize_t, 1 << 26)


class Channel:
    """Posts up to ``MOST_PENDING`` transfers, then waits for them.

    Subclasses carry them. This class itself serves a lone member, who posts none.
    """

    def __init__(self, group: Any) -> None:
        self.rank, self.size, self.pes = group.rank, group.size, group.members
        self.call_log = group.call_log
        self.pending = 0
        self._scratch: Any = None

    def scratch(self) -> p_char:
        """Return ``SCRATCH_BYTES`` of private memory."""
        if self._scratch is None:
            self._scratch = np.empty(SCRATCH_BYTES, np.uint8)
        return cnp.PyArray_BYTES(cast(cnp.ndarray, self._scratch))

    def send(self, data: p_char, nbytes: Py_ssize_t, member: cython.int) -> cython.int:
        return self.post(data, nbytes, member, True)

    def receive(self, data: p_char, nbytes: Py_ssize_t, member: cython.int) -> cython.int:
        return self.post(data, nbytes, member, False)

    def post(
        self, data: p_char, nbytes: Py_ssize_t, member: cython.int, sending: cython.bint
    ) -> cython.int:
        if self.pending == MOST_PENDING:
            raise OverflowError("an algorithm posted too many transfers without waiting")
        transfer: pointer[Transfer] = address(self.transfers[self.pending])
        transfer[0] = Transfer(data=data, nbytes=nbytes, member=member, sending=sending, request=0)
        self.pending += 1
        return self.start(transfer)

    def start(self, transfer: pointer[Transfer]) -> cython.int:
        """Begin a transfer, if this channel can before ``wait``."""
        return 0

    def wait(self) -> cython.int:
        """Complete the posted transfers. Those in one direction finish in their order."""
        return 0


class MpiChannel(Channel):
    """Point-to-point MPI, with the hash as the tag.

    ``comm`` is the group's own communicator, or the job's, in which ranks are PE numbers.
    """

    def __init__(self, group: Any, comm: Any) -> None:
        Channel.__init__(self, group)
        self.comm = comm.handle
        self.by_pe = comm is group.world.comm
        self.tags = group.world.highest_tag - libmpi.FIRST_CALL_TAG

    def start(self, transfer: pointer[Transfer]) -> cython.int:
        piece: cython.int = min(transfer.nbytes, _PIECE)
        peer: cython.int = self.pes[transfer.member] if self.by_pe else transfer.member
        tag: cython.int = libmpi.FIRST_CALL_TAG + ((self.call_log.hash >> 32) * self.tags >> 32)
        function = libmpi.mpi.Isend if transfer.sending else libmpi.mpi.Irecv
        request: pointer[libmpi.Handle] = address(transfer.request)
        checked(
            libmpi.check(function(transfer.data, piece, libmpi.BYTE, peer, tag, self.comm, request))
        )
        transfer.data += piece
        transfer.nbytes -= piece
        return 0

    def wait(self) -> cython.int:
        index: cython.int
        transfer: pointer[Transfer]
        while self.pending:
            posted: cython.int = self.pending
            for index in range(posted):
                transfer = address(self.transfers[index])
                wait: waiting.Wait = waiting.begin(
                    cast(cython.p_void, self.call_log), self.pes[transfer.member]
                )
                wait.driving = True
                while checked(libmpi.test(address(transfer.request))):
                    checked(waiting.pause(address(wait)))
            self.pending = 0
            for index in range(posted):  # the next pieces of the long ones
                transfer = address(self.transfers[index])
                if transfer.nbytes:
                    self.post(transfer.data, transfer.nbytes, transfer.member, transfer.sending)
        return 0
