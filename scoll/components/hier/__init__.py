"""The component for groups over several nodes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoll.checking.codes import mix
from scoll.components.hier.module import SERVED, HierModule
from scoll.components.mpi import Mpi
from scoll.components.sm import Sm
from scoll.core.component import Component
from scoll.core.group import Group
from scoll.core.module import Module
from scoll.core.router import enable_together
from scoll.errors import ConfigError, ExhaustedError
from scoll.params import Param, Settings, bounded, size

CHUNK_SIZE = Param(
    "SCOLL_HIER_CHUNK_SIZE",
    bounded(size, 4096, 2**62),
    2 << 20,
    "most bytes of a broadcast or reduction that cross the network at a time",
)
COMBINE_SIZE = Param(
    "SCOLL_HIER_COMBINE_SIZE",
    size,
    4096,
    "bytes in a block up to which alltoalls go by the leaders",
)


class Hier(Component):
    """Shared memory inside each node and MPI between their leaders, so data crosses a link once."""

    name = "hier"
    default_priority = 85
    default_np = 3
    params = (CHUNK_SIZE, COMBINE_SIZE)

    def query(self, group: Group, settings: Settings) -> Module | None:
        if group.on_one_node() or not group.shares_a_node():
            return None
        return _Levels(group, settings)


class Layout(NamedTuple):
    """The members of a group by node. Nodes are numbered in the order of their first members."""

    node: int  # this member's
    node_of: NDArray[np.intc]  # each member's
    ranks: NDArray[np.intc]  # of all members, node by node
    firsts: NDArray[np.intc]  # where each node begins in ``ranks``, and where the last ends

    @classmethod
    def of(cls, group: Group) -> Layout:
        """Work a group's layout out."""
        nodes = group.of_members(group.world.nodes)
        leaders = np.full(group.world.size, group.size, np.intc)  # by the job's number for a node
        np.minimum.at(leaders, nodes, np.arange(group.size, dtype=np.intc))
        leader_of = leaders[nodes]
        leading = leader_of == np.arange(group.size, dtype=np.intc)
        node_of = (leading.cumsum(dtype=np.intc) - 1)[leader_of]
        ranks = np.argsort(node_of, kind="stable").astype(np.intc)
        firsts = np.append(np.flatnonzero(leading[ranks]), group.size).astype(np.intc)
        return cls(int(node_of[group.rank]), node_of, ranks, firsts)


class _Levels(HierModule):
    """Splits the group by node. The first member of each is its leader."""

    def __init__(self, group: Group, settings: Settings) -> None:
        super().__init__(settings[CHUNK_SIZE], settings[COMBINE_SIZE])
        self._group, self._settings = group, settings
        self._levels: list[tuple[Group, Module]] = []

    def operations(self) -> list[str]:
        # Nothing would be spared the crossing in a scan that hops between nodes.
        return [name for name in SERVED if name != "scan" or self._group.nodes_in_runs()]

    def enable(self) -> None:
        node, _, ranks, firsts = layout = Layout.of(self._group)
        try:
            inside = self._level(ranks[firsts[node] : firsts[node + 1]], Sm())
            between = self._level(ranks[firsts[:-1]], Mpi())
        except ConfigError, ExhaustedError:  # which all members have, so that they can try again
            self.disable()
            raise
        self.connect(layout, inside, between)

    def _level(self, ranks: NDArray[np.intc], component: Sm | Mpi) -> tuple[Group, Module] | None:
        """Enable a component among ``ranks``, if they are several and this member is one of them.

        All members of the whole group call this, to learn whether it worked everywhere.
        """
        whole = self._group
        if len(ranks) == 1 or whole.rank not in ranks:
            enable_together(whole, None)
            return None
        key = mix(whole.call_log.key, 1)
        group = Group(whole.world, whole.members[ranks].tolist(), key, whole.call_log)
        module = component.query(group, self._settings)
        assert module is not None
        try:
            enable_together(whole, module)
        except ConfigError, ExhaustedError:
            group.free()
            raise
        self._levels.append((group, module))
        return group, module

    def disable(self) -> None:
        while self._levels:
            group, module = self._levels.pop()
            module.disable()
            group.free()
