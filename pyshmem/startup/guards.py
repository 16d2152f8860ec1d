"""Launches that would crash inside MPI or, worse, run as many jobs of one PE and exit with 0."""

import os

from pyshmem.errors import LaunchError
from pyshmem.startup import launcher_env, library


def check_descriptor() -> None:
    """Refuse a ``PMI_FD`` that is not the launcher's socket. Call it before files are opened."""
    # Under Open MPI's launcher the variable is a leftover of an outer one, and nothing reads it.
    if (
        "PMI_FD" not in os.environ
        or "OMPI_COMM_WORLD_SIZE" in os.environ
        or launcher_env.pmi_socket()
    ):
        return
    raise LaunchError(
        f"PMI_FD={os.environ['PMI_FD']} is not an open socket, so MPI cannot reach its launcher: "
        "a wrapper or container runtime in between has closed it. Put 'pyshmem exec --' before "
        "the wrapper, as in: mpiexec -n 4 pyshmem exec -- podman run ... If this process is not "
        "meant to be a rank, set PYSHMEM_STANDALONE=1"
    )


def check_protocol() -> None:
    """Refuse a PMIx launcher with an MPICH that lacks PMIx, before ``MPI_Init`` aborts on it."""
    from mpi4py import MPI

    only_pmix = "PMIX_NAMESPACE" in os.environ and "PMI_RANK" not in os.environ
    if only_pmix and MPI.get_vendor()[0] == "MPICH" and not library.has_symbol("PMIx_Init"):
        raise _crossed("a PMIx launcher (Open MPI's mpiexec, or srun)", "MPI would abort")


def check_world() -> None:
    """Refuse a world of one rank when the launcher has started several."""
    from mpi4py import MPI

    size, launcher = launcher_env.intended_size() or (1, "")
    if size > 1 and MPI.COMM_WORLD.Get_size() == 1:
        raise _crossed(launcher, "every PE would be 0 of 1")


def _crossed(launcher: str, consequence: str) -> LaunchError:
    from mpi4py import MPI

    cure = "Start the job with 'pyshmem run', or with that library's own mpiexec"
    if "SLURM_STEP_ID" in os.environ:
        plugin = "pmix" if MPI.get_vendor()[0] == "Open MPI" else "pmi2"
        cure += f", or with 'srun --mpi={plugin}'"
    return LaunchError(
        f"this process was started by {launcher}, but mpi4py loads {library.name()} "
        f"({library.path()}), which cannot join that launcher: {consequence}. {cure}. "
        "For separate jobs of one PE each, set PYSHMEM_STANDALONE=1"
    )
