"""The component for groups of one."""

from scoll.algorithms import ChannelModule
from scoll.algorithms.channel import Channel
from scoll.core.component import Component
from scoll.core.group import Group
from scoll.core.module import Module
from scoll.params import Settings


class Self(Component):
    """A local copy, for groups of one member."""

    name = "self"
    default_priority = 100

    def query(self, group: Group, settings: Settings) -> Module | None:
        if group.size > 1:
            return None
        module = ChannelModule(large_size=2**62)
        module.channel = Channel(group)  # with nobody to send to, every algorithm just copies
        return module
