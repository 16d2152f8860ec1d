# cython: language_level=3
"""Collectives on any Python objects: the only calls that pickle.

Every PE gets copies, of its own object too. Unpickling can run any code, so the PEs trust each
other. ``start`` pickles the object at once.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, TypeVar

from cython import declare
from cython.cimports.pyshmem.arguments import integers, objects
from cython.cimports.pyshmem.arguments.results import set_up
from cython.cimports.pyshmem.arguments.task import Task, new_task
from cython.cimports.scoll.checking.call_log import Kind

from pyshmem import call_kinds
from pyshmem.arguments.task import startable

if TYPE_CHECKING:
    from pyshmem.api.team import Team
    from pyshmem.api.types import Index

__all__ = ["allgather_object", "bcast_object", "gather_object"]

T = TypeVar("T")

_BCAST = declare(Kind, call_kinds.BCAST_OBJECT)
_GATHER = declare(Kind, call_kinds.GATHER_OBJECT)
_ALLGATHER = declare(Kind, call_kinds.ALLGATHER_OBJECT)


@startable
def bcast_object(obj: T | None, root: Index, team: Team | None = None) -> T:
    """Return the ``obj`` of PE ``root``. What the others give, such as None, is ignored."""
    task: Task = new_task(team)
    set_up(task, _BCAST, integers.member(task.team, root, "root"), None)
    return objects.bcast(task, obj)


@startable
def gather_object(obj: T, root: Index, team: Team | None = None) -> list[T] | None:
    """Return a list of every PE's ``obj`` on PE ``root``, and None on the others."""
    task: Task = new_task(team)
    set_up(task, _GATHER, integers.member(task.team, root, "root"), None)
    return objects.gather(task, obj)


@startable
def allgather_object(obj: T, team: Team | None = None) -> list[T]:
    """Return a list of every PE's ``obj``."""
    task: Task = new_task(team)
    set_up(task, _ALLGATHER, -1, None)
    return objects.gather(task, obj)
