"""What a launcher has told this process through its environment."""

import os
from collections.abc import Mapping

from pyshmem.startup import library

_CLAIM = "_PYSHMEM_RANK_TAKEN"

# Together these tell one rank of one job from any other.
_IDENTITY = ("PMI_FD", "PMI_RANK", "PMI_ID", "PMIX_NAMESPACE", "PMIX_RANK", "SLURM_PROCID")

# The variables with the ranks in the job and on this node, and who sets them. Slurm comes last
# because the others start their helpers with srun, whose variables then count the helpers.
_SIZES = (
    ("OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "Open MPI's mpiexec"),
    ("PMI_SIZE", "MPI_LOCALNRANKS", "a PMI launcher (MPICH's or Intel's mpiexec, or srun)"),
    ("SLURM_STEP_NUM_TASKS", "", "srun"),
)

# The beginnings of the names by which an MPI library finds its launcher.
_CONTACT = (
    *("PMI_", "PMIX_", "MPI_LOCAL", "HYDRA_BSTRAP_", "I_MPI_HYDRA_UUID", "PRTE_LAUNCHED"),
    *("OMPI_COMM_WORLD_", "OMPI_UNIVERSE_", "OMPI_APP_CTX_", "OMPI_NUM_APP_CTX"),
    *("OMPI_MCA_ess", "OMPI_MCA_orte_", "OMPI_MCA_pmix", "OMPI_MCA_num_procs"),
    *("SLURM_STEP", "SLURM_PROCID", _CLAIM),
)


def number(name: str) -> int | None:
    """Return the value of a variable that holds a count, a rank or a descriptor."""
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else None


def intended_size() -> tuple[int, str] | None:
    """Return the number of ranks that the launcher started, and a description of that launcher."""
    for total, _, launcher in _SIZES:
        if size := number(total):
            # What is typed at the shell of "srun --pty" or salloc is not one of the step's tasks.
            typed = launcher == "srun" and "SLURM_PTY_PORT" in os.environ
            return None if typed else (size, f"{launcher}, as {total}={size} shows")
    return None


def rank() -> int:
    """Return the rank that the launcher gave this process."""
    ranks = map(number, ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"))
    return next((rank for rank in ranks if rank is not None), 0)


def spans_nodes() -> bool | None:
    """Tell whether the job is on several nodes. None means that the launcher does not say."""
    for total, local, _ in _SIZES:
        if number(total) and number(local):
            return number(total) != number(local)
    if nodes := number("SLURM_STEP_NUM_NODES"):
        return nodes > 1
    return None if any(name in os.environ for name in _IDENTITY[:-1]) else False


def pmi_socket(pid: int | str = "self") -> str:
    """Name the socket that a process has at descriptor ``PMI_FD``; "" if it has none there."""
    try:
        target = os.readlink(f"/proc/{pid}/fd/{number('PMI_FD')}")
    except OSError:
        return ""
    return target if target.startswith("socket:") else ""


def claim() -> None:
    """Tell the processes that this one will start that the rank in their environment is taken."""
    if identity := _identity(os.environ):
        os.environ[_CLAIM] = f"{os.getpid()} {pmi_socket()} {identity}"


def belongs_to_ancestor() -> bool:
    """Tell whether the launcher's variables were meant for a rank that started this process."""
    identity = _identity(os.environ)
    if not identity:
        return False
    # A job launched from inside another can have the same variables, but has its own socket.
    own_socket = pmi_socket()
    pid, socket, claimed = os.environ.get(_CLAIM, "  ").split(" ", 2)
    if claimed == identity and own_socket in ("", socket):
        return pid != str(os.getpid())
    # A rank that has not called init leaves no claim, but has loaded MPI, as a wrapper has not.
    ancestor = os.getppid()
    try:
        while _identity(_initial_environment(ancestor)) == identity:
            if library.path(ancestor):
                return own_socket in ("", pmi_socket(ancestor))
            ancestor = parent(ancestor)
    except OSError:  # gone, another user's, or outside this container
        pass
    return False


def parent(pid: int) -> int:
    """Return the parent of a process."""
    with open(f"/proc/{pid}/stat", "rb") as stat:
        return int(stat.read().rpartition(b")")[2].split()[1])


def forget() -> None:
    """Remove the launcher's variables, so that MPI starts as it would under plain ``python``."""
    if _identity(os.environ):
        for name in [name for name in os.environ if name.startswith(_CONTACT)]:
            del os.environ[name]


def _identity(environ: Mapping[str, str]) -> str:
    return ",".join(f"{name}={environ[name]}" for name in _IDENTITY if name in environ)


def _initial_environment(pid: int) -> dict[str, str]:
    with open(f"/proc/{pid}/environ", "rb") as file:
        return dict(entry.partition("=")[::2] for entry in os.fsdecode(file.read()).split("\0"))
