"""Run the tests of ``tests/parallel`` on jobs of several sizes and across hosts."""

import re
from pathlib import Path

import pytest

from tests import jobs

PARALLEL = Path(__file__).parent / "parallel"
OPTIONS = ["--with-mpi", "-q", "--tb=short", "--no-summary", "--color=no", "-p", "no:cacheprovider"]
# First every PE prints where it is, then the test fails, and only then is the job killed.
OPTIONS += ["-o", "faulthandler_timeout=60", "--timeout=65"]


def run_suite(n, path=PARALLEL, flags=(), **layout):
    job = jobs.run([*flags, "-m", "pytest", *OPTIONS, path], n, timeout=200, **layout)
    if job.returncode != 0:
        pytest.fail(f"status {job.returncode}\n{job.stderr}\n{job.stdout}", pytrace=False)
    assert len(re.findall(r"\d+ passed", job.stdout)) == n, job.stdout


@pytest.mark.parametrize("n", [1, 2, 3, 4, 5, 8])
def test_on_one_node(n):
    run_suite(n)


@pytest.mark.parametrize("hosts", [(2, 2), (3, 1)], ids=["2+2 interleaved", "3+1"])
def test_across_hosts(hosts):
    run_suite(sum(hosts), hosts=hosts, interleave=hosts == (2, 2))


def test_bad_input_is_refused_without_assert_statements():
    run_suite(2, path=PARALLEL / "test_bad_input.py", flags=["-O"])  # pytest keeps the tests' own
