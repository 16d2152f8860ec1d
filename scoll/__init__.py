"""A framework that routes each collective to the component of highest priority."""

from scoll.core.component import Component
from scoll.core.group import Group
from scoll.core.module import Module
from scoll.params import Param, Settings

__all__ = ["Component", "Group", "Module", "Param", "Settings"]
