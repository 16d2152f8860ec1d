"""An ordered set of PEs, with what modules need to set themselves up among them."""

from __future__ import annotations

import mmap
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from scoll.checking.call_log import CallLog
from scoll.core.group_base import GroupBase
from scoll.errors import ExhaustedError
from scoll.platform.mpi_library import FIRST_CALL_TAG, FIRST_GROUP_TAG
from scoll.platform.segment import Segment, Ticket

if TYPE_CHECKING:
    from mpi4py import MPI

    from scoll.core.world import World


class Group(GroupBase):
    """The members of a team, seen by one of them.

    ``pes[rank]`` is a member's PE number in the job. All members give the same ``key``, which no
    other live group has. A group that a module makes for its own use shares the ``call_log`` of
    the group that it serves. Whatever has an entry for each member is made at its first use.
    """

    _comm: MPI.Intracomm | None = None

    def __init__(
        self, world: World, pes: Sequence[int], key: int, call_log: CallLog | None = None
    ) -> None:
        super().__init__(world, pes, call_log or CallLog(key, self))
        self._key = key
        if call_log is None:
            world.call_logs[key] = self.call_log

    @cached_property
    def members(self) -> NDArray[np.intc]:
        """Each member's PE number."""
        pes = self.pes
        if isinstance(pes, range):
            return np.arange(pes.start, pes.stop, pes.step, dtype=np.intc)
        return np.array(pes, np.intc)

    @cached_property
    def world_ranks(self) -> list[int]:
        """Each member's rank in ``COMM_WORLD``."""
        return list(map(int, self.of_members(self.world.world_ranks)))

    @cached_property
    def nodes(self) -> list[int]:
        """A number for each member that those who share memory have in common."""
        return list(map(int, self.of_members(self.world.nodes)))

    def of_members(self, table: NDArray[np.int32]) -> NDArray[np.int32]:
        """Return the members' entries in a table of the job's PEs, as a view if that can be."""
        if isinstance(self.pes, range):
            return table[self.pes.start :: self.pes.step][: self.size]
        return table[self.members]

    @cached_property
    def _ranks(self) -> dict[int, int]:
        return {pe: rank for rank, pe in enumerate(self.pes)}

    def rank_of(self, pe: int) -> int:
        """Return the rank of a PE, or -1 if it is not a member."""
        if isinstance(self.pes, range):
            return self.pes.index(pe) if pe in self.pes else -1
        return self._ranks.get(pe, -1)

    def select(self, ranks: range) -> Sequence[int]:
        """Return the PE numbers of some members."""
        return self.pes[ranks.start :: ranks.step][: len(ranks)]

    def on_one_node(self) -> bool:
        """Tell whether all members share memory."""
        if not self.world.spans_nodes:
            return True
        if self.size > self.world.widest_node + 1:
            return False
        nodes = self.of_members(self.world.nodes)
        return bool((nodes == nodes[0]).all())

    def shares_a_node(self) -> bool:
        """Tell whether any two members share memory."""
        if isinstance(self.pes, range) and abs(self.pes.step) > self.world.widest_node:
            return False
        nodes = self.of_members(self.world.nodes)
        return self.size > 1 and (nodes[0] == nodes[1] or self.count_nodes() < self.size)

    def nodes_in_runs(self) -> bool:
        """Tell whether the members of each node have consecutive ranks."""
        if isinstance(self.pes, range) and self.world.nodes_in_runs:
            return True
        return _runs(self.of_members(self.world.nodes)) == self.count_nodes()

    def count_nodes(self) -> int:
        """Return the number of nodes that have a member."""
        return _runs(np.sort(self.of_members(self.world.nodes)))

    @property
    def comm(self) -> MPI.Intracomm:
        """The communicator for modules, in the members' order. The first use is collective."""
        if self._comm is None:
            self._comm = self.new_comm()
        return self._comm

    def new_comm(self) -> MPI.Intracomm:
        """Make a communicator in which each member has its rank. Only the members call this."""
        from mpi4py import MPI

        tag = FIRST_GROUP_TAG + self._key % (FIRST_CALL_TAG - FIRST_GROUP_TAG)
        group = self.mpi_group()
        # MPI's group object has been known to lose track of the calling process.
        trusted = self.all(group.Get_rank() == self.rank)
        comm, problem = None, "Another PE got none"
        try:
            comm = self.world.comm.Create_group(group, tag) if trusted else self._reordered(tag)
        except MPI.Exception as error:
            problem = f"MPI said: {error}"
        finally:
            group.Free()
        if not self.all(comm is not None):
            if comm is not None:
                comm.Free()
            raise ExhaustedError(
                f"MPI made no communicator for a team of {self.size} PEs. Its supply is limited "
                f"(to about 2,000 in MPICH): destroy the teams that are done. {problem}"
            )
        return MPI.Intracomm(comm)

    def mpi_group(self) -> Any:
        """Return the members as an MPI group, which the caller frees."""
        return self._include(self.pes)

    def _reordered(self, tag: int) -> MPI.Comm:
        """Join the members in the job's own order, then sort them by the ranks of our table."""
        group = self._include(sorted(self.pes))
        unordered = self.world.comm.Create_group(group, tag)
        group.Free()
        comm = unordered.Split(0, self.rank)
        unordered.Free()
        return comm

    def _include(self, pes: Sequence[int]) -> MPI.Group:
        everyone = self.world.comm.Get_group()
        if isinstance(pes, range) and len(pes) > 1:
            group = everyone.Range_incl([(pes[0], pes[-1], pes.step)])
        else:
            group = everyone.Incl(list(pes))
        everyone.Free()
        return group

    def share_memory(self, size: int, align: int = mmap.PAGESIZE) -> Segment:
        """Map one new segment in all members, who are on one node. The caller may ``seal`` it."""
        if self.size == 1 and not self.world.can_share:
            return Segment(size, align)
        segment, problem = None, "another PE could not"
        try:
            segment = Segment.create(size, align) if self.rank == 0 else None
            if segment and self.world.by_socket:
                segment.offer()
        except OSError as error:
            segment, problem = None, str(error)
        ticket = Ticket(*self.gather(*(segment.ticket if segment else (0, -1, 0)))[0])
        try:
            if self.rank and ticket.owner:
                segment = Segment.attach(ticket, size, align)
        except OSError as error:
            problem = str(error)
        mapped = self.all(segment is not None)
        if segment:
            segment.withdraw()
        if not mapped or segment is None:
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


def _runs(numbers: NDArray[np.int32]) -> int:
    """Count the runs of equal numbers."""
    return 1 + int(np.count_nonzero(numbers[1:] != numbers[:-1]))
