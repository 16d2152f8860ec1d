# cython: language_level=3
"""Making calls inside the node and between the leaders, as parts of a call of the whole group.

A collective is a numbered list of phases for each level. Its function is called again and again,
and goes through the lists from the top: ``due`` skips the phases that are over, and aims the
level's call for a new one. The leader of a node is its first member.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import Py_ssize_t, address, p_char, pointer
from cython.cimports.scoll.call import BROADCAST, aim
from cython.cimports.scoll.platform.copy import copy
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.scoll.components.hier.levels import Call, Hierarchy, Level


def restart(hier: pointer[Hierarchy]) -> cython.void:
    """Begin both lists of phases anew."""
    hier.inside.phase = hier.between.phase = 0


def due(
    level: pointer[Level],
    phase: cython.int,
    call: pointer[Call],
    operation: cython.int,
    target: p_char,
    source: p_char,
    nbytes: Py_ssize_t,
) -> cython.bint:
    """Tell whether a phase has yet to end. If it has yet to begin, aim its call at root 0."""
    if level.phase > phase:
        return False
    if not level.running:
        level.phase, level.call = phase, call[0]
        level.call.rank, level.call.size, level.call.root = level.rank, level.size, 0
        aim(address(level.call), operation, target, source, nbytes)
    return True


def run(level: pointer[Level]) -> cython.int:
    """Advance the call of the phase that is due. For a member that is alone, it is a copy."""
    status: cython.int = OK
    if level.module:
        status = level.module.advance(level.module.context, address(level.call))
    else:
        copy(level.call.target, level.call.source, level.call.nbytes)
    level.running = status != OK
    level.phase += status == OK
    return status


def spread(
    hier: pointer[Hierarchy],
    phase: cython.int,
    call: pointer[Call],
    data: p_char,
    nbytes: Py_ssize_t,
) -> cython.int:
    """Advance a phase in which the leader broadcasts inside its node."""
    inside: pointer[Level] = address(hier.inside)
    return run(inside) if due(inside, phase, call, BROADCAST, data, data, nbytes) else OK
