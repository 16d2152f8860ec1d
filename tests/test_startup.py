"""The start of MPI: the launches that ``init`` refuses, those it must not, and what it sets.

Crossed launchers need a second MPI. Set ``PYSHMEM_TEST_OTHER_MPIEXEC`` to the ``mpiexec`` of
Open MPI when testing on MPICH, and the reverse; without it that test is skipped.
"""

import os
import shlex
import sys

import pytest

from pyshmem.startup import defaults, launcher_env
from tests import jobs, launcher

HELLO = "import pyshmem; pyshmem.init(); print(f'of {pyshmem.n_pes()};')"
MPI_FIRST = "from mpi4py import MPI; "
SLURM = {"SLURM_JOB_ID": 1, "SLURM_JOB_NODELIST": "a,b", "SLURM_NTASKS": 4, "SLURM_PROCID": 0}
SLURM_STEP = SLURM | {"SLURM_STEP_ID": 0, "SLURM_STEP_NUM_TASKS": 4, "SLURM_STEP_NUM_NODES": 1}


def crossed(code, env=None):
    other = os.environ.get("PYSHMEM_TEST_OTHER_MPIEXEC")
    if not other:
        pytest.skip("PYSHMEM_TEST_OTHER_MPIEXEC names no launcher of a second MPI")
    return jobs.call([other, "-n", 2, "-host", "localhost:2", sys.executable, "-c", code], env)


def test_the_launcher_of_another_mpi_is_refused():
    result = crossed(HELLO)
    assert result.returncode != 0
    assert "LaunchError" in result.stderr
    assert "Start the job with 'pyshmem run'" in result.stderr
    assert "of 1;" not in result.stdout


def test_separate_jobs_under_the_launcher_of_another_mpi_can_be_asked_for():
    result = crossed(HELLO, {"PYSHMEM_STANDALONE": 1})
    assert (result.returncode, result.stdout.count("of 1;")) == (0, 2), result.stderr


@pytest.mark.parametrize("first", ["", MPI_FIRST], ids=["init starts MPI", "MPI is running"])
def test_a_world_of_one_where_the_launcher_started_several_is_refused(first):
    result = jobs.script(first + HELLO, None, {"SLURM_STEP_NUM_TASKS": 4})
    assert result.returncode != 0
    assert "SLURM_STEP_NUM_TASKS=4" in result.stderr
    assert "every PE would be 0 of 1" in result.stderr


def test_a_pmi_fd_that_is_open_but_no_socket_is_refused():
    result = jobs.script(HELLO, None, {"PMI_FD": 0, "PMI_RANK": 0, "PMI_SIZE": 2})
    assert result.returncode != 0
    assert "LaunchError: PMI_FD=0 is not an open socket" in result.stderr


@pytest.mark.parametrize(
    "env",
    [
        SLURM | {"LSB_JOBID": 1, "LSB_MCPU_HOSTS": "a 2 b 2"},
        SLURM_STEP | {"SLURM_PTY_PORT": 1},
    ],
    ids=["batch script", "shell of srun --pty"],
)
def test_plain_python_inside_an_allocation_is_one_pe(env):
    result = jobs.script(HELLO, None, env)
    assert (result.returncode, result.stdout) == (0, "of 1;\n"), result.stderr


def test_python_typed_at_a_shell_that_has_slurms_pmi_variables_is_one_pe():
    typed = shlex.join([sys.executable, "-c", HELLO]) + "; exit $?"
    env = SLURM_STEP | {"SLURM_PTY_PORT": 1, "PMI_FD": 9, "PMI_RANK": 0, "PMI_SIZE": 4}
    result = jobs.call(["sh", "-c", 'echo "$0" | sh', typed], env)
    assert (result.returncode, result.stdout) == (0, "of 1;\n"), result.stderr


def test_a_step_started_from_such_a_shell_is_still_checked():
    result = jobs.script(HELLO, None, SLURM_STEP | {"SLURM_PTY_PORT": 1, "SLURM_PROCID": 1})
    assert "every PE would be 0 of 1" in result.stderr


@pytest.mark.parametrize(
    "parent",
    ["import pyshmem; pyshmem.init()", MPI_FIRST + "pass"],
    ids=["of a PE", "of a plain rank"],
)
def test_a_child_process_is_a_job_of_its_own(parent):
    code = f"""
{parent}
import subprocess, sys
from mpi4py import MPI

rank = MPI.COMM_WORLD.rank  # one child inherits the launcher's socket, and one does not
subprocess.run([sys.executable, "-c", {HELLO!r}], check=True, close_fds=rank == 0)
print(f"sum {{MPI.COMM_WORLD.allreduce(1)}};")
"""
    result = jobs.script(code, 2)
    counts = result.stdout.count("of 1;"), result.stdout.count("sum 2;")
    assert (result.returncode, counts) == (0, (2, 2)), result.stderr


def test_a_rank_behind_a_shell_that_stays_is_still_a_rank():
    wrapper = ["sh", "-c", '"$@"; exit $?', "sh", sys.executable, "-c", HELLO]
    result = jobs.call([*launcher.command(2), *wrapper])
    assert (result.returncode, result.stdout.count("of 2;")) == (0, 2), result.stderr


def test_variables_are_set_before_mpi_starts_and_a_slow_start_is_reported_once(tmp_path):
    (tmp_path / "site.toml").write_text(
        '[parameters]\nPYSHMEM_SLOW_START = 0.05\n[environment]\nOF_BOTH = "site"\n'
        'MPI4PY_RC_THREAD_LEVEL = "serialized"'
    )
    code = """
import os, time
import pyshmem
from pyshmem.startup import launcher_env

time.sleep(launcher_env.rank())
pyshmem.init()
from mpi4py import MPI

serialized = MPI.Query_thread() == MPI.THREAD_SERIALIZED
print(f"{serialized} {os.environ['OF_BOTH']} {os.environ['PSM3_DEVICES']};")
"""
    env = {"PYSHMEM_CONFIG": tmp_path / "site.toml", "OF_BOTH": "user", "PSM3_DEVICES": None}
    result = jobs.script(code, 2, env)
    assert (result.returncode, result.stdout.count("True user self,shm;")) == (0, 2), result.stderr
    assert result.stderr.count("MPI has not started after 0.05 s") == 1
    assert "FI_PROVIDER=^psm3" in result.stderr


@pytest.mark.parametrize(
    ("env", "devices"),
    [
        ({}, "self,shm"),
        ({"PMI_SIZE": "4", "MPI_LOCALNRANKS": "4"}, "self,shm"),
        ({"SLURM_STEP_NUM_NODES": "1", "PMI_RANK": "0"}, "self,shm"),
        ({"PSM3_DEVICES": "nic"}, "nic"),
        ({"PMI_SIZE": "4", "MPI_LOCALNRANKS": "2", "SLURM_STEP_NUM_NODES": "1"}, None),
        ({"OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_LOCAL_SIZE": "3"}, None),
        ({"SLURM_STEP_NUM_NODES": "2"}, None),
        ({"PMI_RANK": "0", "PMI_SIZE": "4"}, None),
    ],
)
def test_psm3_is_limited_only_in_a_job_known_to_be_on_one_node(env, devices, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(env))
    defaults.apply(defaults.for_job(launcher_env.spans_nodes()))
    assert os.environ.get("PSM3_DEVICES") == devices
