"""An ordered set of PEs, with what modules need to set themselves up among them."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scoll.checking.call_log import CallLog
from scoll.core.bootstrap import Bootstrap
from scoll.errors import ExhaustedError
from scoll.platform.libmpi import FIRST_CALL_TAG, FIRST_GROUP_TAG
from scoll.platform.segment import Segment, Ticket

if TYPE_CHECKING:
    from mpi4py import MPI

    from scoll.core.world import World


class Group:
    """The members of a team, seen by one of them.

    ``members[rank]`` is a member's PE number in the job. All members give the same ``key``, which
    no other live group has. A group that a module makes for its own use shares the ``call_log`` of
    the group that it serves.
    """

    def __init__(
        self, world: World, members: Sequence[int], key: int, call_log: CallLog | None = None
    ) -> None:
        self.world = world
        self.members: NDArray[np.intc] = np.array(members, np.intc)
        self.size = len(members)
        self.rank = members.index(world.rank)
        self.call_log = call_log or CallLog(key, self)
        self._key = key
        self._comm: MPI.Intracomm | None = None
        self._bootstrap = Bootstrap(self)
        if call_log is None:
            world.call_logs[key] = self.call_log

    @cached_property
    def world_ranks(self) -> list[int]:
        """Each member's rank in ``COMM_WORLD``."""
        return [self.world.world_ranks[pe] for pe in self.members.tolist()]

    @cached_property
    def ranks(self) -> dict[int, int]:
        """The rank of each PE that is a member."""
        return {pe: rank for rank, pe in enumerate(self.members.tolist())}

    @cached_property
    def nodes(self) -> list[int]:
        """A number for each member that those who share memory have in common."""
        return [self.world.nodes[pe] for pe in self.members.tolist()]

    @property
    def comm(self) -> MPI.Intracomm:
        """The communicator for modules, in the members' order. The first use is collective."""
        if self._comm is None:
            self._comm = self.new_comm()
        return self._comm

    def roll_call(self) -> None:
        """Wait until all members are in the call log's latest call, without using any module."""
        self._bootstrap.roll_call()

    def gather(self, *numbers: int) -> list[list[int]]:
        """Return the numbers that each member gave, without using any module."""
        rows: list[list[int]] = self._bootstrap.gather(numbers).tolist()
        return rows

    def new_comm(self) -> MPI.Intracomm:
        """Make a communicator in which each member has its rank. Only the members call this."""
        from mpi4py import MPI

        tag = FIRST_GROUP_TAG + self._key % (FIRST_CALL_TAG - FIRST_GROUP_TAG)
        group = self.mpi_group()
        # MPI's group object has been known to lose track of the calling process.
        trusted = all(row[0] for row in self.gather(group.Get_rank() == self.rank))
        try:
            comm = self.world.comm.Create_group(group, tag) if trusted else self._reordered(tag)
        except MPI.Exception as error:
            raise ExhaustedError(
                f"MPI made no communicator for a team of {self.size} PEs. Its supply is limited "
                f"(to about 2,000 in MPICH): destroy the teams that are done. MPI said: {error}"
            ) from None
        finally:
            group.Free()
        return MPI.Intracomm(comm)

    def mpi_group(self) -> Any:
        """Return the members as an MPI group, which the caller frees."""
        return self._include(self.members.tolist())

    def _reordered(self, tag: int) -> MPI.Comm:
        """Join the members in the job's own order, then sort them by the ranks of our table."""
        group = self._include(sorted(self.members.tolist()))
        unordered = self.world.comm.Create_group(group, tag)
        group.Free()
        comm = unordered.Split(0, self.rank)
        unordered.Free()
        return comm

    def _include(self, pes: list[int]) -> MPI.Group:
        everyone = self.world.comm.Get_group()
        group = everyone.Incl(pes)
        everyone.Free()
        return group

    def share_memory(self, size: int, align: int = mmap.PAGESIZE) -> Segment:
        """Map one new segment in all members, who are on one node. The caller may ``seal`` it."""
        if self.size == 1 and not self.world.can_share:
            return Segment(size, align)
        segment, problem = None, "another PE could not"
        try:
            segment = Segment.create(size, align) if self.rank == 0 else None
        except OSError as error:
            problem = str(error)
        ticket = Ticket(*self.gather(*(segment.ticket if segment else (0, -1, 0)))[0])
        try:
            if self.rank and ticket.owner:
                segment = Segment.attach(ticket, size, align)
        except OSError as error:
            problem = str(error)
        if not all(row[0] for row in self.gather(segment is not None)) or segment is None:
            raise ExhaustedError(f"{size:,} bytes of shared memory cannot be mapped: {problem}")
        return segment

    def free(self) -> None:
        """Give back the communicator."""
        if self._comm is not None:
            self._comm.Free()
            self._comm = None
        if self.call_log.owner is self:
            del self.world.call_logs[self._key]
            self.call_log.owner = None
