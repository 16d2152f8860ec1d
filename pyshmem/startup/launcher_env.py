"""What a launcher has told this process through its environment."""

import contextlib
import os
import re
from collections.abc import Mapping

from pyshmem.startup import library

# Set by a PE, so that the processes that it starts do not take themselves for its rank.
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

# The numbers that Linux gives to the namespaces in which it boots.
_FIRST_NAMESPACES = {"user": 0xEFFFFFFD, "pid": 0xEFFFFFFC}

# The names by which an MPI library finds its launcher, after a variable that shows that launcher.
# Users' own settings begin in the same ways (PMIX_MCA_gds, PMI_DEBUG, OMPI_MCA_orte_tmpdir_base),
# so a prefix will not do.
_PMI = (
    "PMI_(FD|PORT|ID|RANK|SIZE|JOBID|KVSNAME|SPAWNED|HOSTNAME|LOCAL_.*|UNIVERSE_SIZE|CONTROL_PORT"
    "|SHARED_SECRET)|MPI_LOCAL.*|HYDRA_BSTRAP_.*|I_MPI_HYDRA_UUID"
)
_CONTACT = {
    "PMI_FD": _PMI,
    "PMI_RANK": _PMI,
    "PMI_ID": _PMI,
    "PMIX_RANK": (
        "PMIX_(NAMESPACE|RANK|ID|HOSTNAME|VERSION|SERVER_.*|SYSTEM_TMPDIR|SECURITY_MODE|.*_MODULE"
        "|DSTORE_.*|BFROP_BUFFER_TYPE)|PRTE_LAUNCHED"
    ),
    "OMPI_COMM_WORLD_SIZE": (
        "OMPI_(COMM_WORLD_.*|UNIVERSE_.*|APP_CTX_.*|NUM_APP_CTX|MCA_(ess.*|pmix|num_procs))"
        "|OMPI_MCA_orte_(.*_uri|ess_.*|app_num|num_nodes|launch|.*_session_dir|.*bound_at_launch"
        "|applied_binding|precondition_transports)"
    ),
    "SLURM_PROCID": "SLURM_(STEP.*|PROCID|PTY_.*)",
    _CLAIM: _CLAIM,
}


def number(name: str) -> int | None:
    """Return the value of a variable that holds a count, a rank or a descriptor."""
    text = os.environ.get(name, "")
    return int(text) if text.isdecimal() else None


def intended_size() -> tuple[int, str] | None:
    """Return the number of ranks that the launcher started, and a description of that launcher."""
    if _may_be_typed():
        return None
    for total, _, launcher in _SIZES:
        if size := number(total):
            return size, f"{launcher}, as {total}={size} shows"
    return None


def typed_at_slurm_shell() -> bool:
    """Tell whether this command was typed at the shell of ``srun --pty`` or ``salloc``.

    It then has the variables of the step's first task, but the other tasks do not run it.
    """
    if not _may_be_typed():
        return False
    ancestor = os.getppid()
    with contextlib.suppress(OSError):  # the last ancestor that this process can see
        while True:
            with open(f"/proc/{ancestor}/cmdline", "rb") as file:
                program, *words = file.read().rstrip(b"\0").split(b"\0")
            if program.startswith(b"slurmstepd"):
                break
            # A shell that has neither a script nor a command takes its commands from the user.
            if program.endswith(b"sh") and all(word.startswith(b"-") for word in words):
                return True
            ancestor = parent(ancestor)
    return False


def _may_be_typed() -> bool:
    """Tell whether the variables are those of the one task to which Slurm gives a terminal."""
    under_mpiexec = any(local in os.environ for _, local, _ in _SIZES)
    return "SLURM_PTY_PORT" in os.environ and not under_mpiexec and rank() == 0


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


def isolation() -> set[str]:
    """Name the namespaces, of "user" and "pid", that a container puts around this rank alone."""
    inner = {kind for kind, first in _FIRST_NAMESPACES.items() if _namespace(kind) != first}
    identity, ancestor = _identity(os.environ), os.getppid()
    if not inner or not intended_size():
        return set()
    try:  # to reach the launcher, which is the first ancestor without this rank's variables
        while _identity(_initial_environment(ancestor)) == identity:
            ancestor = parent(ancestor)
    except OSError:
        return inner if ancestor == 0 else inner - {"pid"}  # 0 is outside this PID namespace
    return set()


def _namespace(kind: str) -> int:
    try:
        return os.stat(f"/proc/self/ns/{kind}").st_ino
    except FileNotFoundError:  # a kernel without such namespaces
        return _FIRST_NAMESPACES[kind]


def parent(pid: int) -> int:
    """Return the parent of a process."""
    with open(f"/proc/{pid}/stat", "rb") as stat:
        return int(stat.read().rpartition(b")")[2].split()[1])


def forget() -> None:
    """Remove the launcher's variables, so that MPI starts as it would under plain ``python``."""
    contact = "|".join(names for sign, names in _CONTACT.items() if sign in os.environ)
    for name in [name for name in os.environ if re.fullmatch(contact, name)]:
        del os.environ[name]


def _identity(environ: Mapping[str, str]) -> str:
    return ",".join(f"{name}={environ[name]}" for name in _IDENTITY if name in environ)


def _initial_environment(pid: int) -> dict[str, str]:
    with open(f"/proc/{pid}/environ", "rb") as file:
        return dict(entry.partition("=")[::2] for entry in os.fsdecode(file.read()).split("\0"))
