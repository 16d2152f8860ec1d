"""The plain ``mpiexec`` of this environment's MPI, found without any help from pyshmem."""

import functools
import os
import shutil
import subprocess
import sys
from pathlib import Path

ALLOW_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


def mpiexec():
    """Return the launcher beside the interpreter, or else the first on PATH."""
    folders = [str(Path(sys.executable).parent), *os.get_exec_path()]
    found = shutil.which("mpiexec", path=os.pathsep.join(folders))
    assert found, "the tests need an mpiexec, beside the interpreter or on PATH"
    return found


@functools.cache
def kind():
    """Return "mpich", "intel", "openmpi4" or "openmpi5"."""
    text = subprocess.check_output([mpiexec(), "--version"], text=True, timeout=30)
    if "Intel" in text:
        return "intel"
    if "HYDRA" in text:
        return "mpich"
    return "openmpi4" if ") 4." in text else "openmpi5"


def command(n, places=None, agent=None):
    """Start a command line for ``n`` ranks. Rank ``i`` goes to ``places[i]``, through ``agent``."""
    words = [mpiexec(), "-n", str(n)]
    hydra = not kind().startswith("openmpi")
    if not places:
        return words if hydra else [*words, "--oversubscribe"]
    names = sorted(set(places))
    hosts = ",".join(f"{name}:{places.count(name)}" for name in names)
    interleaved = places != sorted(places)
    if hydra:
        words += ["-launcher", "ssh", "-launcher-exec", agent, "-hosts", hosts]
        blocks = ",".join(f"({names.index(name)},1,1)" for name in places)
        return [*words, "-rankmap", f"(vector,{blocks})"] if interleaved else words
    mca, plm = ("--mca", "plm_rsh") if kind() == "openmpi4" else ("--prtemca", "plm_ssh")
    words += [mca, f"{plm}_agent", agent, mca, f"{plm}_no_tree_spawn", "1", "--host", hosts]
    # Each host sees every core, so Open MPI cannot tell that they are shared.
    words += ["--bind-to", "none"]
    if n > len(os.sched_getaffinity(0)):
        words += ["--mca", "mpi_yield_when_idle", "1"]
    return [*words, "--map-by", "node"] if interleaved else words
