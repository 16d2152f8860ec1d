# cython: language_level=3, boundscheck=False, wraparound=False, initializedcheck=False
"""Each collective as steps inside the node and steps between the leaders."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import cython
import numpy as np
from cython import Py_ssize_t, address, cast, p_char, pointer
from cython.cimports import numpy as cnp
from cython.cimports.scoll.algorithms.moving import ring_collect
from cython.cimports.scoll.algorithms.table import ChannelModule
from cython.cimports.scoll.core.call import BROADCAST, COLLECT, REDUCE, SCAN, SYNC
from cython.cimports.scoll.platform.copy import copy

if TYPE_CHECKING:
    from cython.cimports.scoll.components.hier.module import Block, Call, Module

cnp.import_array()

_PIECE = 512 << 10


class HierModule(Module):
    """``inside`` is None for a member alone on its node, and ``between`` for all but leaders."""

    def connect(self, nodes: list[list[int]], node: int, inside: Any, between: Any) -> None:
        """Take the ranks on each node, this member's node, and each level's group and module."""
        self.node = node
        self.scratch = np.empty(2 * _PIECE, np.uint8)
        if inside:
            self.local, self.inside = Call(inside[0]), inside[1]
        if between:
            self.remote, self.between = Call(between[0]), between[1]
        order = [rank for ranks in nodes for rank in ranks]
        self.in_runs = order == sorted(order)
        deepest = max([len(ranks) for ranks in nodes])
        self.ranks = np.array([r + [-1] * (deepest + 1 - len(r)) for r in nodes], np.intc)
        self.node_of, self.place_of = np.zeros((2, len(order)), np.intc)
        rank: cython.int
        for index, ranks in enumerate(nodes):
            for place, rank in enumerate(ranks):
                self.node_of[rank], self.place_of[rank] = index, place
        self.blocks = np.zeros((max(deepest, len(nodes)), 2), np.intp)

    def run(self, call: Call) -> cython.int:
        if self.inside is not None:
            self.local.dtype, self.local.reducer = call.dtype, call.reducer
        if self.between is not None:
            self.remote.dtype, self.remote.reducer = call.dtype, call.reducer
        if call.slot == BROADCAST:
            self.broadcast(call)
        elif call.slot in (SYNC, REDUCE):
            self.reduce(call)
        elif call.slot == SCAN:
            for start in range(0, max(1, call.nbytes), _PIECE):
                self.scan(call, start, min(_PIECE, call.nbytes - start))
        else:
            self.collect(call)
        return 1

    def spread(
        self, target: p_char, source: p_char, nbytes: Py_ssize_t, root: cython.int
    ) -> cython.int:
        """Broadcast inside the node."""
        if self.inside is None:
            copy(target, source, nbytes)
            return 0
        self.local.root = root
        return self.inside.run(self.local.aim(BROADCAST, target, source, nbytes))

    def broadcast(self, call: Call) -> cython.int:
        first: cython.int = self.node_of[call.root]
        source: p_char = call.source
        to_leader: cython.bint = self.node == first and self.place_of[call.root] != 0
        if to_leader:
            self.spread(call.target, source, call.nbytes, self.place_of[call.root])
            source = call.target
        if self.between is not None:
            self.remote.root = first
            self.between.run(self.remote.aim(BROADCAST, call.target, source, call.nbytes))
        if not to_leader:
            self.spread(call.target, call.target, call.nbytes, 0)
        return 0

    def reduce(self, call: Call) -> cython.int:
        """Reduce, or with no data, sync."""
        partial: p_char = call.source
        if self.inside is not None:
            self.inside.run(self.local.aim(call.slot, call.target, partial, call.nbytes))
            partial = call.target
        if self.between is not None:
            self.between.run(self.remote.aim(call.slot, call.target, partial, call.nbytes))
        return self.spread(call.target, call.target, call.nbytes, 0)

    def scan(self, call: Call, start: Py_ssize_t, nbytes: Py_ssize_t) -> cython.int:
        """Scan a piece inside the node, then add the total of the nodes before."""
        target: p_char = call.target + start
        source: p_char = call.source + start
        before: p_char = cnp.PyArray_BYTES(self.scratch)
        total: p_char = before + len(self.scratch) // 2
        # Nobody needs the last node's total, so it scans while the others' are on their way.
        last: cython.bint = self.node == self.ranks.shape[0] - 1
        if self.inside is None:
            copy(total, source, nbytes)
        else:
            self.local.exclusive = call.exclusive
            slot: cython.int = SCAN if last else REDUCE
            self.inside.run(self.local.aim(slot, target if last else total, source, nbytes))
        if self.between is not None:
            self.remote.exclusive = True
            self.between.run(self.remote.aim(SCAN, before, total, nbytes))
        if self.inside is not None:
            if not last:
                self.inside.run(self.local.aim(SCAN, target, source, nbytes))
            source = target
        if self.node:
            self.spread(before, before, nbytes, 0)
        if call.exclusive and self.between is not None:
            copy(target, before, nbytes)
        elif self.node:
            call.reducer.apply(target, before, source, nbytes)
        else:
            copy(target, source, nbytes)
        return 0

    def collect(self, call: Call) -> cython.int:
        place: cython.int
        if self.inside is None:
            own: Block = call.arriving(call.rank)
            copy(call.target + own.start, call.source, own.nbytes)
        else:
            self.local.aim(COLLECT, call.target, call.source, call.nbytes)
            self.local.incoming = cast(pointer[Block], address(self.blocks[0, 0]))
            for place in range(self.local.size):
                self.local.incoming[place] = call.arriving(self.ranks[self.node, place])
            self.inside.run(self.local)
        if self.between is not None:
            for place in range(1 if self.in_runs else self.ranks.shape[1] - 1):
                self.swap(call, place)
        return self.spread(call.target, call.target, call.extent(call.size), 0)

    def swap(self, call: Call, layer: cython.int) -> cython.int:
        """Collect among the leaders: each node's one run of blocks, or else its ``layer``-th."""
        blocks: pointer[Block] = cast(pointer[Block], address(self.blocks[0, 0]))
        longest: Py_ssize_t = 0
        node: cython.int
        for node in range(self.remote.size):
            rank: cython.int = self.ranks[node, layer]
            blocks[node] = call.arriving(rank) if rank >= 0 else Block(start=0, nbytes=0)
            if self.in_runs:
                end: cython.int = (
                    self.ranks[node + 1, 0] if node + 1 < self.remote.size else call.size
                )
                blocks[node].nbytes = call.extent(end) - blocks[node].start
            longest = max(longest, blocks[node].nbytes)
        self.remote.aim(COLLECT, call.target, call.target + blocks[self.node].start, longest)
        self.remote.incoming = blocks
        if self.in_runs:
            return self.between.run(self.remote)
        return ring_collect(cast(ChannelModule, self.between).channel, self.remote)
