"""Counted ``init`` and ``finalize``."""

from __future__ import annotations

import functools
import os
import threading
from typing import TYPE_CHECKING

from pyshmem import config, startup
from pyshmem.errors import ArgumentError, StateError
from pyshmem.job import JOB
from pyshmem.runtime.ending import Ending
from pyshmem.runtime.instance import Instance

if TYPE_CHECKING:
    from mpi4py import MPI


class Lifecycle:
    """The one of a process. Its first use installs the hooks that end the job."""

    def __init__(self) -> None:
        self.instance: Instance | None = None
        self.ending = Ending(self._finalize_fully)
        self._depth = 0
        self._pid = os.getpid()
        self._lock = threading.RLock()
        self._watching_mpi = False

    def init(self, comm: MPI.Intracomm | None) -> None:
        """Start the library, or count one more user of it."""
        if os.getpid() != self._pid:
            raise StateError("a forked child cannot join its parent's job; use the spawn method")
        with self._lock:
            if self.instance is None:
                self._start(comm)
            elif comm is not None and not _same_ranks(comm, self.instance.world.comm):
                raise ArgumentError("pyshmem is running on another communicator; finalize it first")
            self._depth += 1

    def finalize(self) -> None:
        """Count one user less, and after the last, stop the library."""
        with self._lock:
            JOB.check()
            assert self.instance is not None
            if self._depth > 1:
                self.instance.barrier()
                self._depth -= 1
            else:
                self._finalize_fully()

    def _start(self, comm: MPI.Intracomm | None) -> None:
        settings = config.read()
        startup.start_mpi(settings, comm)
        from mpi4py import MPI

        self.ending.register()
        instance = self.instance = Instance(MPI.COMM_WORLD if comm is None else comm, settings)
        world = instance.world
        name = f"PE {world.rank} of {world.size} (on {world.hosts[world.rank]})"
        self.ending.join(name, world.comm, world.spans_nodes)
        if MPI.Is_initialized() and not self._watching_mpi:
            self._watch_mpi_finalize()
            self._watching_mpi = True

    def _watch_mpi_finalize(self) -> None:
        """Finalize ahead of MPI, which MPICH needs: it starts its own by giving up its locks."""
        from mpi4py import MPI

        original = MPI.Finalize

        @functools.wraps(original)
        def finalize() -> None:
            self.ending.finalize_or_abort()
            original()

        def catch_up(*_: object) -> None:
            if JOB.running:
                JOB.transport.drive_alone()
            self.ending.finalize_or_abort()

        MPI.Finalize = finalize
        # For those who get past that, MPI deletes the attributes of COMM_SELF while it still works.
        MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=catch_up), True)

    def _finalize_fully(self) -> None:
        if self.instance is None:
            return
        try:
            self.instance.close()
        finally:
            if not JOB.running:
                self.instance, self._depth = None, 0
                self.ending.part()


def _same_ranks(one: MPI.Comm, other: MPI.Comm) -> bool:
    from mpi4py import MPI

    return MPI.Comm.Compare(one, other) in (MPI.IDENT, MPI.CONGRUENT)
