# cython: language_level=3, boundscheck=False, wraparound=False
"""A group's running hash of its calls, and enough of their past to explain a mismatch.

Calls are entered by one thread at a time, which need not hold the GIL. Any thread may read them.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cython
from cython import address, cast, declare, p_void, pointer
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.scoll.checking.codes import dtype_of, hash_of_call
from cython.cimports.scoll.platform.intrinsics import ACQUIRE, RELEASE, load, store, thread_fence

from scoll.checking.call_site import UNKNOWN, line_of

if TYPE_CHECKING:
    from cython.cimports.scoll.checking.call_log import (
        DEPTH,
        MOST_KINDS,
        FrameNoter,
        LogEntry,
        LogState,
        PyEval_GetFrame,
        PyFrame_GetCode,
        PyFrame_GetLasti,
        Signature,
        counted,
        holds_gil,
    )

KINDS: list[Kind] = []

_MOST_SITES = declare(cython.int, 4096)  # a script that makes new code all the time must not leak
_sites = declare(dict, {})  # a code object and an instruction, by number
_site_numbers = declare(dict, {})
_numbering = declare(object, itertools.count(1))


class Kind:
    """A sort of call. Every member has to make its kinds in the same order.

    ``arguments(count, dtype, first, second)`` words what the members must agree on. Calls that
    are not ``monitored`` are the library's own, and stay out of the counters.
    """

    def __init__(
        self, name: str, arguments: Callable[..., str] | None = None, monitored: bool = True
    ) -> None:
        if len(KINDS) == MOST_KINDS:
            raise OverflowError(f"there can be only {MOST_KINDS} kinds of call")
        self.name = name
        self.arguments = arguments
        self.index = len(KINDS)
        counted[self.index] = monitored
        KINDS.append(self)


def enter(log: pointer[LogState], signature: pointer[Signature], site: cython.int) -> uint64_t:
    """Record the start of a call, and return its hash."""
    log.hash = hash_of_call(
        log.hash,
        signature.kind,
        signature.dtype,
        signature.count,
        signature.first,
        signature.second,
    )
    thread_fence(RELEASE)  # a reader that sees any of the new entry also sees the last count
    entry: pointer[LogEntry] = address(log.entries[log.calls % DEPTH])
    entry.hash, entry.signature, entry.site = log.hash, signature[0], site
    store(address(log.calls), log.calls + 1, RELEASE)
    return log.hash


def intern_site(log: pointer[LogState]) -> cython.int:
    """Number the line that the script is running, for a call that will be entered later."""
    frame: p_void = PyEval_GetFrame()
    if not frame:
        return 0
    code, instruction = PyFrame_GetCode(frame), PyFrame_GetLasti(frame)
    key: uint64_t = cast(uint64_t, cast(p_void, code)) ^ cast(uint64_t, instruction) << 47
    if key == log.last_site_key:
        return log.last_site
    number = _site_numbers.get(key, 0)
    if not number and len(_sites) < _MOST_SITES:
        number = next(_numbering)
        _sites[number] = code, instruction
        _site_numbers[key] = number
    log.last_site_key, log.last_site = key, number
    return number


def note_site(log: pointer[LogState], held: cython.bint) -> cython.bint:
    """Note where the script made the latest call, if this thread holds the GIL. Tell if it does.

    Only a call that may return before the others have confirmed it needs this. A caller that
    knows the GIL to be ``held`` is spared asking for it.
    """
    if held:
        return cast(FrameNoter, cast(p_void, _note_frame))(log)
    return holds_gil() and _note_frame_with_gil(log)


@cython.cfunc
@cython.with_gil
@cython.exceptval(check=False)
def _note_frame_with_gil(log: pointer[LogState]) -> cython.bint:
    return _note_frame(log)


@cython.cfunc
@cython.exceptval(check=False)
def _note_frame(log: pointer[LogState]) -> cython.bint:
    frame: p_void = PyEval_GetFrame()
    if frame:
        cast(CallLog, log.owner).note(log.calls, PyFrame_GetCode(frame), PyFrame_GetLasti(frame))
    return True


class CallLog:
    """The calls of one member. ``owner`` is the group."""

    def __init__(self, key: int, owner: Any) -> None:
        self.key = self.state.hash = key
        self.state.owner = cast(p_void, self)
        self.owner = owner
        self.codes: Any = None

    @property
    def calls(self) -> int:
        """How many calls have been entered."""
        return load(address(self.state.calls), ACQUIRE)

    @property
    def hash(self) -> int:
        """The hash of the latest call, for the thread that made it."""
        return self.state.hash

    def note(self, number: uint64_t, code: object, instruction: cython.int) -> cython.int:
        """Keep the site of the ``number``-th call: a code object and an offset, or a text."""
        if self.codes is None:
            self.codes = [None] * DEPTH
        at: cython.size_t = number % DEPTH
        self.codes[at], self.noted[at], self.instructions[at] = code, number, instruction
        return 0

    def note_line(self, text: str) -> None:
        """Note in words where the script made the latest call."""
        self.note(self.calls, text, 0)

    def history(self) -> dict[int, tuple[int, str, str]]:
        """Map the number of each recent call, from 1, to its hash, description and line."""
        latest = self.calls
        copied: LogState = self.state
        thread_fence(ACQUIRE)
        oldest = self.calls + 2 - DEPTH  # those before may have been overwritten meanwhile
        past = {}
        for number in range(max(1, oldest), latest + 1):
            entry: LogEntry = copied.entries[(number - 1) % DEPTH]
            given: Signature = entry.signature
            kind: Kind = KINDS[given.kind]
            arguments = kind.arguments and kind.arguments(
                given.count, dtype_of(given.dtype), given.first, given.second
            )
            line = line_of(*_sites[entry.site]) if entry.site else self._line(number)
            past[number] = (entry.hash, f"{kind.name}({arguments or ''})", line)
        return past

    def _line(self, number: uint64_t) -> str:
        at: cython.size_t = number % DEPTH
        if self.noted[at] != number:
            return UNKNOWN
        code = self.codes[at]
        return code if isinstance(code, str) else line_of(code, self.instructions[at])
