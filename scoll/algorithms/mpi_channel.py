# cython: language_level=3
"""A channel over point-to-point MPI, with the call's hash as the tag."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import Py_ssize_t, address, cast, declare, pointer
from cython.cimports.scoll.algorithms.channel import Carrier, Transfer, open_channel, post
from cython.cimports.scoll.call import Stall, pe_of
from cython.cimports.scoll.platform import mpi_library
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.scoll.algorithms.mpi_channel import Channel, MpiLink, Roster

# MPI counts are ints, and a long transfer must not look like one long wait.
_LONGEST_MESSAGE = declare(Py_ssize_t, 1 << 26)


def open_mpi_channel(
    channel: pointer[Channel],
    link: pointer[MpiLink],
    roster: pointer[Roster],
    world: Any,
    comm: Any,
) -> cython.int:
    """Set a channel up on the group's own communicator, or on the job's."""
    link.comm, link.by_pe, link.completed = comm.handle, comm is world.comm, 0
    link.tags = world.highest_tag - mpi_library.FIRST_CALL_TAG
    open_channel(channel, roster, Carrier(start=_start, test=_test), link)
    return 0


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _start(channel: pointer[Channel], transfer: pointer[Transfer]) -> cython.int:
    link: pointer[MpiLink] = cast(pointer[MpiLink], channel.context)
    nbytes: cython.int = min(transfer.nbytes, _LONGEST_MESSAGE)
    peer: cython.int = pe_of(channel.roster, transfer.member) if link.by_pe else transfer.member
    tag: cython.int = mpi_library.FIRST_CALL_TAG + ((channel.call.hash >> 32) * link.tags >> 32)
    code: cython.int = (mpi_library.mpi.Isend if transfer.sending else mpi_library.mpi.Irecv)(
        transfer.data, nbytes, mpi_library.BYTE, peer, tag, link.comm, address(transfer.handle)
    )
    transfer.data += nbytes
    transfer.nbytes -= nbytes
    return mpi_library.check(code)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _test(channel: pointer[Channel]) -> cython.int:
    link: pointer[MpiLink] = cast(pointer[MpiLink], channel.context)
    stall: pointer[Stall] = channel.call.stall
    transfer: pointer[Transfer]
    index: cython.int
    while channel.pending and not channel.failure:
        posted: cython.int = channel.pending
        while link.completed < posted:
            transfer = address(channel.transfers[link.completed])
            status: cython.int = mpi_library.test(address(transfer.handle))
            if status != OK:
                stall.peer, stall.driving = pe_of(channel.roster, transfer.member), True
                return status
            link.completed += 1
            stall.moved = True
        channel.pending = link.completed = 0
        for index in range(posted):  # the next messages of the long ones
            transfer = address(channel.transfers[index])
            if transfer.nbytes:
                post(channel, transfer.data, transfer.nbytes, transfer.member, transfer.sending)
    return channel.failure
