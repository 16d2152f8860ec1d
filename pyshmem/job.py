# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""What every call needs to know: whether the library runs, and what its handles stand for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.core.collectives import sync_as
from cython.cimports.pyshmem.core.failures import BAD_TEAM, NOT_RUNNING, raise_for
from cython.cimports.pyshmem.core.state import state
from cython.cimports.scoll import call

from pyshmem import call_kinds
from pyshmem.core import state as core_state
from pyshmem.errors import ArgumentTypeError

if TYPE_CHECKING:
    from cython.cimports.pyshmem.job import Kind, Router

_SYNC = declare(Kind, call_kinds.SYNC)


class TeamCore:
    """A team, which all its handles share. It is alive while it has a ``router``."""

    def __init__(self, permanent: bool = False, active_set: bool = False) -> None:
        self.permanent = permanent
        self.router: Any = None
        self.comm: Any = None
        self.num_contexts = 0
        self.state.active_set, self.state.owner = active_set, cast(cython.p_void, self)

    def attach(self, router: Router | None) -> None:
        """Bring the team to life, or end it with None."""
        self.router = router
        self.state.router = NULL if router is None else address(router.state)
        if router is not None:
            self.state.roster = router.group.roster
            self.rank, self.size = self.state.roster.rank, self.state.roster.size

    @property
    def address(self) -> int:
        """Where the ``TeamState`` is, which the core's collectives take."""
        return cast(cython.size_t, address(self.state))

    @property
    def members(self) -> Any:
        """An array of each member's PE number, which is made at its first use."""
        return self.router.group.members

    def pe_of(self, rank: cython.int) -> cython.int:
        """Return a member's PE number in the job."""
        return call.pe_of(address(self.state.roster), rank)

    def sync(
        self, kind: Kind, count: int64_t = 0, first: int64_t = 0, second: int64_t = 0
    ) -> cython.int:
        """Wait for all members, who must give the same arguments."""
        return raise_for(sync_as(address(self.state), kind.index, 0, count, first, second, True))

    def confirm(self, kind: Kind) -> cython.int:
        """Do as ``sync``, but without enabling a module just for that."""
        return raise_for(sync_as(address(self.state), kind.index, 0, 0, 0, 0, False))


class TeamHandle:
    """The methods of ``Team`` that have to be quick."""

    def __init__(self, core: Any) -> None:
        self._core = core

    def my_pe(self) -> int:
        """Return this PE's number in the team."""
        return job.team(self).rank

    def n_pes(self) -> int:
        """Return the number of PEs in the team."""
        return job.team(self).size

    def sync(self) -> None:
        """Wait until all PEs of the team have called this. It does not complete puts."""
        job.team(self).sync(_SYNC)


class Job:
    """The state between ``init`` and the last ``finalize``."""

    def __init__(self) -> None:
        self.world, self.shared = TeamCore(permanent=True), TeamCore(permanent=True)
        self.teams: Any = None
        self.stop()

    @property
    def running(self) -> bool:
        """Whether the library takes calls."""
        return state.running

    def start(self, heap: Any) -> None:
        """Note the heap of a library that is starting."""
        self.heap, self.segment = heap, heap.segment
        self.shared_start, self.shared_size = heap.segment.address, heap.segment.size

    def disown(self) -> None:
        """Refuse calls in a forked child, but keep what it must not free."""
        core_state.refuse_calls()

    def stop(self) -> None:
        """Close the library for calls."""
        core_state.stop()
        self.heap = self.segment = self.teams = None

    def check(self) -> cython.int:
        """Refuse a call while the library is not running."""
        return 0 if state.running else raise_for(NOT_RUNNING)

    def team(self, handle: object) -> TeamCore:
        """Return the live team of a ``team`` argument."""
        self.check()
        if handle is None:
            return self.world
        if not isinstance(handle, TeamHandle):
            raise ArgumentTypeError(f"team must be a Team or None, not {type(handle).__name__}")
        core: TeamCore = cast(TeamHandle, handle)._core
        if core is None or core.router is None:
            raise_for(BAD_TEAM)
        return core


job = JOB = Job()


def my_pe() -> int:
    """Return this PE's number."""
    return job.team(None).rank


def n_pes() -> int:
    """Return the number of PEs."""
    return job.team(None).size
