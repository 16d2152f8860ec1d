# cython: language_level=3
"""Collectives that take a scalar, a list or any array, and return the result. Nothing is pickled.

Arrays must have the same dtype on all PEs, but for the length of strings. Scalars and lists need
not: an integer on one PE and a float on another give floats, and ``[]`` suits any rows.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cython.cimports.pyshmem.arguments import allreduce as reduction
from cython.cimports.pyshmem.arguments import bcast as broadcasting
from cython.cimports.pyshmem.arguments import integers, rows
from cython.cimports.pyshmem.arguments.collectives import op_index
from cython.cimports.pyshmem.arguments.task import Task, new_task

from pyshmem.arguments.task import startable

if TYPE_CHECKING:
    from pyshmem.api.team import Team
    from pyshmem.api.types import Array, Index, Values
    from pyshmem.constants import OP

__all__ = ["allgather", "allreduce", "alltoallv", "bcast"]


@startable
def allreduce(x: Values, op: OP | str = "sum", team: Team | None = None) -> Any:
    """Return the element-wise reduction of every PE's ``x``, which must agree in shape.

    A scalar gives a scalar, and a list an array. A sum of bools counts them. Python's integers
    never wrap: one by itself is exact at any size, and a list whose result does not fit int64
    raises ``ValueRangeError`` on every PE. NumPy's integers keep their dtype, as in ``reduce``.
    If ``x`` is an array with axes on one PE, it must be one on all.
    """
    task: Task = new_task(team)
    return reduction.allreduce(task, x, op_index(op))


@startable
def bcast(x: Values | None, root: Index, team: Team | None = None) -> Any:
    """Return a copy of the ``x`` of PE ``root``. What the others give, such as None, is ignored."""
    task: Task = new_task(team)
    return broadcasting.bcast(task, x, integers.member(task.team, root, "root"))


@startable
def allgather(x: Values, team: Team | None = None) -> Array:
    """Return every PE's ``x``, joined along the first axis, whose lengths may differ.

    A scalar counts as one element. If a value fits no dtype, such as ``2**64`` or a string that
    ends in NUL, the result is an array of objects.
    """
    task: Task = new_task(team)
    return rows.allgather(task, x)


@startable
def alltoallv(x: Values, counts: Values, team: Team | None = None) -> tuple[Array, Array]:
    """Send the first ``counts[0]`` rows of ``x`` to PE 0, the next ``counts[1]`` to PE 1, etc.

    Return the rows that arrive, in the order of their senders, and how many came from each.
    The dtype is that which ``allgather`` would give.
    """
    task: Task = new_task(team)
    return rows.alltoallv(task, x, counts)
