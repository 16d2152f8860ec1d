"""Start one job on this interpreter's MPI: ``python -m benchmarks.launch LAYOUT SUITE ...``."""

import os
import sys
from importlib.util import find_spec

from benchmarks.catalog import SUITES
from tests import hosts, launcher

EVERY_JOB = {
    "OMP_NUM_THREADS": "1",
    # malloc keeps what it has, so no side pays page faults for buffers that it could have reused.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
}
ONE_HOST = {
    "I_MPI_FABRICS": "shm",  # the fastest setting of Intel MPI
    "OMPI_MCA_osc": "sm",  # and of Open MPI's windows
}
SHMEM4PY = {
    "BENCHMARK_SHMEM4PY": "1",
    "SHMEM_SYMMETRIC_HEAP_SIZE": "1G",
    "OMPI_MCA_osc": "sm,ucx",  # without ucx, Open MPI's OpenSHMEM crashes at exit
    "MPI4PY_RC_THREAD_LEVEL": "serialized",  # and it aborts if a second thread calls MPI
}


def main() -> None:
    layout, name, *options = sys.argv[1:]
    suite, counts = SUITES[name], [int(count) for count in layout.split(",")]
    cores = map(str, sorted(os.sched_getaffinity(0)))
    program = [sys.executable, "-m", suite.program, name, "--cores", *cores, *options]
    env = launcher.ALLOW_ROOT | EVERY_JOB
    if len(counts) > 1:
        command = hosts.command(counts, program, report=os.devnull)
        env["OMPI_MCA_osc"] = "^ucx"  # which over TCP only prints an error for each window
        if launcher.kind() == "intel":  # it overlooks its own drivers, and the hosts' slots
            env["I_MPI_PERHOST"] = str(counts[0])
            env["FI_PROVIDER_PATH"] = f"{sys.prefix}/lib/libfabric"
    else:
        command = launcher.command(counts[0]) + program
        env |= ONE_HOST
        if suite.shmem4py and find_spec("shmem4py"):
            env |= SHMEM4PY
    os.execve(command[0], command, env | os.environ)


if __name__ == "__main__":
    main()
