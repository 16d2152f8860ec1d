"""The component for groups over several nodes."""

from scoll.checking.codes import mix
from scoll.components.hier.module import HierModule
from scoll.components.mpi import Mpi
from scoll.components.sm import Sm
from scoll.core.component import Component
from scoll.core.group import Group
from scoll.core.module import Module
from scoll.core.router import enable_together
from scoll.errors import ConfigError, ExhaustedError
from scoll.params import Settings


class Hier(Component):
    """Shared memory inside each node and MPI between their leaders, so data crosses a link once."""

    name = "hier"
    default_priority = 85
    default_np = 3

    def query(self, group: Group, settings: Settings) -> Module | None:
        if group.on_one_node() or not group.shares_a_node():
            return None
        return _Levels(group, settings)


class _Levels(HierModule):
    """Splits the group by node. The first member of each is its leader."""

    def __init__(self, group: Group, settings: Settings) -> None:
        super().__init__()
        self._group, self._settings = group, settings
        self._levels: list[tuple[Group, Module]] = []

    def operations(self) -> list[str]:
        # Nothing would be spared the crossing in an alltoall, or a scan that hops between nodes.
        scan = ["scan"] if self._group.nodes_in_runs() else []
        return ["sync", "broadcast", "reduce", "collect", "fcollect", *scan]

    def enable(self) -> None:
        group = self._group
        by_node: dict[int, list[int]] = {}
        for rank, node in enumerate(group.nodes):
            by_node.setdefault(node, []).append(rank)
        nodes = list(by_node.values())
        own = by_node[group.nodes[group.rank]]
        try:
            inside = self._level(own, Sm())
            between = self._level([ranks[0] for ranks in nodes], Mpi())
        except (ConfigError, ExhaustedError):  # which all members have, so that they can try again
            self.disable()
            raise
        self.connect(nodes, nodes.index(own), inside, between)

    def _level(self, ranks: list[int], component: Sm | Mpi) -> tuple[Group, Module] | None:
        """Enable a component among ``ranks``, if they are several and this member is one of them.

        All members of the whole group call this, to learn whether it worked everywhere.
        """
        whole = self._group
        if len(ranks) == 1 or whole.rank not in ranks:
            enable_together(whole, None)
            return None
        key = mix(whole.call_log.key, 1)
        group = Group(whole.world, [whole.pes[rank] for rank in ranks], key, whole.call_log)
        module = component.query(group, self._settings)
        assert module is not None
        try:
            enable_together(whole, module)
        except (ConfigError, ExhaustedError):
            group.free()
            raise
        self._levels.append((group, module))
        return group, module

    def disable(self) -> None:
        while self._levels:
            group, module = self._levels.pop()
            module.disable()
            group.free()
