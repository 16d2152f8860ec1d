# cython: language_level=3
"""Atomic operations on one element of a symmetric array.

They take 32- and 64-bit integers; set, fetch, swap and add take floats too. Integers wrap.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from cython.cimports.pyshmem.arguments.atomics import DROPPED, INC, RETURNED, atomic, operation
from cython.cimports.pyshmem.transport.atomic import ADD, AND, COMPARE_SWAP, FETCH, OR, SET, XOR

if TYPE_CHECKING:
    from pyshmem.api.context import Ctx
    from pyshmem.api.types import Buffer, Index
    from pyshmem.constants import AMO

__all__ = [
    "atomic_add",
    "atomic_and",
    "atomic_compare_swap",
    "atomic_compare_swap_nbi",
    "atomic_fetch",
    "atomic_fetch_add",
    "atomic_fetch_add_nbi",
    "atomic_fetch_and",
    "atomic_fetch_and_nbi",
    "atomic_fetch_inc",
    "atomic_fetch_inc_nbi",
    "atomic_fetch_nbi",
    "atomic_fetch_op",
    "atomic_fetch_op_nbi",
    "atomic_fetch_or",
    "atomic_fetch_or_nbi",
    "atomic_fetch_xor",
    "atomic_fetch_xor_nbi",
    "atomic_inc",
    "atomic_op",
    "atomic_or",
    "atomic_set",
    "atomic_swap",
    "atomic_swap_nbi",
    "atomic_xor",
]


def atomic_set(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Set ``target`` on PE ``pe`` to ``value``, atomically."""
    atomic(SET, DROPPED, target, value, None, pe, ctx)


def atomic_inc(target: Buffer, pe: Index, ctx: Ctx | None = None) -> None:
    """Add one to ``target`` on PE ``pe``, atomically."""
    atomic(INC, DROPPED, target, None, None, pe, ctx)


def atomic_add(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Add ``value`` to ``target`` on PE ``pe``, atomically."""
    atomic(ADD, DROPPED, target, value, None, pe, ctx)


def atomic_and(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Clear the bits of ``target`` on PE ``pe`` that ``value`` lacks, atomically."""
    atomic(AND, DROPPED, target, value, None, pe, ctx)


def atomic_or(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Set the bits of ``value`` in ``target`` on PE ``pe``, atomically."""
    atomic(OR, DROPPED, target, value, None, pe, ctx)


def atomic_xor(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Flip the bits of ``value`` in ``target`` on PE ``pe``, atomically."""
    atomic(XOR, DROPPED, target, value, None, pe, ctx)


def atomic_op(target: Buffer, value: Any, op: AMO | str, pe: Index, ctx: Ctx | None = None) -> None:
    """Apply ``op``, a member of ``AMO``, to ``target`` on PE ``pe``, atomically."""
    atomic(operation(op), DROPPED, target, value, None, pe, ctx)


def atomic_fetch(source: Buffer, pe: Index, ctx: Ctx | None = None) -> Any:
    """Return the value of ``source`` on PE ``pe``, read atomically."""
    return atomic(FETCH, RETURNED, source, None, None, pe, ctx)


def atomic_compare_swap(
    target: Buffer, cond: Any, value: Any, pe: Index, ctx: Ctx | None = None
) -> Any:
    """Set ``target`` on PE ``pe`` to ``value`` if it holds ``cond``. Return what it held."""
    return atomic(COMPARE_SWAP, RETURNED, target, value, cond, pe, ctx)


def atomic_swap(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> Any:
    """Set ``target`` on PE ``pe`` to ``value``. Return what it held."""
    return atomic(SET, RETURNED, target, value, None, pe, ctx)


def atomic_fetch_inc(target: Buffer, pe: Index, ctx: Ctx | None = None) -> Any:
    """Add one to ``target`` on PE ``pe``. Return what it held."""
    return atomic(INC, RETURNED, target, None, None, pe, ctx)


def atomic_fetch_add(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> Any:
    """Add ``value`` to ``target`` on PE ``pe``. Return what it held."""
    return atomic(ADD, RETURNED, target, value, None, pe, ctx)


def atomic_fetch_and(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> Any:
    """Clear the bits of ``target`` on PE ``pe`` that ``value`` lacks. Return what it held."""
    return atomic(AND, RETURNED, target, value, None, pe, ctx)


def atomic_fetch_or(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> Any:
    """Set the bits of ``value`` in ``target`` on PE ``pe``. Return what it held."""
    return atomic(OR, RETURNED, target, value, None, pe, ctx)


def atomic_fetch_xor(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> Any:
    """Flip the bits of ``value`` in ``target`` on PE ``pe``. Return what it held."""
    return atomic(XOR, RETURNED, target, value, None, pe, ctx)


def atomic_fetch_op(
    target: Buffer, value: Any, op: AMO | str, pe: Index, ctx: Ctx | None = None
) -> Any:
    """Apply ``op``, a member of ``AMO``, to ``target`` on PE ``pe``. Return what it held."""
    return atomic(operation(op), RETURNED, target, value, None, pe, ctx)


def atomic_fetch_nbi(fetch: Buffer, source: Buffer, pe: Index, ctx: Ctx | None = None) -> None:
    """Start an ``atomic_fetch``. Its result is in ``fetch`` after ``quiet``."""
    atomic(FETCH, fetch, source, None, None, pe, ctx)


def atomic_compare_swap_nbi(
    fetch: Buffer, target: Buffer, cond: Any, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_compare_swap``. Its result is in ``fetch`` after ``quiet``."""
    atomic(COMPARE_SWAP, fetch, target, value, cond, pe, ctx)


def atomic_swap_nbi(
    fetch: Buffer, target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_swap``. Its result is in ``fetch`` after ``quiet``."""
    atomic(SET, fetch, target, value, None, pe, ctx)


def atomic_fetch_inc_nbi(fetch: Buffer, target: Buffer, pe: Index, ctx: Ctx | None = None) -> None:
    """Start an ``atomic_fetch_inc``. Its result is in ``fetch`` after ``quiet``."""
    atomic(INC, fetch, target, None, None, pe, ctx)


def atomic_fetch_add_nbi(
    fetch: Buffer, target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_fetch_add``. Its result is in ``fetch`` after ``quiet``."""
    atomic(ADD, fetch, target, value, None, pe, ctx)


def atomic_fetch_and_nbi(
    fetch: Buffer, target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_fetch_and``. Its result is in ``fetch`` after ``quiet``."""
    atomic(AND, fetch, target, value, None, pe, ctx)


def atomic_fetch_or_nbi(
    fetch: Buffer, target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_fetch_or``. Its result is in ``fetch`` after ``quiet``."""
    atomic(OR, fetch, target, value, None, pe, ctx)


def atomic_fetch_xor_nbi(
    fetch: Buffer, target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_fetch_xor``. Its result is in ``fetch`` after ``quiet``."""
    atomic(XOR, fetch, target, value, None, pe, ctx)


def atomic_fetch_op_nbi(
    fetch: Buffer, target: Buffer, value: Any, op: AMO | str, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_fetch_op``. Its result is in ``fetch`` after ``quiet``."""
    atomic(operation(op), fetch, target, value, None, pe, ctx)
