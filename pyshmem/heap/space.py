"""Handing out ranges of addresses. The same requests always get the same answers."""

import bisect


class Space:
    """The free parts of ``start`` .. ``start + size``. The smallest that fits is used first."""

    def __init__(self, start: int, size: int) -> None:
        self._by_size: list[tuple[int, int]] = []
        self._by_start: dict[int, int] = {}
        self._by_end: dict[int, int] = {}
        self._add(start, start + size)

    def take(self, size: int, align: int, least: int | None = None) -> int | None:
        """Return the start of a range, or None. With ``least``, it is the lowest from there on."""
        if least is None:
            first = bisect.bisect_left(self._by_size, (size, 0))
            starts = (self._by_size[index][1] for index in range(first, len(self._by_size)))
        else:
            starts = (start for start in sorted(self._by_start))
        for start in starts:
            offset, end = max(start, least or 0), self._by_start[start]
            offset += -offset % align
            if offset + size <= end:
                self._remove(start, end)
                self._add(start, offset)
                self._add(offset + size, end)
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
