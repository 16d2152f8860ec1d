"""The component for groups over several nodes."""

import itertools

from scoll.checking.call_log import mix
from scoll.components.hier.module import HierModule
from scoll.components.mpi import Mpi
from scoll.components.sm import Sm
from scoll.core.component import Component
from scoll.core.group import Group
from scoll.core.module import Module
from scoll.params import Settings


class Hier(Component):
    """Shared memory inside each node and MPI between their leaders, so data crosses a link once."""

    name = "hier"
    default_priority = 85
    default_np = 3

    def query(self, group: Group, settings: Settings) -> Module | None:
        return _Levels(group, settings) if 1 < len(set(group.nodes)) < group.size else None


class _Levels(HierModule):
    """Splits the group by node. The first member of each is its leader."""

    def __init__(self, group: Group, settings: Settings) -> None:
        self.checks_calls = True
        self._group, self._settings = group, settings
        self._levels: list[tuple[Group, Module]] = []

    def slots(self) -> list[str]:
        # Nothing would be spared the crossing in an alltoall, or a scan that hops between nodes.
        nodes = self._group.nodes
        in_runs = len(list(itertools.groupby(nodes))) == len(set(nodes))
        return ["sync", "broadcast", "reduce", "collect", "fcollect", *["scan"] * in_runs]

    def enable(self) -> None:
        group = self._group
        by_node: dict[int, list[int]] = {}
        for rank, node in enumerate(group.nodes):
            by_node.setdefault(node, []).append(rank)
        nodes = list(by_node.values())
        own = by_node[group.nodes[group.rank]]
        inside = self._level(own, Sm()) if len(own) > 1 else None
        between = self._level([n[0] for n in nodes], Mpi()) if own[0] == group.rank else None
        self.connect(nodes, nodes.index(own), inside, between)

    def _level(self, ranks: list[int], component: Sm | Mpi) -> tuple[Group, Module]:
        whole = self._group
        key = mix(whole.call_log.key, 1)
        group = Group(whole.world, whole.members[ranks].tolist(), key, whole.call_log)
        module = component.query(group, self._settings)
        assert module is not None
        module.enable()
        self._levels.append((group, module))
        return group, module

    def disable(self) -> None:
        for group, module in reversed(self._levels):
            module.disable()
            group.free()
