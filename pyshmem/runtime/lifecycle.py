"""Counted ``init`` and ``finalize``."""

from __future__ import annotations

import functools
import os
import threading
from typing import TYPE_CHECKING, NoReturn

from pyshmem import config, startup
from pyshmem.arguments import integers
from pyshmem.constants import THREAD
from pyshmem.errors import ArgumentError, ShmemError, StateError
from pyshmem.job import JOB
from pyshmem.runtime import recovery
from pyshmem.runtime.ending import Ending
from pyshmem.runtime.instance import Instance
from scoll import selection
from scoll.core.world import FAILURES
from scoll.platform import progress

if TYPE_CHECKING:
    from mpi4py import MPI


class Lifecycle:
    """A process has one. Making it installs the hooks that end the job."""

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
            with self.ending.finalizing():
                seen = recovery.seen_failures()
                try:
                    if not FAILURES:
                        self._finalize_once()
                except ShmemError:
                    if not (FAILURES and JOB.running):
                        raise
                if FAILURES and JOB.running:
                    self._recover(seen)

    def global_exit(self, status: int) -> NoReturn:
        """End the job."""
        self.ending.global_exit(integers.whole(status, "status") % 256)

    def thread_level(self) -> THREAD:
        """Return the lowest level of thread support that MPI gives any PE."""
        from mpi4py import MPI

        assert self.instance is not None
        levels = {getattr(MPI, f"THREAD_{level.name}"): level for level in THREAD}
        return levels[self.instance.world.thread_level]

    def control_monitor(self, level: int) -> None:
        """Pause the monitor, if there is one, with level 0, and resume it with any other."""
        assert self.instance is not None
        pausing = integers.whole(level, "level") == 0
        if (monitor := self.instance.monitor) is not None:
            (monitor.pause if pausing else monitor.resume)()

    def _start(self, comm: MPI.Intracomm | None) -> None:
        startup.start_mpi(comm)
        from mpi4py import MPI

        comm = MPI.COMM_WORLD if comm is None else comm
        selection.share_plugins(comm)
        settings = config.read()
        recovery.forget_failures()
        instance = self.instance = Instance(comm, settings)
        self.ending.join(instance.world, instance.deadlock_detector, settings[config.STOP_WAIT])
        self._recovery = recovery.Recovery(instance.world)
        if MPI.Is_initialized() and not self._watching_mpi:
            self._watch_mpi_finalize()
            self._watching_mpi = True

    def _watch_mpi_finalize(self) -> None:
        """Finalize before MPI does: MPICH is no longer thread-safe once its finalize begins."""
        from mpi4py import MPI

        original = MPI.Finalize

        @functools.wraps(original)
        def finalize() -> None:
            self.ending.finalize_or_abort()
            original()

        def on_mpi_finalize(*_: object) -> None:
            self.ending.stop_thread()
            progress.stop_thread()
            self.ending.finalize_or_abort()

        MPI.Finalize = finalize
        # C code does not go through that. But MPI's finalize first deletes COMM_SELF's attributes.
        MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=on_mpi_finalize), True)

    def _finalize_once(self) -> None:
        assert self.instance is not None
        if self._depth > 1:
            self.instance.barrier()
            self._depth -= 1
        else:
            self._finalize_fully()

    def _recover(self, seen: list[BaseException]) -> None:
        """Stop the library after a failed collective. Raise if that is news to the program."""
        assert self.instance is not None
        self.instance.prepare_recovery()
        cause = FAILURES[0][0]
        expected = self._recovery.meet(seen, self.ending.limit_recovery)
        self._finalize_fully(in_step=False)
        if not expected:
            raise cause

    def _finalize_fully(self, in_step: bool = True) -> None:
        if self.instance is None:
            return
        try:
            self.instance.close(in_step)
        finally:
            if not JOB.running:
                self.instance, self._depth = None, 0
                self.ending.part()


process_lifecycle = functools.cache(Lifecycle)


def check_thread_level(requested: int) -> None:
    """Refuse what is not a level of thread support."""
    if integers.whole(requested, "requested") not in list(THREAD):
        raise ArgumentError(f"requested must be a member of THREAD, not {requested}")


def running() -> Lifecycle:
    """Return this process's lifecycle, or refuse if the library is not running."""
    JOB.check()
    return process_lifecycle()


def _same_ranks(one: MPI.Comm, other: MPI.Comm) -> bool:
    from mpi4py import MPI

    return MPI.Comm.Compare(one, other) in (MPI.IDENT, MPI.CONGRUENT)
