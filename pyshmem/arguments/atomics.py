# cython: language_level=3
"""The arguments of an atomic operation on one element."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import NULL, address, cast, declare, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.arguments import checks, integers, numbers
from cython.cimports.pyshmem.arguments.contexts import context_of, settle
from cython.cimports.pyshmem.core import access
from cython.cimports.pyshmem.core.state import Context
from cython.cimports.pyshmem.transport.atomic import ADD, AND, COMPARE_SWAP, FETCH, OR, SET, XOR

from pyshmem import errors
from pyshmem.constants import AMO

if TYPE_CHECKING:
    from cython.cimports.pyshmem.arguments.atomics import INC

cnp.import_array()

DROPPED, RETURNED = object(), object()
_OPS = declare(
    dict, {AMO.SET: SET, AMO.INC: INC, AMO.ADD: ADD, AMO.AND: AND, AMO.OR: OR, AMO.XOR: XOR}
)


def operation(op: object) -> cython.int:
    """Return the operation that an ``op`` argument names."""
    return integers.named(_OPS, op, "op")


def atomic(
    op: cython.int,
    fetch: object,
    target: object,
    value: object,
    cond: object,
    pe: object,
    ctx: object,
) -> object:
    """Make an operation. ``fetch`` is the array for the old value, ``DROPPED`` or ``RETURNED``."""
    context: pointer[Context] = context_of(ctx)
    peer: int64_t = integers.whole(pe, "pe")
    name: str = "source" if op == FETCH else "target"
    array: cnp.ndarray = checks.single(
        checks.readable(target, name) if op == FETCH else checks.writable(target, name), name
    )
    type: cython.int = numbers.word_type(array.descr, op <= ADD)
    bits: uint64_t = 0
    if op == INC:
        if value is not None and value != 1:
            raise errors.ArgumentError(f"AMO_INC adds one, but value is {value!r}; use AMO_ADD")
        op, bits = ADD, 1
    elif op != FETCH:
        bits = numbers.to_bits(value, type, "value")
    expected: uint64_t = numbers.to_bits(cond, type, "cond") if op == COMPARE_SWAP else 0
    old: uint64_t = 0
    result: p_char = cast(p_char, address(old)) if fetch is RETURNED else NULL
    local: cnp.ndarray = None
    if fetch is not RETURNED and fetch is not DROPPED:
        local = checks.single(checks.writable(fetch, "fetch"), "fetch")
        checks.same_dtype(local, array)
        result = cnp.PyArray_BYTES(local)
    word: p_char = cnp.PyArray_BYTES(array)
    status: cython.int = access.atomic(
        context, word, op, type, bits, expected, result, local is None, peer
    )
    if status:
        settle(status, context, peer, local)
    return numbers.from_bits(old, type) if fetch is RETURNED else None
