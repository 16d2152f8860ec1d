# cython: language_level=3, boundscheck=False, wraparound=False
"""A group's running hash of its calls, and enough of their past to explain a mismatch."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cython
from cython import address, declare, p_void, pointer
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t, uint64_t

from scoll.checking.call_site import UNKNOWN, line_of

if TYPE_CHECKING:
    from cython.cimports.scoll.checking.call_log import (
        DEPTH,
        MOST_KINDS,
        DType,
        Entry,
        PyEval_GetFrame,
        PyFrame_GetCode,
        PyFrame_GetLasti,
    )

cnp.import_array()

KINDS: list[Kind] = []
_codes = declare(dict, {})


class Kind:
    """A sort of call. Every member has to make its kinds in the same order.

    ``arguments(count, dtype, first, second)`` words what the members must agree on. Calls that
    are not ``counted`` are the library's own, and stay out of the counters.
    """

    def __init__(
        self, name: str, arguments: Callable[..., str] | None = None, counted: bool = True
    ) -> None:
        if len(KINDS) == MOST_KINDS:
            raise OverflowError(f"there can be only {MOST_KINDS} kinds of call")
        self.name = name
        self.arguments = arguments
        self.counted = counted
        self.index = len(KINDS)
        KINDS.append(self)


def mix(hash: uint64_t, word: uint64_t) -> uint64_t:
    """Fold a word into a hash."""
    hash = (hash ^ word) * cython.cast(uint64_t, 0x5851F42D4C957F2D)
    return hash ^ (hash >> 29)


@cython.cfunc
def _code(dtype: DType | None) -> uint64_t:
    """Return a number that equal dtypes share, in every process."""
    if dtype is None:
        return 0
    if dtype.type_num < cnp.NPY_OBJECT and dtype.byteorder in b"=|":
        return dtype.kind << 8 | dtype.itemsize
    code = _codes.get(dtype)
    if code is None:
        if len(_codes) > 1000:
            _codes.clear()
        plain = cython.cast(object, dtype)
        if dtype.type_num < cnp.NPY_OBJECT and plain.isnative:
            code = dtype.kind << 8 | dtype.itemsize
        else:
            code = zlib.crc32(repr(_layout(plain)).encode()) << 16
        _codes[dtype] = code
    return code


def _layout(dtype: Any) -> Any:
    """Return what equal dtypes share. ``descr`` refuses reordered fields, and knows no packages."""
    if dtype.subdtype:
        return _layout(dtype.base), dtype.shape
    if dtype.names is None:
        return dtype.str, dtype.name
    return dtype.itemsize, [(key, _layout(dtype[key]), dtype.fields[key][1]) for key in dtype.names]


class CallLog:
    """The calls of one member. ``owner`` is the group."""

    def __init__(self, key: int, owner: Any) -> None:
        self.key = self.hash = key
        self.owner = owner
        self.calls = 0
        self.dtypes: list[Any] = [None] * DEPTH
        self.places: list[Any] = [None] * DEPTH

    def enter(
        self, kind: Kind, dtype: DType | None, count: int64_t, first: int64_t, second: int64_t
    ) -> cython.int:
        """Record the start of a call."""
        at: cython.size_t = self.calls % DEPTH
        self.calls += 1
        word: uint64_t = mix(_code(dtype) << 8 | kind.index, count)
        self.hash = mix(mix(self.hash + word, first), second)
        self.entries[at] = Entry(
            hash=self.hash, count=count, first=first, second=second, kind=kind.index, instruction=-1
        )
        self.dtypes[at] = dtype
        return 0

    def mark(self) -> cython.int:
        """Note where the script made the latest call, cheaply.

        Only a call that may return before the others have confirmed it needs this.
        """
        at: cython.size_t = (self.calls - 1) % DEPTH
        frame: p_void = PyEval_GetFrame()
        if frame:
            self.places[at] = PyFrame_GetCode(frame)
            self.entries[at].instruction = PyFrame_GetLasti(frame)
        return 0

    def place(self, text: str) -> None:
        """Note in words where the script made the latest call."""
        if self.calls:
            self.places[(self.calls - 1) % DEPTH] = text
            self.entries[(self.calls - 1) % DEPTH].instruction = 0

    def history(self) -> dict[int, tuple[int, str, str]]:
        """Map the number of each recent call to its hash, its description and its place."""
        past = {}
        entry: pointer[Entry]
        for number in range(max(0, int(self.calls) - DEPTH), int(self.calls)):
            at: cython.size_t = number % DEPTH
            entry = address(self.entries[at])
            kind: Kind = KINDS[entry.kind]
            arguments = kind.arguments and kind.arguments(
                entry.count, self.dtypes[at], entry.first, entry.second
            )
            place = self.places[at] if entry.instruction >= 0 else UNKNOWN
            if not isinstance(place, str):
                place = line_of(place, entry.instruction)
            past[number] = (entry.hash, f"{kind.name}({arguments or ''})", place)
        return past
