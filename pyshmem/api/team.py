"""Teams: ordered subsets of the PEs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from pyshmem import errors
from pyshmem.arguments import teams
from pyshmem.arguments.teams import Config
from pyshmem.job import JOB, TeamCore, TeamHandle

if TYPE_CHECKING:
    from mpi4py import MPI

    from pyshmem.api.context import Ctx

__all__ = ["TEAM_INVALID", "TEAM_SHARED", "TEAM_WORLD", "Team", "active_set"]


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
    def _of(cls, core: TeamCore | None) -> Self:
        team = cls.__new__(cls)
        team._core = core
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
        teams.destroy(self._core)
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
        return Team._of(teams.split_strided(JOB.team(self), start, stride, size, config, kwargs))

    def split_2d(
        self, xrange: int, xconfig: Config | None = None, yconfig: Config | None = None
    ) -> tuple[Team, Team]:
        """Lay the PEs out in rows of ``xrange``, and return the teams of this PE's row and column.

        The last row may be short. All PEs of this team call it.
        """
        row, column = teams.split_2d(JOB.team(self), xrange, xconfig, yconfig)
        return Team._of(row), Team._of(column)

    @classmethod
    def from_comm(cls, comm: MPI.Intracomm) -> Team:
        """Make the team of a communicator's processes, in its order. Only they call this.

        The communicator stays the caller's, and carries none of the team's traffic.
        """
        return cls._of(teams.from_comm(comm))

    @property
    def comm(self) -> MPI.Intracomm:
        """An mpi4py communicator of the team's PEs, in its order, for the caller's own messages.

        The first use is collective over the team. ``destroy`` frees it.
        """
        return teams.comm_of(JOB.team(self))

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
        return teams.translate_pe(JOB.team(self), pe, JOB.team(team))

    def create_ctx(self, options: int = 0) -> Ctx:
        """Make a context that uses this team's PE numbers. No other PE has to call."""
        from pyshmem.api.context import Ctx

        return Ctx.create(options, self)


def active_set(start: int, log_stride: int, size: int) -> Team:
    """Return the group of the PEs ``start``, ``start + 2**log_stride`` and so on, for ``team=``.

    Only its ``size`` members call this, and it lasts until ``finalize``. A broadcast on it leaves
    the root's target alone.
    """
    return Team._of(teams.active_set(start, log_stride, size))


_PREDEFINED = (JOB.world, JOB.shared)
TEAM_WORLD = Team._of(JOB.world)
TEAM_SHARED = Team._of(JOB.shared)
TEAM_INVALID = Team()
