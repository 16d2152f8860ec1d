# cython: language_level=3
"""The processor's atomic operations on words of 32 and 64 bits. Values travel as their bits."""

from __future__ import annotations

from typing import TYPE_CHECKING

import cython
from cython import address, cast, declare, p_char, pointer
from cython.cimports.libc.stdint import int32_t, int64_t, uint32_t, uint64_t
from cython.cimports.scoll.platform.intrinsics import (
    SEQ_CST,
    compare_swap,
    fetch_add,
    load,
    swap,
)

if TYPE_CHECKING:
    from cython.cimports.pyshmem.transport.atomic import (
        ADD,
        AND,
        COMPARE_SWAP,
        FETCH,
        FLOAT32,
        FLOAT64,
        INT32,
        INT64,
        MIN,
        OR,
        SET,
        XOR,
        Word,
    )


def combine(op: cython.int, type: cython.int, old: uint64_t, value: uint64_t) -> uint64_t:
    """Return what ``op`` leaves in a word that held ``old``. As in NumPy, a NaN always wins."""
    if op in (AND, OR, XOR):
        return old & value if op == AND else old | value if op == OR else old ^ value
    less: cython.bint = value < old
    if type >= FLOAT32:
        word = declare(Word)
        word.bits = old
        left: cython.double = word.float64 if type == FLOAT64 else word.float32
        word.bits = value
        right: cython.double = word.float64 if type == FLOAT64 else word.float32
        if op == ADD and type == FLOAT64:
            word.float64 = left + right
        elif op == ADD:
            word.float32 = left + right
        if op == ADD or left != left or right != right:
            return word.bits if op == ADD or right != right else old
        less = right < left
    elif op == ADD:
        return old + value if type & 1 else cast(uint32_t, old + value)
    elif type == INT32:
        less = cast(int32_t, value) < cast(int32_t, old)
    elif type == INT64:
        less = cast(int64_t, value) < cast(int64_t, old)
    return value if less == (op == MIN) else old


def apply(
    op: cython.int, type: cython.int, word: p_char, value: uint64_t, expected: uint64_t
) -> uint64_t:
    """Change a word atomically, and return what it held."""
    wide: pointer[uint64_t] = cast(pointer[uint64_t], word)
    narrow: pointer[uint32_t] = cast(pointer[uint32_t], word)
    if op == ADD and type < FLOAT32:
        return fetch_add(wide, value, SEQ_CST) if type & 1 else fetch_add(narrow, value, SEQ_CST)
    if op == SET:
        return swap(wide, value, SEQ_CST) if type & 1 else swap(narrow, value, SEQ_CST)
    if op == COMPARE_SWAP:
        return _exchange(type, word, expected, value)
    old: uint64_t = load(wide, SEQ_CST) if type & 1 else load(narrow, SEQ_CST)
    while op != FETCH:
        expected = old
        new: uint64_t = combine(op, type, old, value)
        if new != old:
            old = _exchange(type, word, expected, new)
        if old == expected:
            break
    return old


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _exchange(type: cython.int, word: p_char, expected: uint64_t, value: uint64_t) -> uint64_t:
    if type & 1:
        compare_swap(cast(pointer[uint64_t], word), address(expected), value, 0, SEQ_CST, SEQ_CST)
        return expected
    half: uint32_t = expected
    compare_swap(cast(pointer[uint32_t], word), address(half), value, 0, SEQ_CST, SEQ_CST)
    return half
