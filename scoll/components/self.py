"""The component for groups of one."""

from scoll.components.channel_module import ChannelModule
from scoll.core.component import Component
from scoll.core.group import Group
from scoll.core.module import Module
from scoll.params import Settings


class Self(Component):
    """A local copy, for groups of one member."""

    name = "self"
    default_priority = 100

    def query(self, group: Group, settings: Settings) -> Module | None:
        return ChannelModule(group, 2**62, {}) if group.size == 1 else None
