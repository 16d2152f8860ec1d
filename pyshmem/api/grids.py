# cython: language_level=3
"""Collectives for N-dimensional arrays that are spread over the PEs in blocks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cython.cimports.pyshmem.arguments import redistribute as redistribution
from cython.cimports.pyshmem.arguments.halo import HaloCore
from cython.cimports.pyshmem.arguments.task import Task, new_task

from pyshmem.arguments import halo_plan
from pyshmem.arguments.task import startable

if TYPE_CHECKING:
    import numpy as np

    from pyshmem.api.team import Team
    from pyshmem.api.types import Buffer, Index

__all__ = ["Halo", "redistribute"]


@startable
def redistribute(
    target: Buffer, source: Buffer, split: Index, join: Index, team: Team | None = None
) -> None:
    """Cut each PE's ``source`` along the axis ``split``, and join what arrives along ``join``.

    This is the transpose of a parallel FFT: an array that was spread over the PEs along ``join``
    is afterwards spread along ``split``. The PEs' blocks may have any lengths, 0 too, such as
    those of ``np.array_split``: each gets as much along ``split`` as its ``target`` is long.
    Lengths that do not add up raise ``SizeError`` on every PE, and nothing is written. If
    ``split`` and ``join`` are one axis, each source is cut as by ``np.array_split``.

    Inside a node it is one copy if all targets, or all sources, are symmetric.
    """
    task: Task = new_task(team)
    return redistribution.redistribute(task, target, source, split, join)


class Halo:
    """The exchange of ghost cells for an array that is spread over a grid of PEs.

    ``array`` is this PE's block, with ``width`` ghost cells at both ends of each axis. ``grid``
    has the number of PEs along each axis, in C order: PE p is at ``np.unravel_index(p, grid)``.
    ``width`` and ``periodic`` are one value, or one for each axis. With ``corners``, the ghost
    cells on edges and corners are filled too, from the diagonal neighbours. Ghost cells that lie
    beyond the end of an axis that is not periodic are left alone.

    Blocks may differ in length along an axis, if the PEs at one place on that axis agree. A
    block's interior must be at least ``width`` long. Any writable array will do; inside a node a
    symmetric one gets its large faces in one copy. Making a ``Halo`` is collective, as allocating
    is. It keeps its array alive, and needs no freeing.
    """

    __slots__ = ("_core",)

    def __init__(
        self,
        array: Buffer,
        grid: Index | Sequence[Index],
        width: Index | Sequence[Index] = 1,
        periodic: bool | Sequence[bool] = True,
        corners: bool | np.bool_ = False,
        team: Team | None = None,
    ) -> None:
        self._core = halo_plan.plan(array, grid, width, periodic, corners, team)

    @startable
    def exchange(self) -> None:
        """Fill this PE's ghost cells from its neighbours' interiors.

        All PEs of the team call this, but each waits only for its neighbours, and no barrier is
        needed before or after. Under ``start``, the caller may meanwhile read the interior, and
        write what lies more than ``width`` inside it.
        """
        core: HaloCore = self._core
        task: Task = new_task(core.handle)
        return core.exchange(task)
