"""Jobs under a real Slurm, whose default plug-in is pmi2, on two namespace hosts."""

import re
import shlex
import sys

import pytest

from tests import jobs, launcher

pytestmark = pytest.mark.skipif(launcher.kind() == "intel", reason="never tried under Slurm")

WHERE = """
import os, pyshmem

pyshmem.init()
me, pes = pyshmem.my_pe(), pyshmem.n_pes()
a = pyshmem.full(1, me)
row = f"{me}/{pes} on {os.uname().nodename} got {pyshmem.g(a, (me + 1) % pes)}"
os.write(1, f"<{row}{os.getenv('PMIX_MCA_gds', '')}>".encode())
"""
ON_TWO_HOSTS = ["0/3 on hosta got 1", "1/3 on hosta got 2", "2/3 on hostb got 0"]
SIZE = ["--nodes=2", "--ntasks=3"]
RUN = [*jobs.PYSHMEM, "run"]

# Run argv[2:] at a terminal, and type argv[1] there.
TYPIST = """
import contextlib, os, pty, sys

child, terminal = pty.fork()
if not child:
    os.execvp(sys.argv[2], sys.argv[2:])
typed = False
with contextlib.suppress(OSError):
    while text := os.read(terminal, 4096):
        os.write(1, text)
        if b"ready" in text and not typed:
            typed = os.write(terminal, sys.argv[1].encode())
os.wait()
"""


@pytest.fixture
def script(tmp_path):
    (tmp_path / "where.py").write_text(WHERE)
    return tmp_path / "where.py"


def under_slurm(*command, env=None):
    result = jobs.on_head(command, env, real=["slurm"])
    return sorted(re.findall(r"<(\d.*?)>", result.stdout)), result


def test_a_batch_script_runs_on_its_allocation_with_the_users_settings(script, tmp_path):
    done = tmp_path / "done"
    batch = f"{shlex.join([*RUN, str(script)])}; echo $? >{done}"
    submit = f'"$@" && until [ -s {done} ]; do sleep 0.02; done; cat {tmp_path}/output'
    sbatch = ["sbatch", *SIZE, f"--output={tmp_path}/output", "--wrap", batch]
    rows, result = under_slurm("sh", "-c", submit, "sh", *sbatch, env={"PMIX_MCA_gds": "hash"})
    assert rows == [f"{row}hash" for row in ON_TWO_HOSTS], result.stdout + result.stderr
    assert done.read_text() == "0\n"


def test_at_the_shell_of_srun_pty_run_starts_a_job_and_python_is_one_pe(script):
    typed = f"{shlex.join([*RUN, str(script)])}; {sys.executable} {script}; exit\n"
    srun = ["srun", *SIZE, "--pty", "bash", "--norc"]
    rows, result = under_slurm(sys.executable, "-c", TYPIST, typed, *srun, env={"PS1": "ready"})
    assert rows == ["0/1 on hosta got 0", *ON_TWO_HOSTS], result.stdout + result.stderr


def test_srun_starts_a_job_through_the_plugin_that_the_docs_name(script):
    plugin = "pmi2" if launcher.kind() == "mpich" else "pmix"
    rows, result = under_slurm("srun", *SIZE, f"--mpi={plugin}", sys.executable, script)
    if "can not load PMIx library" in result.stderr and plugin == "pmix":
        jobs.lacking("Slurm's pmix plug-in has no library (in Debian: libpmix-dev)")
    assert (result.returncode, rows) == (0, ON_TWO_HOSTS), result.stderr


def test_srun_without_a_plugin_is_refused(script):
    rows, result = under_slurm("srun", *SIZE, "--mpi=none", sys.executable, script)
    assert (result.returncode != 0, rows) == (True, [])
    assert "every PE would be 0 of 1" in result.stderr and "srun --mpi=" in result.stderr
