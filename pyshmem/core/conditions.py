# cython: language_level=3
"""The one routine behind every wait and test on this PE's symmetric integers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, declare, p_char, p_void, pointer, size_t
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.pyshmem.core import access
from cython.cimports.pyshmem.core.failures import MISALIGNED, refuse
from cython.cimports.pyshmem.transport.view import run_at
from cython.cimports.scoll.platform import progress, waiting
from cython.cimports.scoll.platform.intrinsics import RELAXED, fetch_add
from cython.cimports.scoll.platform.status import IN_PROGRESS, OK

if TYPE_CHECKING:
    from cython.cimports.pyshmem.core.conditions import (
        ALL,
        ANY,
        EQUAL,
        GREATER,
        LESS,
        Condition,
    )

SYMBOLS = {
    EQUAL: "==",
    LESS | GREATER: "!=",
    GREATER: ">",
    LESS | EQUAL: "<=",
    LESS: "<",
    GREATER | EQUAL: ">=",
}
_GOLDEN = declare(uint64_t, 0x9E3779B97F4A7C15)  # its multiples are spread evenly
_turn = declare(uint64_t, 0)


def test(condition: pointer[Condition]) -> cython.int:
    """Return ``OK`` if a condition holds, and ``IN_PROGRESS`` if it does not yet."""
    status: cython.int = _begin(condition)
    if status != OK or _holds(condition):
        return status
    if progress.attached:
        progress.poll(True)
        if _holds(condition):
            return OK
    return waiting.check_signals() or IN_PROGRESS  # a compiled loop of tests has to be stoppable


def wait(condition: pointer[Condition], timeout: cython.double) -> cython.int:
    """Wait until a condition holds, or for ``timeout`` seconds unless that is negative."""
    status: cython.int = _begin(condition)
    if status != OK or _holds(condition):
        return status
    state: waiting.Wait = waiting.begin(condition, -1)
    state.timeout, state.describe = timeout, describe
    while True:
        status = waiting.pause(address(state))
        if status != OK or _holds(condition):
            return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _begin(condition: pointer[Condition]) -> cython.int:
    condition.count = 0
    view = address(condition.view)
    places: size_t = cast(size_t, view.data) | (view.step if view.count > 1 else 0)
    axis: cython.int
    for axis in range(view.ndim):
        places |= view.strides[axis] if view.shape[axis] > 1 else 0
    status: cython.int = access.check_view(view, b"the array that is watched")
    if status == OK and view.count and places & (view.itemsize - 1):
        return refuse(MISALIGNED, b"the array that is watched", 0, view.itemsize)
    return status


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _holds(condition: pointer[Condition]) -> cython.bint:
    elements: Py_ssize_t = condition.view.count
    if condition.mode == ALL:  # here `count` is how many have been seen to compare
        while condition.count < elements:
            skip: cython.bint = condition.skipped and condition.skipped[condition.count]
            if not skip and not _compares(condition, condition.count):
                return False
            condition.count += 1
        return True
    first: Py_ssize_t = 0
    if condition.mode == ANY and elements > 1:  # a fixed start could starve an element
        first = (fetch_add(address(_turn), _GOLDEN, RELAXED) >> 32) * elements >> 32
    watched: cython.bint = False
    index: Py_ssize_t
    for index in range(first, first + elements):
        at: Py_ssize_t = index - elements if index >= elements else index
        if condition.skipped and condition.skipped[at]:
            continue
        watched = True
        if _compares(condition, at):
            condition.found[condition.count] = at
            condition.count += 1
            if condition.mode == ANY:
                break
    return condition.count or not watched


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _compares(condition: pointer[Condition], at: Py_ssize_t) -> cython.bint:
    seen: uint64_t = _read(condition, at)
    wanted: uint64_t = condition.values[at] if condition.values else condition.value
    condition.seen = seen
    less: cython.bint = (
        cast(int64_t, seen) < cast(int64_t, wanted) if condition.is_signed else seen < wanted
    )
    return condition.outcomes & (LESS if less else EQUAL if seen == wanted else GREATER) != 0


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _read(condition: pointer[Condition], at: Py_ssize_t) -> uint64_t:
    view = address(condition.view)
    element: p_char = view.data + (run_at(view, at).offset if view.ndim else at * view.step)
    bits: uint64_t = access.load_word(element, view.itemsize)
    spare: cython.int = 64 - 8 * view.itemsize
    return cast(uint64_t, cast(int64_t, bits << spare) >> spare) if condition.is_signed else bits


class ConditionWait:
    """The subject of a long wait in a report."""

    def __init__(self, call: str, awaited: str) -> None:
        self.call, self._awaited = call, awaited

    def __str__(self) -> str:
        return self._awaited


def describe(subject: p_void) -> object:
    """Word a ``Condition``, with its elements as they are now."""
    condition: pointer[Condition] = cast(pointer[Condition], subject)
    count: Py_ssize_t = condition.view.count
    now = [_read(condition, at) for at in range(count)]
    wanted: Any = condition.value
    if condition.values:
        wanted = [condition.values[at] for at in range(count)]
    symbol, signed = SYMBOLS[condition.outcomes], condition.is_signed
    awaited = f"{_spell(now, signed)} to become {symbol} {_spell(wanted, signed)}"
    return ConditionWait(condition.call.decode("ascii"), awaited)


def _spell(words: Any, signed: bool) -> str:
    numbers = np.array(words, np.uint64).view(np.int64 if signed else np.uint64)
    return np.array2string(numbers, threshold=8, max_line_width=200)
