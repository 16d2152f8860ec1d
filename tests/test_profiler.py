"""Tools that wrap MPI's functions, as Score-P, mpiP and IPM do, see pyshmem's own calls."""

import re
import shutil
import sys

from tests import jobs

# Every argument of MPI_Isend fits a machine word, so this needs no header of any MPI.
PROFILER = """
int PMPI_Isend(long, long, long, long, long, long, long);
static int calls;
int MPI_Isend(long a, long b, long c, long d, long e, long f, long g) {
    calls++;
    return PMPI_Isend(a, b, c, d, e, f, g);
}
int sends_so_far(void) { return calls; }
"""
LIBRARY = "from pyshmem.startup import library; library.load(); print(library.path())"
PRELOAD = (
    "import os, sys; os.execve(sys.argv[2], sys.argv[2:], os.environ | {'LD_PRELOAD': sys.argv[1]})"
)
PROGRAM = """
import ctypes, pyshmem

pyshmem.init()
pyshmem.barrier_all()
before = ctypes.CDLL(None).sends_so_far()
for _ in range(100):
    pyshmem.barrier_all()
print(f"sent {ctypes.CDLL(None).sends_so_far() - before};")
"""


def test_a_preloaded_profiler_sees_the_messages_of_collectives(tmp_path):
    if not shutil.which("cc"):
        jobs.lacking("there is no C compiler")
    source, profiler = tmp_path / "profiler.c", tmp_path / "profiler.so"
    source.write_text(PROFILER)
    mpi = jobs.call([sys.executable, "-c", LIBRARY]).stdout.strip()
    path = f"-Wl,-rpath,{mpi.rpartition('/')[0]}"
    built = jobs.call(["cc", "-shared", "-fPIC", source, mpi, path, "-o", profiler])
    assert built.returncode == 0, built.stderr
    job = jobs.run(["-c", PRELOAD, profiler, sys.executable, "-c", PROGRAM], 2, hosts=(1, 1))
    counts = [int(count) for count in re.findall(r"sent (\d+);", job.stdout)]
    assert len(counts) == 2 and min(counts) >= 100, job.stdout + job.stderr
