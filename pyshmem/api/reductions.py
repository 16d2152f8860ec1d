# cython: language_level=3
# mypy: disable-error-code="overload-overlap"
"""Reductions of a scalar, a list or any array, which return the result. Nothing is pickled.

``x`` must agree in shape on all PEs, and if it is an array with axes on one, it must be one on all.
Dtypes and ``out`` are as in the other collectives on values, but an ``out`` that does not fit may
be refused at once, like any bad argument. A scalar gives a scalar, and a list an array.

``op`` is a member of ``OP`` or its name, any binary ufunc, or a function of two arrays. A function
gets whole arrays, from left to right in the order of the PEs, so it need not commute or associate;
nor need a ufunc. Such an op costs each PE that gets a result n - 1 calls and all n arrays' traffic.
Under ``start`` it may run in another thread. It must not call collectives.

A sum of bools counts them. With an op of ``OP``, Python's integers never wrap: one by itself is
exact at any size, and a list whose result does not fit int64 raises ``ValueRangeError``. NumPy's
integers keep their dtype, as in ``reduce``.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from cython import declare
from cython.cimports.pyshmem.arguments import allreduce as allreducing
from cython.cimports.pyshmem.arguments import extremes, integers, ops, reductions
from cython.cimports.pyshmem.arguments.results import set_up
from cython.cimports.pyshmem.arguments.task import Task, new_task
from cython.cimports.scoll.checking.call_log import Kind

from pyshmem import call_kinds
from pyshmem.arguments.task import startable

if TYPE_CHECKING:
    from numpy import bool_, float64, int64
    from numpy.typing import NDArray

    from pyshmem.api.team import Team
    from pyshmem.api.types import Array, Element, Index, Op, Operand, Pair, Scalar, Summand, Values
    from pyshmem.constants import OP

__all__ = ["allreduce", "argmax", "argmin", "reduce_scatter", "reduce_to", "scan"]

_ALLREDUCE = declare(Kind, call_kinds.ALLREDUCE)
_REDUCE_TO = declare(Kind, call_kinds.REDUCE_TO)
_REDUCE_SCATTER = declare(Kind, call_kinds.REDUCE_SCATTER)
_SCAN = declare(Kind, call_kinds.SCAN)
_EXCLUSIVE_SCAN = declare(Kind, call_kinds.EXCLUSIVE_SCAN)
_ARGMIN = declare(Kind, call_kinds.ARGMIN)
_ARGMAX = declare(Kind, call_kinds.ARGMAX)


@overload
def allreduce(
    x: Operand, op: Op = ..., team: Team | None = ..., *, out: Array | None = ...
) -> Operand: ...
@overload
def allreduce(
    x: NDArray[bool_], op: Op = ..., team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[bool_ | int64]: ...
@overload
def allreduce(
    x: bool_, op: Op = ..., team: Team | None = ..., *, out: Array | None = ...
) -> bool_ | int64: ...
@overload
def allreduce(
    x: Sequence[int], op: Op = ..., team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[int64]: ...
@overload
def allreduce(
    x: Sequence[float], op: Op = ..., team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[float64]: ...
@overload
def allreduce(
    x: Values, op: Op = ..., team: Team | None = ..., *, out: Array | None = ...
) -> Array: ...
@startable
def allreduce(
    x: Values, op: Op = "sum", team: Team | None = None, *, out: Array | None = None
) -> Any:
    """Return the element-wise reduction of every PE's ``x``."""
    if out is None and allreducing.needs_no_task(x, op):
        return allreducing.allreduce_at_once(x, op, team)
    task: Task = new_task(team)
    ops.choose(task, op)
    set_up(task, _ALLREDUCE, -1, out)
    return allreducing.allreduce(task, x)


@overload
def reduce_to(
    x: Operand, root: Index, op: Op = ..., team: Team | None = ..., *, out: Array | None = ...
) -> Operand | None: ...
@overload
def reduce_to(
    x: NDArray[bool_],
    root: Index,
    op: Op = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> NDArray[bool_ | int64] | None: ...
@overload
def reduce_to(
    x: bool_, root: Index, op: Op = ..., team: Team | None = ..., *, out: Array | None = ...
) -> bool_ | int64 | None: ...
@overload
def reduce_to(
    x: Sequence[int], root: Index, op: Op = ..., team: Team | None = ..., *, out: Array | None = ...
) -> NDArray[int64] | None: ...
@overload
def reduce_to(
    x: Sequence[float],
    root: Index,
    op: Op = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> NDArray[float64] | None: ...
@overload
def reduce_to(
    x: Values, root: Index, op: Op = ..., team: Team | None = ..., *, out: Array | None = ...
) -> Array | None: ...
@startable
def reduce_to(
    x: Values, root: Index, op: Op = "sum", team: Team | None = None, *, out: Array | None = None
) -> Any:
    """Return on PE ``root`` what ``allreduce`` would. The others get None, and ignore ``out``."""
    task: Task = new_task(team)
    ops.choose(task, op)
    set_up(task, _REDUCE_TO, integers.member(task.team, root, "root"), out)
    return reductions.reduce(task, x)


@overload
def reduce_scatter(
    x: NDArray[Summand],
    op: Op = ...,
    team: Team | None = ...,
    *,
    counts: Values | None = ...,
    out: Array | None = ...,
) -> NDArray[Summand]: ...
@overload
def reduce_scatter(
    x: NDArray[bool_],
    op: Op = ...,
    team: Team | None = ...,
    *,
    counts: Values | None = ...,
    out: Array | None = ...,
) -> NDArray[bool_ | int64]: ...
@overload
def reduce_scatter(
    x: Sequence[int],
    op: Op = ...,
    team: Team | None = ...,
    *,
    counts: Values | None = ...,
    out: Array | None = ...,
) -> NDArray[int64]: ...
@overload
def reduce_scatter(
    x: Sequence[float],
    op: Op = ...,
    team: Team | None = ...,
    *,
    counts: Values | None = ...,
    out: Array | None = ...,
) -> NDArray[float64]: ...
@overload
def reduce_scatter(
    x: Values,
    op: Op = ...,
    team: Team | None = ...,
    *,
    counts: Values | None = ...,
    out: Array | None = ...,
) -> Array: ...
@startable
def reduce_scatter(
    x: Values,
    op: Op = "sum",
    team: Team | None = None,
    *,
    counts: Values | None = None,
    out: Array | None = None,
) -> Array:
    """Return this PE's rows of what ``allreduce`` would.

    They are shared out as by ``np.array_split``, or with ``counts[i]`` rows for PE i. All PEs must
    give the same ``counts``, or all none.
    """
    task: Task = new_task(team)
    ops.choose(task, op)
    set_up(task, _REDUCE_SCATTER, -1, out)
    return reductions.reduce_scatter(task, x, counts)


@overload
def scan(
    x: Operand,
    op: OP | str = ...,
    exclusive: bool = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> Operand: ...
@overload
def scan(
    x: NDArray[bool_],
    op: OP | str = ...,
    exclusive: bool = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> NDArray[bool_ | int64]: ...
@overload
def scan(
    x: bool_,
    op: OP | str = ...,
    exclusive: bool = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> bool_ | int64: ...
@overload
def scan(
    x: Sequence[int],
    op: OP | str = ...,
    exclusive: bool = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> NDArray[int64]: ...
@overload
def scan(
    x: Sequence[float],
    op: OP | str = ...,
    exclusive: bool = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> NDArray[float64]: ...
@overload
def scan(
    x: Operand,
    op: Op = ...,
    exclusive: Literal[False] = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> Operand: ...
@overload
def scan(
    x: Operand,
    op: Op = ...,
    exclusive: bool = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> Operand | None: ...
@overload
def scan(
    x: Values,
    op: Op = ...,
    exclusive: Literal[False] = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> Array: ...
@overload
def scan(
    x: Values,
    op: Op = ...,
    exclusive: bool = ...,
    team: Team | None = ...,
    *,
    out: Array | None = ...,
) -> Array | None: ...
@startable
def scan(
    x: Values,
    op: Op = "sum",
    exclusive: bool = False,
    team: Team | None = None,
    *,
    out: Array | None = None,
) -> Any:
    """Return the reduction of the ``x`` of the PEs up to this one, or if ``exclusive``, before it.

    The first PE of an exclusive scan gets the op's identity: 0 for a sum, or the dtype's least
    value for a maximum. If there is none, as for a function, it gets None.
    """
    task: Task = new_task(team)
    ops.choose(task, op)
    set_up(task, _EXCLUSIVE_SCAN if exclusive else _SCAN, -1, out)
    return reductions.reduce(task, x)


@overload
def argmin(
    x: NDArray[Element], team: Team | None = ..., *, out: Pair | None = ...
) -> tuple[NDArray[Element], NDArray[int64]]: ...
@overload
def argmin(x: Scalar, team: Team | None = ..., *, out: Pair | None = ...) -> tuple[Scalar, int]: ...
@overload
def argmin(
    x: Sequence[int], team: Team | None = ..., *, out: Pair | None = ...
) -> tuple[NDArray[int64], NDArray[int64]]: ...
@overload
def argmin(
    x: Sequence[float], team: Team | None = ..., *, out: Pair | None = ...
) -> tuple[NDArray[float64], NDArray[int64]]: ...
@overload
def argmin(
    x: Values, team: Team | None = ..., *, out: Pair | None = ...
) -> tuple[Array, NDArray[int64]]: ...
@startable
def argmin(x: Values, team: Team | None = None, *, out: Pair | None = None) -> tuple[Any, Any]:
    """Return the least ``x`` of all PEs and the PE that has it, element by element.

    The lowest PE wins a tie, and as in NumPy, NaN wins over any number. ``out`` is a pair of
    arrays, the second of int64.
    """
    task: Task = new_task(team)
    set_up(task, _ARGMIN, -1, None)
    return extremes.find(task, x, out)


@overload
def argmax(
    x: NDArray[Element], team: Team | None = ..., *, out: Pair | None = ...
) -> tuple[NDArray[Element], NDArray[int64]]: ...
@overload
def argmax(x: Scalar, team: Team | None = ..., *, out: Pair | None = ...) -> tuple[Scalar, int]: ...
@overload
def argmax(
    x: Sequence[int], team: Team | None = ..., *, out: Pair | None = ...
) -> tuple[NDArray[int64], NDArray[int64]]: ...
@overload
def argmax(
    x: Sequence[float], team: Team | None = ..., *, out: Pair | None = ...
) -> tuple[NDArray[float64], NDArray[int64]]: ...
@overload
def argmax(
    x: Values, team: Team | None = ..., *, out: Pair | None = ...
) -> tuple[Array, NDArray[int64]]: ...
@startable
def argmax(x: Values, team: Team | None = None, *, out: Pair | None = None) -> tuple[Any, Any]:
    """Do as ``argmin`` for the greatest ``x``."""
    task: Task = new_task(team)
    set_up(task, _ARGMAX, -1, None)
    return extremes.find(task, x, out)
