"""Starting and ending the library, and asking about it."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, NoReturn

from pyshmem import errors
from pyshmem.api.team import check_comm
from pyshmem.arguments import checks
from pyshmem.constants import MAJOR_VERSION, MINOR_VERSION, THREAD, THREAD_MULTIPLE, VENDOR_STRING
from pyshmem.job import JOB
from pyshmem.runtime.instance import Instance
from pyshmem.runtime.lifecycle import Lifecycle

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

_lifecycle = functools.cache(Lifecycle)


def init(comm: MPI.Intracomm | None = None) -> None:
    """Start the library, and MPI if it is not running. All PEs call this.

    The PEs are the processes of ``comm``, in its order; by default those of ``COMM_WORLD``.
    Calls are counted: each needs its own ``finalize``, and ``init`` may follow the last one.
    """
    if comm is not None:
        check_comm(comm)
    _lifecycle().init(comm)


def init_thread(requested: int = THREAD_MULTIPLE, comm: MPI.Intracomm | None = None) -> THREAD:
    """Do as ``init``, and return the level of thread support, MPI's whatever was requested."""
    if checks.whole(requested, "requested") not in list(THREAD):
        raise errors.ArgumentError(f"requested must be a member of THREAD, not {requested}")
    init(comm)
    return query_thread()


def finalize() -> None:
    """Wait for all PEs; the call that matches the first ``init`` also frees everything.

    It runs at exit if the script does not call it. Symmetric arrays stay usable as ordinary ones.
    """
    JOB.check()
    _lifecycle().finalize()


def global_exit(status: int = 0) -> NoReturn:
    """End all PEs at once, with ``status``. One PE is enough to call it."""
    JOB.check()
    ending = _lifecycle().ending
    status = checks.whole(status, "status") % 256
    ending.abort(status, f"{ending.name} called global_exit({status})" if status else "")


def query_initialized() -> bool:
    """Tell whether the library is running."""
    return JOB.running


def query_thread() -> THREAD:
    """Return the level of thread support, which is that of MPI."""
    from mpi4py import MPI

    levels = [MPI.THREAD_SINGLE, MPI.THREAD_FUNNELED, MPI.THREAD_SERIALIZED, MPI.THREAD_MULTIPLE]
    return THREAD(levels.index(_instance().world.thread_level))


def info_get_version() -> tuple[int, int]:
    """Return the version of OpenSHMEM that this library implements."""
    return MAJOR_VERSION, MINOR_VERSION


def info_get_name() -> str:
    """Return the name and version of this library."""
    return VENDOR_STRING


def pcontrol(level: int = 1) -> None:
    """Pause this PE's monitoring with level 0, or resume it with any other."""
    monitor = _instance().monitor
    pausing = checks.whole(level, "level") == 0
    if monitor is not None:
        (monitor.pause if pausing else monitor.resume)()


def _instance() -> Instance:
    JOB.check()
    instance = _lifecycle().instance
    assert instance is not None
    return instance
