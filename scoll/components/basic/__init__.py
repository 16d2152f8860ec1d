"""The component that needs nothing but put and signal."""

from collections.abc import Mapping

from scoll.algorithms import ALGORITHMS, ChannelModule
from scoll.components.basic.channel import PutChannel
from scoll.core.component import Component
from scoll.core.group import Group
from scoll.core.module import Module
from scoll.params import Param, Settings, choice, size

LARGE_SIZE = Param(
    "SCOLL_BASIC_LARGE_SIZE", size, 64 << 10, "bytes in a block from which auto takes the ring"
)
CHOICES = {
    operation: Param(
        f"SCOLL_BASIC_{operation.upper()}_ALG",
        choice("auto", *named),
        "auto",
        f"auto, or one of: {', '.join(named)}",
    )
    for operation, named in ALGORITHMS.items()
}


class Basic(Component):
    """Trees, rings and doubling over put and signal, for any group."""

    name = "basic"
    default_priority = 75
    params = (LARGE_SIZE, *CHOICES.values())

    def query(self, group: Group, settings: Settings) -> Module:
        chosen = {operation: settings[param] for operation, param in CHOICES.items()}
        return _BasicModule(group, settings[LARGE_SIZE], chosen)


class _BasicModule(ChannelModule):
    def __init__(self, group: Group, large_size: int, chosen: Mapping[str, str]) -> None:
        super().__init__(large_size, chosen)
        self._group = group

    def enable(self) -> None:
        self.channel = self._channel = PutChannel(self._group)

    def disable(self) -> None:
        self._channel.close()
