"""Handing out ranges of addresses. The same requests always get the same answers."""

import bisect


class Space:
    """The free parts of ``start`` .. ``start + size``. The smallest that fits is used first."""

    def __init__(self, start: int, size: int) -> None:
        self._by_size: list[tuple[int, int]] = []
        self._by_start: dict[int, int] = {}
        self._by_end: dict[int, int] = {}
        self._add(start, start + size)

    def take(self, size: int, align: int) -> int | None:
        """Return the start of a range, or None if none is free."""
        for index in range(bisect.bisect_left(self._by_size, (size, 0)), len(self._by_size)):
            length, start = self._by_size[index]
            offset = start + -start % align
            if offset + size <= start + length:
                self._remove(start, start + length)
                self._add(start, offset)
                self._add(offset + size, start + length)
                return offset
        return None

    def give(self, start: int, size: int) -> None:
        """Take a range back, and join it with its free neighbours."""
        end = start + size
        first, last = self._by_end.get(start, start), self._by_start.get(end, end)
        self._remove(first, start)
        self._remove(end, last)
        self._add(first, last)

    def largest(self) -> int:
        """Return the size of the largest free range."""
        return self._by_size[-1][0] if self._by_size else 0

    def _add(self, start: int, end: int) -> None:
        if start < end:
            bisect.insort(self._by_size, (end - start, start))
            self._by_start[start], self._by_end[end] = end, start

    def _remove(self, start: int, end: int) -> None:
        if start < end:
            del self._by_size[bisect.bisect_left(self._by_size, (end - start, start))]
            del self._by_start[start], self._by_end[end]
