# cython: language_level=3
"""Atomic operations on one element of a symmetric array.

They take 32- and 64-bit integers; set, fetch, swap and add take floats too. Integers wrap.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, address, cast, declare, p_char
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.pyshmem.arguments import checks, numbers
from cython.cimports.pyshmem.job import ATOMICS, job
from cython.cimports.pyshmem.transport.atomic import ADD, AND, COMPARE_SWAP, FETCH, OR, SET, XOR
from cython.cimports.pyshmem.transport.local import Atomic

from pyshmem import errors
from pyshmem.constants import AMO

if TYPE_CHECKING:
    from pyshmem.api.context import Ctx
    from pyshmem.api.types import Buffer, Index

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

cnp.import_array()

_INC = declare(cython.int, 99)
_OPS = declare(
    dict, {AMO.SET: SET, AMO.INC: _INC, AMO.ADD: ADD, AMO.AND: AND, AMO.OR: OR, AMO.XOR: XOR}
)
# Where the old value goes, if not into an array.
_DROPPED = declare(object, object())
_RETURNED = declare(object, object())


def atomic_set(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Set ``target`` on PE ``pe`` to ``value``, atomically."""
    _atomic(SET, _DROPPED, target, value, None, pe, ctx)


def atomic_inc(target: Buffer, pe: Index, ctx: Ctx | None = None) -> None:
    """Add one to ``target`` on PE ``pe``, atomically."""
    _atomic(_INC, _DROPPED, target, None, None, pe, ctx)


def atomic_add(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Add ``value`` to ``target`` on PE ``pe``, atomically."""
    _atomic(ADD, _DROPPED, target, value, None, pe, ctx)


def atomic_and(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Clear the bits of ``target`` on PE ``pe`` that ``value`` lacks, atomically."""
    _atomic(AND, _DROPPED, target, value, None, pe, ctx)


def atomic_or(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Set the bits of ``value`` in ``target`` on PE ``pe``, atomically."""
    _atomic(OR, _DROPPED, target, value, None, pe, ctx)


def atomic_xor(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> None:
    """Flip the bits of ``value`` in ``target`` on PE ``pe``, atomically."""
    _atomic(XOR, _DROPPED, target, value, None, pe, ctx)


def atomic_op(target: Buffer, value: Any, op: AMO | str, pe: Index, ctx: Ctx | None = None) -> None:
    """Apply ``op``, a member of ``AMO``, to ``target`` on PE ``pe``, atomically."""
    _atomic(checks.named(_OPS, op, "op"), _DROPPED, target, value, None, pe, ctx)


def atomic_fetch(source: Buffer, pe: Index, ctx: Ctx | None = None) -> Any:
    """Return the value of ``source`` on PE ``pe``, read atomically."""
    return _atomic(FETCH, _RETURNED, source, None, None, pe, ctx)


def atomic_compare_swap(
    target: Buffer, cond: Any, value: Any, pe: Index, ctx: Ctx | None = None
) -> Any:
    """Set ``target`` on PE ``pe`` to ``value`` if it holds ``cond``. Return what it held."""
    return _atomic(COMPARE_SWAP, _RETURNED, target, value, cond, pe, ctx)


def atomic_swap(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> Any:
    """Set ``target`` on PE ``pe`` to ``value``. Return what it held."""
    return _atomic(SET, _RETURNED, target, value, None, pe, ctx)


def atomic_fetch_inc(target: Buffer, pe: Index, ctx: Ctx | None = None) -> Any:
    """Add one to ``target`` on PE ``pe``. Return what it held."""
    return _atomic(_INC, _RETURNED, target, None, None, pe, ctx)


def atomic_fetch_add(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> Any:
    """Add ``value`` to ``target`` on PE ``pe``. Return what it held."""
    return _atomic(ADD, _RETURNED, target, value, None, pe, ctx)


def atomic_fetch_and(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> Any:
    """Clear the bits of ``target`` on PE ``pe`` that ``value`` lacks. Return what it held."""
    return _atomic(AND, _RETURNED, target, value, None, pe, ctx)


def atomic_fetch_or(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> Any:
    """Set the bits of ``value`` in ``target`` on PE ``pe``. Return what it held."""
    return _atomic(OR, _RETURNED, target, value, None, pe, ctx)


def atomic_fetch_xor(target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None) -> Any:
    """Flip the bits of ``value`` in ``target`` on PE ``pe``. Return what it held."""
    return _atomic(XOR, _RETURNED, target, value, None, pe, ctx)


def atomic_fetch_op(
    target: Buffer, value: Any, op: AMO | str, pe: Index, ctx: Ctx | None = None
) -> Any:
    """Apply ``op``, a member of ``AMO``, to ``target`` on PE ``pe``. Return what it held."""
    return _atomic(checks.named(_OPS, op, "op"), _RETURNED, target, value, None, pe, ctx)


def atomic_fetch_nbi(fetch: Buffer, source: Buffer, pe: Index, ctx: Ctx | None = None) -> None:
    """Start an ``atomic_fetch``. Its result is in ``fetch`` after ``quiet``."""
    _atomic(FETCH, fetch, source, None, None, pe, ctx)


def atomic_compare_swap_nbi(
    fetch: Buffer, target: Buffer, cond: Any, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_compare_swap``. Its result is in ``fetch`` after ``quiet``."""
    _atomic(COMPARE_SWAP, fetch, target, value, cond, pe, ctx)


def atomic_swap_nbi(
    fetch: Buffer, target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_swap``. Its result is in ``fetch`` after ``quiet``."""
    _atomic(SET, fetch, target, value, None, pe, ctx)


def atomic_fetch_inc_nbi(fetch: Buffer, target: Buffer, pe: Index, ctx: Ctx | None = None) -> None:
    """Start an ``atomic_fetch_inc``. Its result is in ``fetch`` after ``quiet``."""
    _atomic(_INC, fetch, target, None, None, pe, ctx)


def atomic_fetch_add_nbi(
    fetch: Buffer, target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_fetch_add``. Its result is in ``fetch`` after ``quiet``."""
    _atomic(ADD, fetch, target, value, None, pe, ctx)


def atomic_fetch_and_nbi(
    fetch: Buffer, target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_fetch_and``. Its result is in ``fetch`` after ``quiet``."""
    _atomic(AND, fetch, target, value, None, pe, ctx)


def atomic_fetch_or_nbi(
    fetch: Buffer, target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_fetch_or``. Its result is in ``fetch`` after ``quiet``."""
    _atomic(OR, fetch, target, value, None, pe, ctx)


def atomic_fetch_xor_nbi(
    fetch: Buffer, target: Buffer, value: Any, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_fetch_xor``. Its result is in ``fetch`` after ``quiet``."""
    _atomic(XOR, fetch, target, value, None, pe, ctx)


def atomic_fetch_op_nbi(
    fetch: Buffer, target: Buffer, value: Any, op: AMO | str, pe: Index, ctx: Ctx | None = None
) -> None:
    """Start an ``atomic_fetch_op``. Its result is in ``fetch`` after ``quiet``."""
    _atomic(checks.named(_OPS, op, "op"), fetch, target, value, None, pe, ctx)


@cython.cfunc
def _atomic(
    op: cython.int,
    fetch: object,
    target: object,
    value: object,
    cond: object,
    pe: object,
    ctx: object,
) -> object:
    peer: cython.int = checks.job_pe(pe, ctx)
    name: str = "source" if op == FETCH else "target"
    array: cnp.ndarray = (
        checks.readable(target, name) if op == FETCH else checks.writable(target, name)
    )
    word: p_char = checks.word(array, name)
    type: cython.int = numbers.word_type(array.descr, op <= ADD)
    atomic: Atomic = Atomic(op=op, type=type, value=0, expected=0)
    if op == _INC:
        if value is not None and value != 1:
            raise errors.ArgumentError(f"AMO_INC adds one, but value is {value!r}; use AMO_ADD")
        atomic.op, atomic.value = ADD, 1
    elif op != FETCH:
        atomic.value = numbers.to_bits(value, type, "value")
    if op == COMPARE_SWAP:
        atomic.expected = numbers.to_bits(cond, type, "cond")
    old: uint64_t = 0
    result: p_char = NULL
    keep: cnp.ndarray = None
    if fetch is _RETURNED:
        result = cast(p_char, address(old))
    elif fetch is not _DROPPED:
        keep = checks.single(checks.writable(fetch, "fetch"), "fetch")
        checks.same_dtype(keep, array)
        result = cnp.PyArray_BYTES(keep)
    if job.counting:
        job.count(ATOMICS, peer, array.descr.itemsize)
    job.transport.atomic(peer, word, atomic, result, keep)
    return numbers.from_bits(old, type) if fetch is _RETURNED else None
