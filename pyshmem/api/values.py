# cython: language_level=3
# mypy: disable-error-code="overload-overlap"
"""Collectives that take a scalar, a list or any array, and return the result. Nothing is pickled.

Arrays must have the same dtype on all PEs, but for the length of strings. Scalars and lists need
not: an integer on one PE and a float on another give floats, and ``[]`` suits any rows.

``out`` is an array with the result's dtype and shape, which is filled and returned. Each PE may
give one or not. Where other PEs decide how many rows come it may have more, and then its first
rows are returned. One that does not fit raises an error after the collective, on that PE alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, overload

from cython import declare
from cython.cimports.pyshmem.arguments import bcast as broadcasting
from cython.cimports.pyshmem.arguments import exchange as exchanging
from cython.cimports.pyshmem.arguments import integers, rows
from cython.cimports.pyshmem.arguments import scatter as scattering
from cython.cimports.pyshmem.arguments.results import set_up
from cython.cimports.pyshmem.arguments.task import Task, new_task
from cython.cimports.scoll.checking.call_log import Kind

from pyshmem import call_kinds
from pyshmem.arguments.task import startable

if TYPE_CHECKING:
    from numpy import float64, int64
    from numpy.typing import NDArray

    from pyshmem.api.team import Team
    from pyshmem.api.types import Array, Element, Index, Sendable, Values

__all__ = ["allgather", "alltoallv", "bcast", "exchange", "gather", "scatter"]

_BCAST = declare(Kind, call_kinds.BCAST)
_ALLGATHER = declare(Kind, call_kinds.ALLGATHER)
_GATHER = declare(Kind, call_kinds.GATHER)
_SCATTER = declare(Kind, call_kinds.SCATTER)
_ALLTOALLV = declare(Kind, call_kinds.ALLTOALLV)
_EXCHANGE = declare(Kind, call_kinds.EXCHANGE)


@overload
def bcast(
    x: Sendable | None, root: Index, team: Team | None = ..., *, out: Array | None = ...
) -> Sendable: ...
@overload
def bcast(
    x: Sequence[int] | None, root: Index, team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[int64]: ...
@overload
def bcast(
    x: Sequence[float] | None, root: Index, team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[float64]: ...
@overload
def bcast(
    x: Values | None, root: Index, team: Team | None = ..., *, out: Array | None = ...
) -> Array: ...
@startable
def bcast(
    x: Values | None, root: Index, team: Team | None = None, *, out: Array | None = None
) -> Any:
    """Return a copy of the ``x`` of PE ``root``. What the others give, such as None, is ignored."""
    task: Task = new_task(team)
    set_up(task, _BCAST, integers.member(task.team, root, "root"), out)
    return broadcasting.bcast(task, x, task.root)


@overload
def allgather(
    x: NDArray[Element] | Element, team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[Element]: ...
@overload
def allgather(
    x: int | Sequence[int], team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[int64]: ...
@overload
def allgather(
    x: float | Sequence[float], team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[float64]: ...
@overload
def allgather(x: Values, team: Team | None = ..., *, out: Array | None = ...) -> Array: ...
@startable
def allgather(x: Values, team: Team | None = None, *, out: Array | None = None) -> Array:
    """Return every PE's ``x``, joined along the first axis, whose lengths may differ.

    A scalar counts as one element. If a value fits no dtype, such as ``2**64`` or a string that
    ends in NUL, the result is an array of objects.
    """
    task: Task = new_task(team)
    set_up(task, _ALLGATHER, -1, out)
    return rows.gather(task, x)


@overload
def gather(
    x: NDArray[Element] | Element, root: Index, team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[Element] | None: ...
@overload
def gather(
    x: int | Sequence[int], root: Index, team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[int64] | None: ...
@overload
def gather(
    x: float | Sequence[float], root: Index, team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[float64] | None: ...
@overload
def gather(
    x: Values, root: Index, team: Team | None = ..., *, out: Array | None = ...
) -> Array | None: ...
@startable
def gather(
    x: Values, root: Index, team: Team | None = None, *, out: Array | None = None
) -> Array | None:
    """Return on PE ``root`` what ``allgather`` would. The others get None, and ignore ``out``."""
    task: Task = new_task(team)
    set_up(task, _GATHER, integers.member(task.team, root, "root"), out)
    return rows.gather(task, x)


@overload
def scatter(
    x: NDArray[Element] | None,
    root: Index,
    team: Team | None = ...,
    *,
    counts: Values | None = ...,
    out: Array | None = ...,
) -> NDArray[Element]: ...
@overload
def scatter(
    x: Sequence[int] | None,
    root: Index,
    team: Team | None = ...,
    *,
    counts: Values | None = ...,
    out: Array | None = ...,
) -> NDArray[int64]: ...
@overload
def scatter(
    x: Sequence[float] | None,
    root: Index,
    team: Team | None = ...,
    *,
    counts: Values | None = ...,
    out: Array | None = ...,
) -> NDArray[float64]: ...
@overload
def scatter(
    x: Values | None,
    root: Index,
    team: Team | None = ...,
    *,
    counts: Values | None = ...,
    out: Array | None = ...,
) -> Array: ...
@startable
def scatter(
    x: Values | None,
    root: Index,
    team: Team | None = None,
    *,
    counts: Values | None = None,
    out: Array | None = None,
) -> Array:
    """Return this PE's rows of the ``x`` of PE ``root``.

    They are shared out as by ``np.array_split``, or with ``counts[i]`` rows for PE i. The ``x`` and
    ``counts`` of the other PEs are ignored.
    """
    task: Task = new_task(team)
    set_up(task, _SCATTER, integers.member(task.team, root, "root"), out)
    return scattering.scatter(task, x, counts)


@overload
def alltoallv(
    x: NDArray[Element], counts: Values, team: Team | None = ..., *, out: Array | None = ...
) -> tuple[NDArray[Element], NDArray[int64]]: ...
@overload
def alltoallv(
    x: Sequence[int], counts: Values, team: Team | None = ..., *, out: Array | None = ...
) -> tuple[NDArray[int64], NDArray[int64]]: ...
@overload
def alltoallv(
    x: Sequence[float], counts: Values, team: Team | None = ..., *, out: Array | None = ...
) -> tuple[NDArray[float64], NDArray[int64]]: ...
@overload
def alltoallv(
    x: Values, counts: Values, team: Team | None = ..., *, out: Array | None = ...
) -> tuple[Array, NDArray[int64]]: ...
@startable
def alltoallv(
    x: Values, counts: Values, team: Team | None = None, *, out: Array | None = None
) -> tuple[Array, Array]:
    """Send the first ``counts[0]`` rows of ``x`` to PE 0, the next ``counts[1]`` to PE 1, etc.

    Return the rows that arrive, in the order of their senders, and how many came from each.
    The dtype is that which ``allgather`` would give.
    """
    task: Task = new_task(team)
    set_up(task, _ALLTOALLV, -1, out)
    return rows.alltoallv(task, x, counts)


@overload
def exchange(
    items: NDArray[Element], pe: Values, team: Team | None = ..., *, out: Array | None = ...
) -> tuple[NDArray[Element], NDArray[int64]]: ...
@overload
def exchange(
    items: Sequence[int], pe: Values, team: Team | None = ..., *, out: Array | None = ...
) -> tuple[NDArray[int64], NDArray[int64]]: ...
@overload
def exchange(
    items: Sequence[float], pe: Values, team: Team | None = ..., *, out: Array | None = ...
) -> tuple[NDArray[float64], NDArray[int64]]: ...
@overload
def exchange(
    items: Values, pe: Values, team: Team | None = ..., *, out: Array | None = ...
) -> tuple[Array, NDArray[int64]]: ...
@startable
def exchange(
    items: Values, pe: Values, team: Team | None = None, *, out: Array | None = None
) -> tuple[Array, Array]:
    """Send row i of ``items`` to PE ``pe[i]``, or with one number as ``pe``, all rows to that PE.

    Return what ``alltoallv`` does. Each sender's rows stay in their order.
    """
    task: Task = new_task(team)
    set_up(task, _EXCHANGE, -1, out)
    return exchanging.exchange(task, items, pe)
