"""Starting MPI, and refusing a launch that cannot work. Importing this loads no MPI."""

import atexit
import os
import sys
from typing import TYPE_CHECKING

from pyshmem import config
from pyshmem.errors import StateError
from pyshmem.startup import defaults, guards, launcher_env, library, watchdog

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = ["start_mpi"]


def start_mpi(comm: MPI.Comm | None = None) -> None:
    """Have MPI running, with as much thread support as works, until the process exits.

    A ``comm`` that exists before MPI is initialized comes from a session, which needs no MPI_Init.
    """
    settings, environment = config.read_own()
    defaults.apply(environment)
    if comm is not None and not _started():
        return
    standalone = (
        settings[config.STANDALONE]
        or launcher_env.belongs_to_ancestor()
        or launcher_env.typed_at_slurm_shell()
    )
    if not _started():
        if standalone:
            launcher_env.forget()
        guards.check_descriptor()
        _initialize(settings[config.SLOW_START])
    if not standalone:
        guards.check_world()
        launcher_env.claim()


def _started() -> bool:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi is not None and mpi.Is_finalized():
        raise StateError("MPI was finalized and cannot start again; drop the MPI.Finalize() call")
    return mpi is not None and mpi.Is_initialized()


def _initialize(patience: float) -> None:
    import mpi4py

    loaded_by_user = "mpi4py.MPI" in sys.modules
    defaults.apply(defaults.for_container(launcher_env.isolation()))
    library.load()
    from mpi4py import MPI

    if MPI.Is_initialized():  # MPI4PY_RC_INITIALIZE made the import start it
        return
    guards.check_protocol()
    defaults.apply(defaults.for_job(launcher_env.spans_nodes()))
    level = os.environ.get("MPI4PY_RC_THREAD_LEVEL") or mpi4py.rc.thread_level
    with watchdog.report_slow_start(patience):
        MPI.Init_thread(getattr(MPI, f"THREAD_{level.upper()}", MPI.THREAD_MULTIPLE))
    if loaded_by_user and mpi4py.rc.finalize is None:
        atexit.register(_finalize)  # mpi4py leaves that to whoever turned rc.initialize off


def _finalize() -> None:
    from mpi4py import MPI

    if not MPI.Is_finalized():
        MPI.Finalize()
