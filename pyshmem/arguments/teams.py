# cython: language_level=3, annotation_typing=False
"""From the arguments of the calls that make and end teams, to the teams themselves."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from cython.cimports.pyshmem.arguments import contexts, integers

from pyshmem import call_kinds, errors
from pyshmem.job import JOB, TeamCore

Config = Mapping[str, int]


def split_strided(
    parent: TeamCore, start: int, stride: int, size: int | None, *configs: Config | None
) -> TeamCore | None:
    """Return the new team, or None on a PE that is left out."""
    start, stride = integers.member(parent, start, "start"), integers.whole(stride, "stride")
    if size is None:
        size = len(range(start, parent.size if stride > 0 else -1, stride)) if stride else 1
    size = integers.at_least(1, size, "size")
    if not 0 <= start + stride * (size - 1) < parent.size or (stride == 0 and size > 1):
        raise errors.ArgumentError(
            f"start={start}, stride={stride} and size={size} do not name {size} different "
            f"PEs from 0 to {parent.size - 1}"
        )
    num_contexts = one_setting("num_contexts", *configs)
    parent.sync(call_kinds.SPLIT_STRIDED, size, start, stride)
    ranks = range(start, start + (stride or 1) * size, stride or 1)
    return JOB.teams.split(parent, ranks, 0, num_contexts) if parent.rank in ranks else None


def split_2d(
    parent: TeamCore, xrange: int, xconfig: Config | None, yconfig: Config | None
) -> tuple[TeamCore, TeamCore]:
    """Return the teams of this PE's row and column."""
    width = integers.at_least(1, xrange, "xrange")
    xcontexts = one_setting("num_contexts", xconfig)
    ycontexts = one_setting("num_contexts", yconfig)
    parent.sync(call_kinds.SPLIT_2D, width)
    (y, x), ranks = divmod(parent.rank, width), range(parent.size)
    row = JOB.teams.split(parent, ranks[y * width :][:width], 2 * y, xcontexts)
    return row, JOB.teams.split(parent, ranks[x::width], 2 * x + 1, ycontexts)


def from_comm(comm: Any) -> TeamCore:
    """Return a new team of a communicator's processes."""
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
    return JOB.teams.from_members(members)


def active_set(start: int, log_stride: int, size: int) -> TeamCore:
    """Return the one active set with these arguments."""
    world = JOB.team(None)
    stride = 2 ** int(min(integers.at_least(0, log_stride, "log_stride"), 32))
    members = range(integers.member(world, start, "start"), world.size, stride)
    if len(members) < integers.at_least(1, size, "size"):
        raise errors.ArgumentError(f"the active set runs past the last PE, {world.size - 1}")
    if world.rank not in members[:size]:
        raise errors.ArgumentError(
            f"PE {world.rank} is not in the active set; only members make it"
        )
    return JOB.teams.active_set(members[:size])


def destroy(team: TeamCore | None) -> None:
    """End a team, unless it is invalid, has ended, or lasts until ``finalize``."""
    if team is not None and team.router is not None and not team.permanent:
        contexts.release()
        JOB.teams.destroy(team)


def comm_of(team: TeamCore) -> Any:
    """Return the user's communicator of a team, which the first call makes."""
    if not team.comm:
        team.confirm(call_kinds.COMM)
        team.comm = team.router.group.new_comm()
    return team.comm


def translate_pe(team: TeamCore, pe: int | None, other: TeamCore) -> int:
    """Return the number in ``other`` of a team's member, by default this PE, or -1."""
    rank = team.rank if pe is None else integers.member(team, pe, "pe")
    return other.router.group.rank_of(team.pe_of(rank))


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
        if config is None:
            continue
        if not isinstance(config, (dict, Mapping)):
            raise errors.ArgumentTypeError(f"config must be a dict such as {{{name!r}: 2}}")
        for key, value in config.items():
            if str(key).strip().lower() != name:
                raise errors.ArgumentError(f"the one setting here is {name}, not {key!r}")
            count = integers.at_least(0, value, name)
    return count
