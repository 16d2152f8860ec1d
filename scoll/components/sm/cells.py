# cython: language_level=3
"""An alltoall for data that has to be packed: straight into the ring's slots, and out of them.

``module`` is always an sm module that is enabled.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, Py_ssize_t, address, cast, p_char, pointer
from cython.cimports.scoll.components.sm.module import SmState
from cython.cimports.scoll.components.sm.ring import Ring, begin_step, data_of, meet, post
from cython.cimports.scoll.platform.intrinsics import stream_fence
from cython.cimports.scoll.platform.status import OK

if TYPE_CHECKING:
    from cython.cimports.scoll.components.sm.cells import Call, Cells, ModuleState


def largest_cell(module: pointer[ModuleState]) -> Py_ssize_t:
    """Return the most bytes that a member can give to each other one in a step."""
    ring: pointer[Ring] = address(cast(pointer[SmState], module.context).ring)
    return ring.stage_bytes // (ring.size - 1) & -64


def exchange_cells(
    module: pointer[ModuleState], call: pointer[Call], cells: pointer[Cells]
) -> cython.int:
    """Advance one step. The cells may be filled with streaming stores."""
    ring: pointer[Ring] = address(cast(pointer[SmState], module.context).ring)
    ring.hash, ring.stall = call.hash, call.stall
    spacing: Py_ssize_t = cells.nbytes + 63 & -64
    member: cython.int
    if not ring.stepping:
        slot: p_char = begin_step(ring, spacing * (ring.size - 1))
        for member in range(ring.size):
            if member != ring.rank:
                cells.fill(cells.context, member, slot + spacing * (member - (member > ring.rank)))
        stream_fence()
        post(ring)
        cells.fill(cells.context, ring.rank, NULL)
    status: cython.int = meet(ring)
    for member in range(ring.size if status == OK else 0):
        if member != ring.rank:
            cell: p_char = data_of(ring, member) + spacing * (ring.rank - (ring.rank > member))
            cells.drain(cells.context, member, cell)
    return status
