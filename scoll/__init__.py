"""A framework that routes each collective to the component of highest priority."""

from scoll.group import Group
from scoll.interface import Component
from scoll.module import Module
from scoll.params import Param, Settings

__all__ = ["Component", "Group", "Module", "Param", "Settings"]
