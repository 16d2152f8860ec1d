# cython: language_level=3
"""One collective call as components see it: flat, checked buffers and group-relative ranks.

``nbytes`` is the same on all members: the size of one member's block, or of the largest block
where ``incoming`` and ``outgoing`` list blocks of different sizes. Target and source are apart,
except that they may be the same in a broadcast, reduction or scan, and that a collect's source may
be its own block of the target. The root of a broadcast does not write a target that is its source.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
from cython import NULL, Py_ssize_t, p_char

if TYPE_CHECKING:
    from cython.cimports.scoll.core.call import Block

SLOTS = (
    "sync",
    "broadcast",
    "reduce",
    "scan",
    "collect",
    "fcollect",
    "alltoall",
    "alltoalls",
    "alltoallv",
)


class Call:
    """The arguments of a call. Its owner fills it anew for each one."""

    def __init__(self, group: Any) -> None:
        self.call_log, self.rank, self.size = group.call_log, group.rank, group.size

    def aim(self, slot: cython.int, target: p_char, source: p_char, nbytes: Py_ssize_t) -> Call:
        """Describe a call with equal blocks."""
        self.slot, self.target, self.source, self.nbytes = slot, target, source, nbytes
        self.incoming = self.outgoing = NULL
        return self

    def arriving(self, member: cython.int) -> Block:
        """Locate in the target what comes from ``member`` in a collect or an alltoall."""
        if self.incoming:
            return self.incoming[member]
        return Block(start=member * self.nbytes, nbytes=self.nbytes)

    def leaving(self, member: cython.int) -> Block:
        """Locate in the source what goes to ``member`` in an alltoall."""
        if self.outgoing:
            return self.outgoing[member]
        return Block(start=member * self.nbytes, nbytes=self.nbytes)

    def extent(self, members: cython.int) -> Py_ssize_t:
        """Return where in the target the blocks of the first ``members`` members end."""
        last: Block = self.arriving(members - 1)
        return last.start + last.nbytes
