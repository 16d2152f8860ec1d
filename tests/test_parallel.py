"""Run the tests of ``tests/parallel`` on jobs of several sizes and across hosts."""

import re
from pathlib import Path

import pytest

from tests import jobs, launcher

PARALLEL = Path(__file__).parent / "parallel"
OPTIONS = ["--with-mpi", "-q", "--tb=short", "--no-summary", "--color=no", "-p", "no:cacheprovider"]
# First every PE prints where it is, then the test fails, and only then is the job killed.
OPTIONS += ["-o", "faulthandler_timeout=60", "--timeout=65"]


def run_suite(n, *paths, flags=(), options=(), **layout):
    words = [*flags, "-m", "pytest", *OPTIONS, *options, *(paths or [PARALLEL])]
    job = jobs.run(words, n, timeout=200, **layout)
    if job.returncode != 0:
        pytest.fail(f"status {job.returncode}\n{job.stderr}\n{job.stdout}", pytrace=False)
    assert len(re.findall(r"\d+ passed", job.stdout)) == n, job.stdout


@pytest.mark.parametrize("n", [1, 2, 3, 5, 8])
def test_on_one_node(n):
    run_suite(n)


@pytest.mark.parametrize("hosts", [(2, 2), (3, 1)], ids=["2+2 interleaved", "3+1"])
def test_across_hosts(hosts):
    run_suite(sum(hosts), hosts=hosts, interleave=hosts == (2, 2))


ONE_SIDED = [PARALLEL / f"test_{name}.py" for name in ("rma", "signals", "locks", "contexts")]


def test_through_a_window():
    run_suite(3, *ONE_SIDED, hosts=(2, 1), env={"PYSHMEM_WINDOW": "1"})


@pytest.mark.skipif(launcher.kind() != "openmpi5", reason="needs Open MPI 5")
def test_a_window_that_mpi_cannot_make_is_refused_by_name():
    env = {"PYSHMEM_WINDOW": "1", "OMPI_MCA_osc": "sm"}
    job = jobs.script("import pyshmem; pyshmem.init()", 2, env, hosts=(1, 1))
    assert job.returncode != 0 and "ConfigError: PYSHMEM_WINDOW is set" in job.stderr, job.stderr


@pytest.mark.skipif(launcher.kind() != "openmpi5", reason="needs Open MPI 5")
def test_on_open_mpis_ucx_with_mpi4py_imported_first():
    """As on InfiniBand sites, where windows lose updates."""
    env = {"pml": "ucx", "btl": "self", "pml_ucx_tls": "any", "pml_ucx_devices": "any"}
    paths = [*ONE_SIDED, PARALLEL / "test_contention.py"]
    env = {f"OMPI_MCA_{name}": value for name, value in env.items()}
    run_suite(2, *paths, options=["-p", "mpi4py.MPI"], hosts=(1, 1), env=env)


def test_bad_input_is_refused_without_assert_statements():
    run_suite(2, PARALLEL / "test_bad_input.py", flags=["-O"])  # pytest keeps the tests' own
