"""The job as the framework sees it: its PEs, and who shares memory with whom."""

from __future__ import annotations

import pickle
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from scoll.checking.call_log import CallLog
from scoll.checking.control_messages import ControlMessages
from scoll.checking.mismatch import MismatchFinder
from scoll.core import placement
from scoll.errors import ConfigError
from scoll.platform import libmpi
from scoll.platform.segment import Segment

if TYPE_CHECKING:
    from mpi4py import MPI

# What went wrong in the middle of a collective, with the buffers that it may still write.
# A process with an entry here must not end with status 0.
FAILURES: list[tuple[BaseException, object]] = []


class Scratch(Protocol):
    """One-sided access to scratch memory on every PE. Offsets are those of the PE in question."""

    access: int  # the address of a ScratchAccess, which platform/scratch.pxd declares

    def reserve(self, nbytes: int) -> int | None:
        """Take zeroed bytes on this PE alone and return their offset, or None if none are left."""

    def release(self, offset: int, nbytes: int) -> None:
        """Give reserved bytes back."""


class _Card(NamedTuple):
    """What each PE tells the others at the start."""

    world_rank: int
    place: placement.Place
    thread_level: int
    terms: Mapping[str, object]


class World:
    """The PEs of ``comm``, who must all give the same ``terms``. Making one is collective."""

    scratch: Scratch
    progress_thread = False  # whether a thread may advance background requests
    shared: Segment  # memory that all PEs of this node map; arrays in it can be reached directly

    def __init__(self, comm: MPI.Intracomm, terms: Mapping[str, object]) -> None:
        from mpi4py import MPI

        libmpi.load()
        self.comm = comm.Dup()  # so that no traffic of ours meets the user's
        self.comm.Set_errhandler(MPI.ERRORS_RETURN)
        self.rank, self.size = comm.Get_rank(), comm.Get_size()
        whole = MPI.COMM_WORLD if MPI.Is_initialized() else comm  # a session has no COMM_WORLD
        self.highest_tag: int = min(whole.Get_attr(MPI.TAG_UB) or 32767, 2**31 - 1)
        place, probe = placement.here(MPI.Get_processor_name())
        self.can_share = probe is not None
        own = _Card(
            whole.Get_rank(),
            place,
            MPI.Query_thread() if MPI.Is_initialized() else MPI.THREAD_SERIALIZED,
            terms,
        )
        cards: list[_Card] = self.allgather(own)
        self._compare(cards)
        self.world_ranks = [card.world_rank for card in cards]
        places = [card.place for card in cards]
        self.hosts = [place.host for place in places]
        self.thread_level = min(card.thread_level for card in cards)
        self.nodes, self.by_socket = placement.find_nodes(places, self.rank, probe, self.allgather)
        self.spans_nodes = len(set(self.nodes)) > 1
        # A node's number is its first PE.
        self.widest_node = max(pe - node for pe, node in enumerate(self.nodes))
        self.nodes_in_runs = self.nodes == sorted(self.nodes)
        share = placement.share(place, places)
        self.crowded = share.cores < 1  # PEs take turns on cores
        self.rationed = share.quota < 1  # time spent waiting is taken from PEs that work
        self.spare_core = min(share) >= 2
        self.call_logs: dict[int, CallLog] = {}
        self.ring_cache: dict[Any, tuple[Segment, int]] = {}  # left by ended groups
        self.unseen_errors: list[BaseException] = []  # of background requests, and not yet raised
        self.control_messages = ControlMessages(self.comm)
        self.mismatch_finder = MismatchFinder(self)

    def allgather(self, item: Any) -> list[Any]:
        """Return every PE's item. mpi4py's own needs ``COMM_SELF``, which a session lacks."""
        own = pickle.dumps(item)
        lengths = np.empty(self.size, np.int64)
        self.comm.Allgather(np.array(len(own), np.int64), lengths)
        joined = np.empty(lengths.sum(), np.uint8)
        self.comm.Allgatherv(own, (joined, lengths.tolist()))
        return [pickle.loads(part.data) for part in np.split(joined, lengths.cumsum()[:-1])]

    def _compare(self, cards: list[_Card]) -> None:
        first = cards[0].terms
        for pe, card in enumerate(cards):
            for name in {**first, **card.terms}:
                if first.get(name) != card.terms.get(name):
                    self.comm.Free()
                    raise ConfigError(
                        f"{name} must be the same on all PEs, but is {first.get(name)!r} on PE 0 "
                        f"({cards[0].place.host}) and {card.terms.get(name)!r} on PE {pe} "
                        f"({card.place.host})"
                    )

    def log(self, text: str) -> None:
        """Write a line to standard error in one piece, so that those of PEs do not mingle."""
        sys.stderr.write(f"pyshmem: PE {self.rank}: {text}\n")
        sys.stderr.flush()

    def doom(self, error: BaseException, buffers: Any = None) -> None:
        """Record that the PEs are out of step for good."""
        FAILURES.append((error, buffers))

    def close(self) -> None:
        """Free the communicator, once no PE waits any more. This is collective."""
        self.control_messages.close()
        self.comm.Free()
        vars(self).clear()
