"""The job as the framework sees it: its PEs, and who shares memory with whom."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from scoll.checking.call_log import CallLog
from scoll.checking.control_messages import ControlMessages
from scoll.checking.mismatch import MismatchFinder
from scoll.core import bootstrap, placement
from scoll.errors import ConfigError
from scoll.platform import caches, mpi_library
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


class World:
    """The PEs of ``comm``, who must all give the same ``terms``. Making one is collective.

    Of the other PEs it keeps only ``world_ranks`` and ``nodes``, which take four bytes for each.
    """

    scratch: Scratch
    progress_thread = False  # whether a thread may advance background requests
    shared: Segment  # memory that all PEs of this node map; arrays in it can be reached directly

    def __init__(self, comm: MPI.Intracomm, terms: Mapping[str, object]) -> None:
        from mpi4py import MPI

        mpi_library.load()
        self.comm = comm.Dup()  # so that no traffic of ours meets the user's
        self.comm.Set_errhandler(MPI.ERRORS_RETURN)
        self.rank, self.size = comm.Get_rank(), comm.Get_size()
        whole = MPI.COMM_WORLD if MPI.Is_initialized() else comm  # a session has no COMM_WORLD
        self.highest_tag: int = min(whole.Get_attr(MPI.TAG_UB) or 32767, 2**31 - 1)
        self.host = MPI.Get_processor_name()
        level = MPI.Query_thread() if MPI.Is_initialized() else MPI.THREAD_SERIALIZED
        digest = hash(tuple(repr(sorted(terms.items())).encode())) >> 1
        self.thread_level, lowest, highest = bootstrap.least(self.comm, level, digest, -digest)
        if lowest != -highest:
            self._compare(terms)
        self.world_ranks = bootstrap.table(self.comm, whole.Get_rank())
        self.nodes, self.can_share, self.by_socket, share = placement.locate(self.comm, self.host)
        self.spans_nodes = bool(self.nodes.any())  # a node's number is its first PE
        self.widest_node = int((np.arange(self.size, dtype=np.int32) - self.nodes).max())
        self.nodes_in_runs = bool((self.nodes[1:] >= self.nodes[:-1]).all())
        self.core_share = share.cores
        self.crowded = share.cores < 1  # PEs take turns on cores
        self.rationed = share.quota < 1  # time spent waiting is taken from PEs that work
        self.spare_core = min(share) >= 2
        sharing = int(self.crowded or self.rationed)
        everyone, nobody, *sizes = bootstrap.least(
            self.comm, sharing, 1 - sharing, *caches.measure()
        )
        self.evenly_shared = bool(everyone or nobody)  # all PEs are short of cores, or none is
        caches.assume(*sizes)
        self.call_logs: dict[int, CallLog] = {}
        self.ring_cache: dict[Any, tuple[Segment, int, int]] = {}  # left by ended groups
        self.unseen_errors: list[BaseException] = []  # of background requests, and not yet raised
        self.control_messages = ControlMessages(self.comm)
        self.mismatch_finder = MismatchFinder(self)

    def least(self, number: int) -> int:
        """Return the smallest number that any PE gave. This is collective, and only for a start."""
        return bootstrap.least(self.comm, number)[0]

    def _compare(self, terms: Mapping[str, object]) -> None:
        """Raise on all PEs if any has other terms than PE 0."""
        first, first_host = bootstrap.broadcast(self.comm, (terms, self.host), 0)
        names = [name for name in {**first, **terms} if first.get(name) != terms.get(name)]
        pe = bootstrap.first_with(self.comm, names)
        if pe is None:  # equal values can print differently
            return
        own = names and (names[0], terms.get(names[0]), self.host)
        name, value, host = bootstrap.broadcast(self.comm, own, pe)
        self.comm.Free()
        raise ConfigError(
            f"{name} must be the same on all PEs, but is {first.get(name)!r} on PE 0 "
            f"({first_host}) and {value!r} on PE {pe} ({host})"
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
