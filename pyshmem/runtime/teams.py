# cython: language_level=3, annotation_typing=False
"""The job's live teams: making and ending them."""

import functools
from collections import Counter
from collections.abc import Sequence

from pyshmem import call_kinds
from pyshmem.job import TeamCore
from scoll import Group
from scoll.checking.codes import mix
from scoll.core.world import World
from scoll.selection import Selector

WORLD_KEY, SHARED_KEY, _SPLIT, _ACTIVE_SET, _FROM_COMM = range(1, 6)


class Teams:
    """The live teams by key, a number that all members work out alike without any message."""

    def __init__(self, world: World, selector: Selector, debug: bool) -> None:
        self.world = world
        self._selector = selector
        self._debug = debug
        self._live: dict[int, TeamCore] = {}
        self._made_from_comm: Counter[int] = Counter()

    def add(self, group: Group, core: TeamCore | None = None) -> TeamCore:
        """Make the team of a group."""
        core = core or TeamCore()
        core.attach(self._selector.route(group))
        self._live[group.call_log.key] = core
        if self._debug:
            members = group.members.tolist()
            self.world.log(f"team of PEs {members}: {core.router.components()}")
        return core

    def split(self, parent: TeamCore, ranks: range, which: int, num_contexts: int) -> TeamCore:
        """Make team number ``which`` of the parent's latest call."""
        members = parent.router.group.select(ranks)
        key = mix(mix(_SPLIT, parent.router.call_log.hash), which)
        core = self.add(Group(self.world, members, key))
        core.num_contexts = num_contexts
        return core

    def active_set(self, members: range) -> TeamCore:
        """Return the one active set with these members."""
        key = _key(_ACTIVE_SET, members[0], members[-1], len(members))
        if key not in self._live:
            self.add(Group(self.world, members, key), TeamCore(permanent=True, active_set=True))
        return self._live[key]

    def from_members(self, members: Sequence[int]) -> TeamCore:
        """Make a team that only its members know of."""
        key = _key(_FROM_COMM, *members)
        self._made_from_comm[key] += 1
        core = self.add(
            Group(self.world, members, _key(_FROM_COMM, self._made_from_comm[key], *members))
        )
        core.confirm(call_kinds.FROM_COMM)
        return core

    def destroy(self, core: TeamCore) -> None:
        """End a team, once its members have checked that they made the same calls."""
        core.confirm(call_kinds.DESTROY)
        self._close(core)

    def confirm_all(self) -> None:
        """Check the calls of every team that has made any. The order of keys cannot deadlock."""
        for _, core in sorted(self._live.items()):
            if core.router.used() or core.router.queue is not None:
                core.confirm(call_kinds.FINALIZE)

    def close_all(self) -> None:
        """End every team."""
        for _, core in sorted(self._live.items()):
            self._close(core)

    def abandon_all(self) -> list[object]:
        """Invalidate every team but free nothing. Return what has to be kept alive."""
        routers = [core.router for core in self._live.values()]
        for core in self._live.values():
            core.router.stop_requests()
            core.comm = None
            core.attach(None)
        return routers

    def _close(self, core: TeamCore) -> None:
        del self._live[core.router.call_log.key]
        if core.comm:  # the user may have freed it
            core.comm.Free()
        core.comm = None
        core.router.close()
        core.attach(None)


def _key(*numbers: int) -> int:
    return functools.reduce(mix, numbers)
