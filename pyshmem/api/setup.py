"""Starting and ending the library, and asking about it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NoReturn

from pyshmem.arguments.teams import check_comm
from pyshmem.constants import MAJOR_VERSION, MINOR_VERSION, THREAD, THREAD_MULTIPLE, VENDOR_STRING
from pyshmem.job import JOB
from pyshmem.runtime import lifecycle

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = [
    "finalize",
    "global_exit",
    "info_get_name",
    "info_get_version",
    "init",
    "init_thread",
    "pcontrol",
    "query_initialized",
    "query_thread",
]


def init(comm: MPI.Intracomm | None = None) -> None:
    """Start the library, and MPI if it is not running. All PEs call this.

    The PEs are the processes of ``comm``, in its order; by default those of ``COMM_WORLD``.
    Calls are counted: each needs its own ``finalize``, and ``init`` may follow the last one.
    """
    if comm is not None:
        check_comm(comm)
    lifecycle.process_lifecycle().init(comm)


def init_thread(requested: int = THREAD_MULTIPLE, comm: MPI.Intracomm | None = None) -> THREAD:
    """Do as ``init``, and return the level of thread support, MPI's whatever was requested."""
    lifecycle.check_thread_level(requested)
    init(comm)
    return query_thread()


def finalize() -> None:
    """Wait for all PEs; the call that matches the first ``init`` also frees everything.

    It runs at exit if the script does not call it. Symmetric arrays stay usable as ordinary ones.
    After a mismatch, a deadlock or an interrupted collective it stops the library whatever the
    count, and ``init`` then gives a working one.
    """
    lifecycle.running().finalize()


def global_exit(status: int = 0) -> NoReturn:
    """Have all PEs flush their files, and end them with ``status``. One PE is enough to call it.

    After a mismatch or a deadlock the status is 1 instead of 0.
    """
    lifecycle.running().global_exit(status)


def query_initialized() -> bool:
    """Tell whether the library is running."""
    return JOB.running


def query_thread() -> THREAD:
    """Return the level of thread support, which is that of MPI."""
    return lifecycle.running().thread_level()


def info_get_version() -> tuple[int, int]:
    """Return the version of OpenSHMEM that this library implements."""
    return MAJOR_VERSION, MINOR_VERSION


def info_get_name() -> str:
    """Return the name and version of this library."""
    return VENDOR_STRING


def pcontrol(level: int = 1) -> None:
    """Pause this PE's monitoring with level 0, or resume it with any other."""
    lifecycle.running().control_monitor(level)
