# cython: language_level=3
"""Handing out ranges of addresses. The same requests always get the same answers."""

from __future__ import annotations

from bisect import bisect_left, insort

import cython
from cython import Py_ssize_t


@cython.final
@cython.cclass
class Space:
    """The free parts of ``start`` .. ``start + size``. The smallest that fits is used first."""

    _by_size: list[tuple[int, int]]  # the length and start of each
    _by_start: dict[int, int]
    _by_end: dict[int, int]

    def __init__(self, start: Py_ssize_t, size: Py_ssize_t) -> None:
        self._by_size, self._by_start, self._by_end = [], {}, {}
        self._add(start, start + size)

    def take(self, size: Py_ssize_t, align: Py_ssize_t, least: int | None = None) -> int | None:
        """Return the start of a range, or None. With ``least``, it is the lowest from there on.

        ``align`` is a power of two.
        """
        ranges, first = self._by_size, bisect_left(self._by_size, (size, 0))
        if least is not None:
            ranges, first = [(0, each) for each in sorted(self._by_start)], 0
        lowest: Py_ssize_t = least or 0
        index: Py_ssize_t
        for index in range(first, len(ranges)):
            start: Py_ssize_t = ranges[index][1]
            end: Py_ssize_t = self._by_start[start]
            offset: Py_ssize_t = (max(start, lowest) + align - 1) & -align
            if size <= end - offset:
                self._remove(start, end)
                self._add(start, offset)
                self._add(offset + size, end)
                return offset
        return None

    def give(self, start: Py_ssize_t, size: Py_ssize_t) -> None:
        """Take a range back, and join it with its free neighbours."""
        end: Py_ssize_t = start + size
        first, last = self._by_end.get(start, start), self._by_start.get(end, end)
        self._remove(first, start)
        self._remove(end, last)
        self._add(first, last)

    def largest(self) -> int:
        """Return the size of the largest free range."""
        return self._by_size[-1][0] if self._by_size else 0

    @cython.cfunc
    def _add(self, start: Py_ssize_t, end: Py_ssize_t) -> None:
        if start < end:
            insort(self._by_size, (end - start, start))
            self._by_start[start], self._by_end[end] = end, start

    @cython.cfunc
    def _remove(self, start: Py_ssize_t, end: Py_ssize_t) -> None:
        if start < end:
            del self._by_size[bisect_left(self._by_size, (end - start, start))]
            del self._by_start[start], self._by_end[end]
