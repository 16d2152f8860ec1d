"""The component for groups inside one node."""

import functools
from typing import Any

from scoll.components.sm.module import SmModule
from scoll.components.sm.ring import MOST_MEMBERS, SLOT_BYTES
from scoll.core.component import Component
from scoll.core.group import Group
from scoll.core.module import Module
from scoll.params import Param, Settings, bounded, integer, size

RADIX = Param(
    "SCOLL_SM_RADIX",
    bounded(integer, 2, 64),
    8,
    "most members whose flags one member reads in a step",
)
DIRECT_SIZE = Param(
    "SCOLL_SM_DIRECT_SIZE",
    bounded(size, 64, 2**62),
    8 << 10,
    "bytes in a block from which symmetric arrays are reached without staging",
)
STAGE_SIZE = Param(
    "SCOLL_SM_STAGE_SIZE", bounded(size, 4096, SLOT_BYTES), SLOT_BYTES, "bytes staged in one step"
)
STREAM_SIZE = Param(
    "SCOLL_SM_STREAM_SIZE",
    size,
    8 << 10,
    "bytes in a block from which streaming stores are tried",
)
UNCACHED_SIZE: Param[int | None] = Param(
    "SCOLL_SM_UNCACHED_SIZE",
    size,
    None,
    "bytes in a block from which no cache holds the arrays; unset, half a core's last cache",
)
KERNEL_SIZE: Param[int | None] = Param(
    "SCOLL_SM_KERNEL_SIZE",
    size,
    None,
    "bytes in a block from which the kernel copies an alltoall or collect of ordinary arrays; "
    "unset, three quarters of a core's last cache",
)


class Sm(Component):
    """Loads and stores on shared memory, for groups inside one node."""

    name = "sm"
    default_priority = 90
    default_np = 2
    params = (RADIX, DIRECT_SIZE, STAGE_SIZE, STREAM_SIZE, UNCACHED_SIZE, KERNEL_SIZE)

    def query(self, group: Group, settings: Settings) -> Module | None:
        if not (1 < group.size <= MOST_MEMBERS and group.on_one_node()):
            return None
        return SmModule(group, *_values(settings))


@functools.lru_cache(1)
def _values(settings: Settings) -> list[Any]:
    """Read the parameters once for all teams."""
    params: tuple[Param[Any], ...] = Sm.params
    return [settings[param] for param in params]
