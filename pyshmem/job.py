# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""What every call needs to know: whether the library runs, and what its handles stand for."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import Py_ssize_t, cast, declare

from pyshmem import call_kinds
from pyshmem.errors import ArgumentError, ArgumentTypeError, InvalidHandleError, NotInitializedError

if TYPE_CHECKING:
    from cython.cimports.pyshmem.job import Kind, Router, Transport

TRAFFIC = ("put", "get", "atomic")
_SYNC = declare(Kind, call_kinds.SYNC)


class TeamCore:
    """A team, which all its handles share. It is alive while it has a ``router``."""

    def __init__(self, permanent: bool = False) -> None:
        self.permanent = permanent
        self.router: Any = None
        self.comm: Any = None
        self.active_set = False
        self.num_contexts = 0

    def attach(self, router: Router | None) -> None:
        """Bring the team to life, or end it with None."""
        self.router = router
        if router is not None:
            self.rank, self.size = router.rank, router.size
            self.pes = self.members = router.group.members


class CtxCore:
    """A context, which all its handles share. It ends with its team, unless it is the default."""

    def __init__(self, team: TeamCore) -> None:
        self.team = team
        self.router = team.router
        self.destroyed = False

    def alive(self) -> cython.bint:
        """Tell whether the context can be used."""
        return not self.destroyed and (self.router is None or self.router is self.team.router)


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
        job.team(self).router.sync(_SYNC)


class CtxHandle:
    """The methods of ``Ctx`` that have to be quick."""

    def __init__(self, core: Any) -> None:
        self._core = core

    def fence(self) -> None:
        """Have the context's earlier puts and atomics reach each PE before its later ones."""
        job.context(self)
        job.transport.fence()

    def quiet(self) -> None:
        """Complete the context's puts, atomics and non-blocking gets."""
        job.context(self)
        job.transport.quiet()


class Job:
    """The state between ``init`` and the last ``finalize``."""

    def __init__(self) -> None:
        self.world, self.shared = TeamCore(permanent=True), TeamCore(permanent=True)
        self.teams: Any = None
        self.stop()

    def start(self, heap: Any, transport: Transport) -> None:
        """Open the library for calls."""
        self.heap, self.segment, self.transport = heap, heap.segment, transport
        self.base, self.size = heap.base, heap.stride
        self.running = True

    def disown(self) -> None:
        """Refuse calls in a forked child, but keep what it must not free."""
        self.running = False

    def stop(self) -> None:
        """Close the library for calls."""
        self.running = self.counting = False
        self.heap = self.segment = self.transport = self.teams = None
        self.base = self.size = 0

    def check(self) -> cython.int:
        """Refuse a call while the library is not running."""
        if not self.running:
            raise NotInitializedError(
                "pyshmem is not running: call pyshmem.init() first. "
                "It stops at the last finalize(), and does not run in a forked child"
            )
        return 0

    def team(self, handle: object) -> TeamCore:
        """Return the live team of a ``team`` argument."""
        self.check()
        if handle is None:
            return self.world
        if not isinstance(handle, TeamHandle):
            raise ArgumentTypeError(f"team must be a Team or None, not {type(handle).__name__}")
        core: TeamCore = cast(TeamHandle, handle)._core
        if core is None or core.router is None:
            raise InvalidHandleError(
                "the team is invalid or was destroyed. A split gives TEAM_INVALID to the PEs that "
                "it leaves out, so guard the call with 'if team:'"
            )
        return core

    def context(self, handle: object) -> TeamCore:
        """Return the team whose PE numbers go with a ``ctx`` argument."""
        self.check()
        if handle is None:
            return self.world
        if not isinstance(handle, CtxHandle):
            raise ArgumentTypeError(f"ctx must be a Ctx or None, not {type(handle).__name__}")
        core: CtxCore = cast(CtxHandle, handle)._core
        if core is None or not core.alive():
            raise InvalidHandleError("the context is invalid, or it or its team was destroyed")
        return core.team

    def numbering(self, ctx: object, team: object) -> TeamCore:
        """Return the team that numbers the PEs of a call which takes both arguments."""
        of_context: TeamCore = self.context(ctx)
        if team is None:
            return of_context
        if of_context is not self.world and of_context is not self.team(team):
            raise ArgumentError("ctx belongs to another team than the one given; give only one")
        return self.team(team)

    def count_in(self, traffic: Any) -> None:
        """Add messages and bytes to ``traffic[kind, pe]`` from now on, or stop with None."""
        self.counting = traffic is not None
        if self.counting:
            self.traffic = traffic

    def count(
        self, kind: cython.int, pe: cython.int, nbytes: Py_ssize_t, messages: Py_ssize_t = 1
    ) -> cython.int:
        """Count one-sided traffic, if that is on."""
        if self.counting:
            self.traffic[kind, pe, 0] += messages
            self.traffic[kind, pe, 1] += nbytes
        return 0


job = JOB = Job()


def my_pe() -> int:
    """Return this PE's number."""
    return job.team(None).rank


def n_pes() -> int:
    """Return the number of PEs."""
    return job.team(None).size
