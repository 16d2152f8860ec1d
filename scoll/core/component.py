"""What a component is: one object per process that offers a module for each group."""

from collections.abc import Sequence
from typing import Any, ClassVar

from scoll.core.group import Group
from scoll.core.module import Module
from scoll.params import Param, Settings, boolean, bounded, integer


class Component:
    """A way to run collectives.

    A subclass sets ``name`` and ``default_priority``, defines ``query``, and may list further
    parameters in ``params``. Another package registers it under the entry point group
    ``scoll.components``.
    """

    name: ClassVar[str]
    default_priority: ClassVar[int]
    default_np: ClassVar[int] = 1
    params: ClassVar[Sequence[Param[Any]]] = ()

    def __init__(self) -> None:
        prefix = f"SCOLL_{self.name.upper()}_"
        self.enable = Param(prefix + "ENABLE", boolean, True, f"whether {self.name} may be used")
        self.priority = Param(
            prefix + "PRIORITY", integer, self.default_priority, "the highest serves a call"
        )
        self.np = Param(
            prefix + "NP", bounded(integer, 0, 2**31), self.default_np, "fewest members it takes"
        )

    def parameters(self) -> list[Param[Any]]:
        """List every parameter of this component."""
        return [self.enable, self.priority, self.np, *self.params]

    def query(self, group: Group, settings: Settings) -> Module | None:
        """Offer a module for ``group``, or decline with None.

        This must not communicate or take resources, and all members must decide alike.
        """
        raise NotImplementedError(f"component {self.name} must define query")
