"""Teams: ordered subsets of the PEs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self

from pyshmem import call_kinds, errors
from pyshmem.arguments import contexts, integers
from pyshmem.job import JOB, TeamCore, TeamHandle

if TYPE_CHECKING:
    from mpi4py import MPI

    from pyshmem.api.context import Ctx

__all__ = ["TEAM_INVALID", "TEAM_SHARED", "TEAM_WORLD", "Team", "active_set"]

Config = Mapping[str, int]


class Team(TeamHandle):
    """A handle to a team. ``Team()`` is the invalid one, which is false; ``Team(t)`` is an alias.

    Leaving a ``with`` block destroys the team.
    """

    def __init__(self, team: Team | None = None) -> None:
        if team is not None and not isinstance(team, Team):
            raise errors.ArgumentTypeError(
                f"team must be a Team or None, not {type(team).__name__}"
            )
        super().__init__(None if team is None else team._core)

    @classmethod
    def _of(cls, core: TeamCore, num_contexts: int | None = None) -> Self:
        team = cls()
        team._core = core
        if num_contexts is not None:
            core.num_contexts = num_contexts
        return team

    def _identity(self) -> TeamCore | None:
        core = self._core
        return core if core is not None and (core.router or core in _PREDEFINED) else None

    def __bool__(self) -> bool:
        return self._identity() is not None

    def __eq__(self, other: object) -> bool:
        return self._identity() is other._identity() if isinstance(other, Team) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        if self and self._core.router:
            return f"<Team: PE {self._core.rank} of {self._core.size}>"
        return "<Team: before init>" if self else "<Team: invalid>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        # The others may not have had the exception, so waiting for them could hide it.
        if kind is None:
            self.destroy()
        elif self._core not in _PREDEFINED:
            self._core = None

    def destroy(self) -> None:
        """Destroy the team, with its contexts and its ``comm``. This is collective over the team.

        The predefined teams and active sets stay usable.
        """
        core = self._identity()
        if core is not None and not core.permanent:
            contexts.release()
            JOB.teams.destroy(core)
        if self is not TEAM_WORLD and self is not TEAM_SHARED:
            self._core = None

    def split_strided(
        self,
        start: int = 0,
        stride: int = 1,
        size: int | None = None,
        config: Config | None = None,
        **kwargs: int,
    ) -> Team:
        """Make the team of this one's PEs ``start``, ``start + stride`` and so on.

        It has ``size`` PEs, by default as many as there are. All PEs of this team call it, and
        those left out get the invalid team. The one key of ``config`` is ``num_contexts``.
        """
        core = JOB.team(self)
        start, stride = integers.member(core, start, "start"), integers.whole(stride, "stride")
        if size is None:
            size = len(range(start, core.size if stride > 0 else -1, stride)) if stride else 1
        size = integers.at_least(1, size, "size")
        if not 0 <= start + stride * (size - 1) < core.size or (stride == 0 and size > 1):
            raise errors.ArgumentError(
                f"start={start}, stride={stride} and size={size} do not name {size} different "
                f"PEs from 0 to {core.size - 1}"
            )
        count = one_setting("num_contexts", config, kwargs)
        core.sync(call_kinds.SPLIT_STRIDED, size, start, stride)
        ranks = range(start, start + (stride or 1) * size, stride or 1)
        return Team._of(JOB.teams.split(core, ranks, 0), count) if core.rank in ranks else Team()

    def split_2d(
        self, xrange: int, xconfig: Config | None = None, yconfig: Config | None = None
    ) -> tuple[Team, Team]:
        """Lay the PEs out in rows of ``xrange``, and return the teams of this PE's row and column.

        The last row may be short. All PEs of this team call it.
        """
        core = JOB.team(self)
        xrange = integers.at_least(1, xrange, "xrange")
        xcontexts, ycontexts = (
            one_setting("num_contexts", xconfig),
            one_setting("num_contexts", yconfig),
        )
        core.sync(call_kinds.SPLIT_2D, xrange)
        (y, x), ranks = divmod(core.rank, xrange), range(core.size)
        row = JOB.teams.split(core, ranks[y * xrange :][:xrange], 2 * y)
        column = JOB.teams.split(core, ranks[x::xrange], 2 * x + 1)
        return Team._of(row, xcontexts), Team._of(column, ycontexts)

    @classmethod
    def from_comm(cls, comm: MPI.Intracomm) -> Team:
        """Make the team of a communicator's processes, in its order. Only they call this.

        The communicator stays the caller's, and carries none of the team's traffic.
        """
        from mpi4py import MPI

        JOB.check()
        check_comm(comm)
        theirs, ours = comm.Get_group(), JOB.teams.world.comm.Get_group()
        members = theirs.Translate_ranks(None, ours)
        theirs.Free()
        ours.Free()
        members[comm.Get_rank()] = JOB.world.rank  # MPI's groups may lose the calling process
        if MPI.UNDEFINED in members:
            raise errors.ArgumentError("comm has processes that are not PEs of this job")
        return cls._of(JOB.teams.from_members(members))

    @property
    def comm(self) -> MPI.Intracomm:
        """An mpi4py communicator of the team's PEs, in its order, for the caller's own messages.

        The first use is collective over the team. ``destroy`` frees it.
        """
        core = JOB.team(self)
        if not core.comm:
            core.confirm(call_kinds.COMM)
            core.comm = core.router.group.new_comm()
        return core.comm

    def components(self) -> dict[str, str | None]:
        """Name the component that serves each operation on this team."""
        return JOB.team(self).router.components()

    def get_config(self) -> dict[str, int]:
        """Return the settings that the team was made with."""
        return {"num_contexts": JOB.team(self).num_contexts}

    def translate_pe(self, pe: int | None = None, team: Team | None = None) -> int:
        """Return the number in ``team`` of this team's PE ``pe``, or -1 if it is not there.

        The defaults are this PE and the world.
        """
        core, other = JOB.team(self), JOB.team(team)
        member = core.pe_of(core.rank if pe is None else integers.member(core, pe))
        return other.router.group.rank_of(member)

    def create_ctx(self, options: int = 0) -> Ctx:
        """Make a context that uses this team's PE numbers. No other PE has to call."""
        from pyshmem.api.context import Ctx

        return Ctx.create(options, self)


def active_set(start: int, log_stride: int, size: int) -> Team:
    """Return the group of the PEs ``start``, ``start + 2**log_stride`` and so on, for ``team=``.

    Only its ``size`` members call this, and it lasts until ``finalize``. A broadcast on it leaves
    the root's target alone.
    """
    world = JOB.team(None)
    stride = 1 << min(integers.at_least(0, log_stride, "log_stride"), 32)
    members = range(integers.member(world, start, "start"), world.size, stride)
    if len(members) < integers.at_least(1, size, "size"):
        raise errors.ArgumentError(f"the active set runs past the last PE, {world.size - 1}")
    if world.rank not in members[:size]:
        raise errors.ArgumentError(
            f"PE {world.rank} is not in the active set; only members make it"
        )
    return Team._of(JOB.teams.active_set(members[:size]))


def check_comm(comm: Any) -> None:
    """Refuse what is not a live intracommunicator."""
    from mpi4py import MPI

    if not isinstance(comm, MPI.Comm):
        raise errors.ArgumentTypeError(
            f"comm must be an mpi4py communicator, not {type(comm).__name__}"
        )
    if not comm or comm.Is_inter():
        raise errors.ArgumentError("comm must be an intracommunicator that this process is in")


def one_setting(name: str, *configs: Config | None) -> int:
    """Return the last count that ``configs`` give for ``name``, their only key, or else 0."""
    count = 0
    for config in configs:
        if not isinstance(config, Mapping | None):
            raise errors.ArgumentTypeError(f"config must be a dict such as {{{name!r}: 2}}")
        for key, value in (config or {}).items():
            if str(key).strip().lower() != name:
                raise errors.ArgumentError(f"the one setting here is {name}, not {key!r}")
            count = integers.at_least(0, value, name)
    return count


_PREDEFINED = (JOB.world, JOB.shared)
TEAM_WORLD = Team._of(JOB.world)
TEAM_SHARED = Team._of(JOB.shared)
TEAM_INVALID = Team()
