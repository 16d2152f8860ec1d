"""The launcher that belongs to the MPI in use, and its command line for a job."""

import abc
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from pyshmem.errors import LaunchError
from pyshmem.launch import hostlist
from pyshmem.launch.allocation import Scheduler
from pyshmem.launch.tagging import Tag
from pyshmem.startup import library

_AGENTS = {"LSF": "blaunch", "Slurm": "srun"}
_TAG = rb"\[[\w.@-]+,(\d+)\]<std(?:out|err)>:"  # Open MPI's form, which Hydra is told to use too

# Two settings of Open MPI, by their names in versions 5 and 4. Version 5 takes both.
_BINDING = ("PRTE_MCA_hwloc_default_binding_policy", "OMPI_MCA_hwloc_base_binding_policy")
_MAPPING = ("PRTE_MCA_rmaps_default_mapping_policy", "OMPI_MCA_rmaps_base_mapping_policy")


class Launch(NamedTuple):
    """What to start where, and the names of the ``variables`` that every host has to get.

    ``places`` gives each host its number of PEs. If it is empty, the job is on this machine.
    ``stdin`` is the PE that the user has chosen to get the input; ``tagged`` asks for PE numbers
    in the output.
    """

    size: int
    places: dict[str, int]
    scheduler: Scheduler | None
    variables: Sequence[str] = ()
    stdin: int | None = None
    tagged: bool = False


class Launcher(abc.ABC):
    """One family of ``mpiexec``. It passes the signals in ``forwards`` on to the PEs unchanged."""

    forwards: ClassVar[frozenset[int]]
    rank_variable: ClassVar[str]  # in which each PE finds its number

    def __init__(self, path: str, major: int) -> None:
        self.path = path
        self.major = major

    def command(self, job: Launch, program: Sequence[str], prelude: str = "") -> list[str]:
        """Return the command line. Each PE first runs ``prelude``, a list of shell commands."""
        if job.scheduler and not shutil.which(agent := _AGENTS[job.scheduler]):
            raise LaunchError(f"this is an allocation of {job.scheduler}, but PATH has no {agent}")
        # Launchers act on ":" and "--mca" even among a program's arguments, and drop empty ones.
        line = (prelude and f"{prelude}; ") + f"exec {shlex.join(program)}"
        return [self.path, *self._arguments(job, ["/bin/sh", "-c", line])]

    def environment(self, job: Launch) -> dict[str, str]:
        """Return the variables that the launcher needs, unless the user has set them."""
        return {}

    def tag(self, job: Launch) -> Tag:
        """Describe the tags in the output of a tagged job."""
        return Tag(re.compile(_TAG + b" "), on_each_line=True)

    @abc.abstractmethod
    def _arguments(self, job: Launch, program: list[str]) -> list[str]: ...


class Hydra(Launcher):
    """The launcher of MPICH and its relatives. It passes the whole environment on."""

    forwards = frozenset({signal.SIGINT, signal.SIGTERM, signal.SIGUSR1})
    rank_variable = "PMI_RANK"

    def environment(self, job: Launch) -> dict[str, str]:
        # srun would bind a node's one helper, and so all its PEs, to one core.
        return {"SLURM_CPU_BIND": "none"} if job.scheduler == "Slurm" else {}

    def _arguments(self, job: Launch, program: list[str]) -> list[str]:
        options = ["-launcher", job.scheduler.lower()] if job.scheduler else []
        options += ["-prepend-pattern", "[1,%r]<stdout>: "] if job.tagged else []
        return options + (self._on_hosts(job, program) if job.places else _sized(job, program))

    def _on_hosts(self, job: Launch, program: list[str]) -> list[str]:
        return ["-hosts", hostlist.spell(job.places), *_sized(job, program)]


class IntelHydra(Hydra):
    """Intel's launcher. It ignores the counts in ``-hosts``, so each host gets its own section."""

    def _on_hosts(self, job: Launch, program: list[str]) -> list[str]:
        sections = ([":", "-n", str(n), "-host", name, *program] for name, n in job.places.items())
        return [word for section in sections for word in section][1:]


class OpenMPI(Launcher):
    """Open MPI's launcher. It finds ``srun`` by itself, but may be built without LSF."""

    forwards = frozenset({signal.SIGUSR1, signal.SIGUSR2})
    rank_variable = "OMPI_COMM_WORLD_RANK"

    def environment(self, job: Launch) -> dict[str, str]:
        # By default it binds each PE to a core, and refuses a host with more PEs than cores.
        # A mapping with PE=N is the user's way of asking for N cores each.
        if _setting(_BINDING) or "pe=" in _setting(_MAPPING):
            return {}
        return {_BINDING[self.major < 5]: "none"}

    def tag(self, job: Launch) -> Tag:
        if self.major < 5:
            return Tag(re.compile(_TAG), on_each_line=True)
        return super().tag(job)._replace(on_each_line=job.stdin is None)  # "raw" tags only pieces

    def _output_options(self, job: Launch) -> list[str]:
        if self.major < 5:
            return ["--tag-output"] * job.tagged
        output = "tag" * job.tagged + ":raw" * (job.stdin is not None)  # or a prompt is held back
        return ["--output", output] if output else []

    def _arguments(self, job: Launch, program: list[str]) -> list[str]:
        options = self._output_options(job)
        if not job.places:
            return [*options, "--oversubscribe", *_sized(job, program)]
        # Called by its full path, mpiexec uses its own prefix on every host.
        options += ["--host", hostlist.spell(job.places)]
        # The counts in --host are exact. If it may exceed them, it piles all PEs on the first host.
        unit, *rest = _setting(_MAPPING).split(":")
        rest = [word for word in rest if "oversub" not in word]
        options += ["--map-by", ":".join([unit or "slot", *rest, "nooversubscribe"])]
        if job.scheduler == "LSF":
            mca, plm = ("--prtemca", "plm_ssh") if self.major >= 5 else ("--mca", "plm_rsh")
            options += [mca, f"{plm}_agent", "blaunch", mca, f"{plm}_no_tree_spawn", "1"]
        options += [word for name in job.variables for word in ("-x", name)]
        return options + _sized(job, program)


def _setting(names: Sequence[str]) -> str:
    """Return the user's value of one of Open MPI's settings, in lower case; "" if there is none."""
    return next(filter(None, map(os.environ.get, names)), "").strip().lower()


def _sized(job: Launch, program: list[str]) -> list[str]:
    return ["-n", str(job.size), *program]


def find() -> Launcher:
    """Return the launcher nearest to the library that mpi4py loads and of the same make."""
    library.load()
    from mpi4py import MPI

    vendor, (major, *_) = MPI.get_vendor()
    makes: dict[str, tuple[type[Launcher], str]] = {
        "Open MPI": (OpenMPI, rf"\((Open MPI|OpenRTE)\) {major}\."),
        "Intel MPI": (IntelHydra, r"Intel\(R\) MPI"),
    }
    family, banner = makes.get(vendor, (Hydra, "HYDRA"))
    others = []
    for path in dict.fromkeys(_candidates("openmpi" if family is OpenMPI else "hydra")):
        answer = subprocess.run([path, "--version"], stdin=subprocess.DEVNULL, capture_output=True)
        if re.search(banner, answer.stdout.decode(errors="replace")):
            return family(path, major)
        others.append(path)
    raise LaunchError(
        f"mpi4py loads {library.name()} ({library.path()}), whose mpiexec is neither beside it nor "
        f"on PATH{''.join(f'; {path} belongs to another MPI' for path in others)}. "
        "Put it on PATH, or start python with your site's own launcher"
    )


def _candidates(suffix: str) -> Iterator[str]:
    """Go through the launchers, nearest first. Debian tells its MPIs apart by a suffix."""
    prefixes = [*Path(library.path() or sys.executable).parents[1:3], Path(sys.prefix)]
    for folder in [*(str(prefix / "bin") for prefix in prefixes), *os.get_exec_path()]:
        for name in ("mpiexec", f"mpiexec.{suffix}"):
            if path := shutil.which(name, path=folder):
                yield os.path.abspath(path)
