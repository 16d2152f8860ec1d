# cython: language_level=3
"""Arguments that stand for an integer: counts, PE numbers and members of enumerations.

``name`` is always the parameter's, for the message.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, Py_ssize_t, address
from cython.cimports.cpython.long import PyLong_AsLongAndOverflow

from pyshmem import errors

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.integers import TeamCore, clipped


def whole(number: object, name: str) -> Py_ssize_t:
    """Return an integer. One that is too large becomes the largest, for a range check to refuse."""
    overflow: cython.int = 0
    if type(number) is int:
        value: Py_ssize_t = PyLong_AsLongAndOverflow(number, address(overflow))
        if not overflow:
            return value
    elif not hasattr(number, "__index__"):
        raise errors.ArgumentTypeError(f"{name} must be an integer, not {type(number).__name__}")
    return clipped(number, NULL)


def at_least(least: Py_ssize_t, number: object, name: str) -> Py_ssize_t:
    """Return an integer that is ``least`` or more."""
    value: Py_ssize_t = whole(number, name)
    if value < least:
        raise errors.ArgumentError(f"{name} must be at least {least}, not {number}")
    return value


def member(team: TeamCore, pe: object, name: str = "pe") -> cython.int:
    """Return the number of a PE in its team."""
    rank: Py_ssize_t = whole(pe, name)
    if not 0 <= rank < team.size:
        raise errors.PEError(
            f"{name} is {pe}, but the team has {team.size} PEs, numbered 0 to {team.size - 1}"
        )
    return rank


def named(table: dict[Any, int], key: object, name: str) -> cython.int:
    """Look up a member of an enumeration, or its name in any case."""
    if isinstance(key, (str, int)):
        found = table.get(key)
        if found is None and isinstance(key, str):
            found = table.get(key.strip().lower())
        if found is not None:
            return found
    choices = ", ".join([choice for choice in table if isinstance(choice, str)])
    raise errors.ArgumentError(f"{name} is {key!r}, but must be one of: {choices}")
