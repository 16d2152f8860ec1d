"""Planning a ``Halo``: the way that each face takes, and the buffers and flags on it.

core/halo.py describes the protocol. Both ends of a face work its way out from the same facts, and
a PE works out its neighbour's inbox as the neighbour does.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from pyshmem import call_kinds
from pyshmem.arguments import checks, collectives, constructors
from pyshmem.arguments.faces import Decomposition, Direction, Region
from pyshmem.arguments.halo import HaloCore, gather, in_heaps, shares_node
from pyshmem.job import JOB
from scoll.checking.codes import mix

_FLAG = 128  # bytes between two flags: two cache lines, which processors fetch together
# A face goes straight into its neighbour's array from these bytes in all, and in each run. A
# smaller one gains less than the handshake costs, and short runs share cache lines with the
# neighbour's interior.
_DIRECT_FACE, _DIRECT_RUN = 8 << 10, 1 << 10
_TUNED = 4 << 10  # bytes for other cores from which streaming stores are tried


class Copy(NamedTuple):
    """``target_flip`` and ``source_flip`` are added to the addresses in odd turns."""

    target: Region
    source: Region
    target_flip: int = 0
    source_flip: int = 0


class Slot(NamedTuple):
    """One sender's part of an inbox, as offsets. A face without one is written directly."""

    entered: int
    sent: int
    faces: dict[Direction, int | None]


def plan(array: Any, grid: Any, width: Any, periodic: Any, corners: Any, handle: Any) -> HaloCore:
    """Check the arguments of a ``Halo``, and plan its exchange with the rest of the team."""
    team = JOB.team(handle)
    array = checks.writable(array, "array").view()  # whose shape nobody can assign to
    checks.movable(array.dtype)
    decomposition = Decomposition(array.ndim, team.size, grid, width, periodic, corners)
    return _Planner(array, decomposition, team, handle).core


class _Planner:
    def __init__(self, array: Any, decomposition: Decomposition, team: Any, handle: Any) -> None:
        self.decomposition, self.team, self.itemsize = decomposition, team, array.itemsize
        options = (*decomposition.width, *decomposition.periodic, decomposition.corners)
        first, second = (functools.reduce(mix, x, 1) >> 1 for x in (decomposition.grid, options))
        terms = (team, call_kinds.HALO, array.dtype, array.ndim, first, second)
        self.own = Region(array.ctypes.data, array.shape, array.strides)
        self.rows = gather(*terms, [in_heaps(self.own.address), *array.shape, *array.strides])
        decomposition.check(self.rows[:, 1 : 1 + array.ndim])
        self.core = HaloCore(array, handle)
        self.sharing = team.router.components()["sync"] in ("sm", "hier")

        slots, half = self.inbox_of(team.rank)
        self.half = int(collectives.maximum(*terms, [half])[0])
        if self.half:
            inbox = constructors.new(
                2 * self.half,
                np.uint8,
                "C",
                constructors.HeapOptions(team=handle),
                constructors.ZEROS,
            )
            self.core.keep(inbox)
            self.inboxes = gather(*terms, [in_heaps(inbox.ctypes.data)])[:, 0]

        self.packs_near: list[Copy] = []
        self.packs_far: list[Copy] = []
        self.unpacks: list[Copy] = []
        self.sent: dict[int, int] = {}  # bytes, by member
        neighbours = decomposition.neighbours(team.rank)
        wraps = [
            Copy(decomposition.ghosts(self.own, way), decomposition.edge(self.own, way))
            for way in neighbours.pop(team.rank, [])
        ]
        near = [self.plan_near(member, slots[member]) for member in neighbours if member in slots]
        far = [self.plan_far(*each) for each in neighbours.items() if each[0] not in slots]
        filled = sum(self.sent.values()) + sum(self.nbytes(copy.source) for copy in wraps)
        tuned = sum(self.sent[member] for member in slots) >= _TUNED
        self.core.set_neighbours(near, far)
        self.core.set_copies(self.packs_near, self.packs_far, wraps, self.unpacks)
        self.core.set_traffic(self.sent, filled, tuned)

    def nbytes(self, region: Region) -> int:
        return math.prod(region.shape) * int(self.itemsize)

    def array_of(self, member: int) -> Region:
        """Describe a member's array. The address holds only for one in this node's heaps."""
        offset, *rest = self.rows[member].tolist()
        ndim = len(rest) // 2
        return Region(JOB.segment.address + offset, tuple(rest[:ndim]), tuple(rest[ndim:]))

    def inbox_of(self, member: int) -> tuple[dict[int, Slot], int]:
        """Lay out half the inbox of a member of this node. Return its senders' slots and size."""
        array, slots, end = self.array_of(member), {}, 0
        for sender, sides in self.decomposition.neighbours(member).items():
            if sender == member or not (self.sharing and shares_node(self.team, sender)):
                continue
            slots[sender] = slot = Slot(end, end + _FLAG, {})
            end += 2 * _FLAG
            for direction in _opposite(sides):
                face = self.decomposition.ghosts(array, direction)
                large = self.nbytes(face) >= _DIRECT_FACE and face.run(self.itemsize) >= _DIRECT_RUN
                if large and self.rows[member, 0] >= 0:
                    slot.faces[direction] = None
                else:
                    slot.faces[direction] = end
                    end += self.nbytes(face) + _FLAG - 1 & -_FLAG
        return slots, end

    def plan_near(self, member: int, mine: Slot) -> tuple[Any, ...]:
        """Plan the copies to and from a member of this node. Return its row for the core."""
        theirs = self.inbox_of(member)[0][self.team.rank]
        here, there = (JOB.segment.address + int(self.inboxes[m]) for m in (self.team.rank, member))
        direct, self.sent[member] = [], 0
        for direction, offset in theirs.faces.items():
            edge = self.decomposition.edge(self.own, direction)
            self.sent[member] += self.nbytes(edge)
            if offset is None:
                ghosts = self.decomposition.ghosts(self.array_of(member), direction)
                direct.append(Copy(ghosts, edge))
            else:
                packed = edge.packed_at(there + offset, self.itemsize)
                self.packs_near.append(Copy(packed, edge, target_flip=self.half))
        for direction, offset in mine.faces.items():
            if offset is not None:
                ghosts = self.decomposition.ghosts(self.own, direction)
                packed = ghosts.packed_at(here + offset, self.itemsize)
                self.unpacks.append(Copy(ghosts, packed, source_flip=self.half))
        i_entered = there + theirs.entered if None in mine.faces.values() else 0
        it_entered = here + mine.entered if direct else 0
        return member, i_entered, it_entered, there + theirs.sent, here + mine.sent, direct

    def plan_far(self, member: int, directions: list[Direction]) -> tuple[int, int, int, int]:
        """Plan to pack and unpack one message each way. Return the member's row for the core."""
        edges = [self.decomposition.edge(self.own, direction) for direction in sorted(directions)]
        self.sent[member] = nbytes = sum(map(self.nbytes, edges))
        buffers = np.zeros(2 * nbytes, np.uint8)
        self.core.keep(buffers)
        outgoing = at = buffers.ctypes.data
        for edge in edges:
            self.packs_far.append(Copy(edge.packed_at(at, self.itemsize), edge))
            at += self.nbytes(edge)
        for direction in _opposite(directions):
            ghosts = self.decomposition.ghosts(self.own, direction)
            self.unpacks.append(Copy(ghosts, ghosts.packed_at(at, self.itemsize)))
            at += self.nbytes(ghosts)
        return member, outgoing, outgoing + nbytes, nbytes


def _opposite(directions: list[Direction]) -> list[Direction]:
    """List the directions in which a neighbour that lies in these sends, in the order it does."""
    return sorted(tuple(-step for step in direction) for direction in directions)
