# cython: language_level=3
"""Irregular access in batches: one call for many elements on many PEs.

``index`` counts the elements of a symmetric array in C order, from the end if negative. ``index``,
``value`` and ``pe`` are arrays or scalars that broadcast together. With ``axis=0`` an index names a
whole row, whose axes come last in ``value`` and in the result; each of its elements is an atomic
of its own. ``pe`` is a number in ``team``, or in the team of ``ctx``. No other PE has to call, all
arguments are checked before anything is written, and the accesses are complete on return.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cython.cimports.pyshmem.arguments.batches import access
from cython.cimports.pyshmem.transport.atomic import (
    ADD,
    AND,
    COMPARE_SWAP,
    GET,
    MAX,
    MIN,
    OR,
    PUT,
    SET,
    XOR,
)

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from pyshmem.api.context import Ctx
    from pyshmem.api.team import Team
    from pyshmem.api.types import Buffer

__all__ = [
    "atomic_add_at",
    "atomic_and_at",
    "atomic_compare_swap_at",
    "atomic_fetch_add_at",
    "atomic_max_at",
    "atomic_min_at",
    "atomic_or_at",
    "atomic_swap_at",
    "atomic_xor_at",
    "get_at",
    "put_at",
]


def atomic_add_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> None:
    """Add each ``value`` to element ``index`` of ``target`` on PE ``pe``, atomically.

    Repeated indices all count, as in ``np.add.at``. Each part of a complex number is an atomic.
    """
    access(ADD, False, target, index, None, value, pe, ctx, team, axis)


def atomic_fetch_add_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> Any:
    """Do as ``atomic_add_at``, and return what each element held before each addition."""
    return access(ADD, True, target, index, None, value, pe, ctx, team, axis)


def atomic_min_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> None:
    """Lower element ``index`` of ``target`` on PE ``pe`` to each ``value``, atomically."""
    access(MIN, False, target, index, None, value, pe, ctx, team, axis)


def atomic_max_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> None:
    """Raise element ``index`` of ``target`` on PE ``pe`` to each ``value``, atomically."""
    access(MAX, False, target, index, None, value, pe, ctx, team, axis)


def atomic_and_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> None:
    """Clear the bits that each ``value`` lacks in element ``index`` of ``target`` on PE ``pe``."""
    access(AND, False, target, index, None, value, pe, ctx, team, axis)


def atomic_or_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> None:
    """Set the bits of each ``value`` in element ``index`` of ``target`` on PE ``pe``."""
    access(OR, False, target, index, None, value, pe, ctx, team, axis)


def atomic_xor_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> None:
    """Flip the bits of each ``value`` in element ``index`` of ``target`` on PE ``pe``."""
    access(XOR, False, target, index, None, value, pe, ctx, team, axis)


def atomic_swap_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> Any:
    """Set element ``index`` of ``target`` on PE ``pe`` to each ``value`` in turn.

    Return what it held before each.
    """
    return access(SET, True, target, index, None, value, pe, ctx, team, axis)


def atomic_compare_swap_at(
    target: Buffer,
    index: ArrayLike,
    cond: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> Any:
    """Do as ``atomic_swap_at`` where an element holds its ``cond``. Return what each held."""
    return access(COMPARE_SWAP, True, target, index, cond, value, pe, ctx, team, axis)


def put_at(
    target: Buffer,
    index: ArrayLike,
    value: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> None:
    """Put each ``value`` in element ``index`` of ``target`` on PE ``pe``. The last one stays."""
    access(PUT, False, target, index, None, value, pe, ctx, team, axis)


def get_at(
    source: Buffer,
    index: ArrayLike,
    pe: ArrayLike,
    ctx: Ctx | None = None,
    team: Team | None = None,
    *,
    axis: int | None = None,
) -> Any:
    """Return element ``index`` of ``source`` on PE ``pe``, in the shape they broadcast to."""
    return access(GET, True, source, index, None, None, pe, ctx, team, axis)
