"""The component that needs nothing but put and signal."""

from scoll.algorithms import ALGORITHMS
from scoll.components.basic.module import BasicModule
from scoll.core.component import Component
from scoll.core.group import Group
from scoll.core.module import Module
from scoll.params import Param, Settings, choice, size

LARGE_SIZE = Param(
    "SCOLL_BASIC_LARGE_SIZE", size, 64 << 10, "bytes in a block from which bandwidth counts most"
)
CHOICES = {
    family: Param(
        f"SCOLL_BASIC_{family.upper()}_ALG",
        choice("auto", *named),
        "auto",
        f"auto, or one of: {', '.join(named)}",
    )
    for family, named in ALGORITHMS.items()
}


class Basic(Component):
    """Trees, rings and doubling over put and signal, for any group."""

    name = "basic"
    default_priority = 75
    params = (LARGE_SIZE, *CHOICES.values())

    def query(self, group: Group, settings: Settings) -> Module:
        chosen = {family: settings[param] for family, param in CHOICES.items()}
        return BasicModule(group, settings[LARGE_SIZE], chosen)
