"""Free-threaded Python: the GIL stays off, and the tests with threads pass without it."""

import re
import sysconfig

import pytest

from tests import jobs
from tests.test_parallel import OPTIONS, PARALLEL

FREE = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
free_threaded = pytest.mark.skipif(not FREE, reason="this Python has a GIL")
WITH_THREADS = ["threads", "races", "contention", "contexts", "locks", "requests"]


@free_threaded
def test_no_compiled_module_turns_the_gil_on():
    code = """
import importlib, pathlib, sys, pyshmem, scoll

pyshmem.init()
for package in (pyshmem, scoll):
    folder = pathlib.Path(package.__file__).parent
    for path in folder.rglob("*.so"):
        name = ".".join(path.relative_to(folder.parent).parts).split(".cpython")[0]
        if not name.startswith("pyshmem.numba"):  # which only Numba loads
            importlib.import_module(name)
print(sys._is_gil_enabled())
"""
    job = jobs.script(code, None)
    assert (job.stdout, job.stderr) == ("False\n", "")


@free_threaded
@pytest.mark.parametrize(("n", "hosts"), [(1, None), (2, None), (3, (2, 1))], ids=str)
def test_the_tests_with_threads_pass(n, hosts):
    files = [PARALLEL / f"test_{name}.py" for name in WITH_THREADS]
    job = jobs.run(["-m", "pytest", *OPTIONS, *files], n, timeout=200, hosts=hosts)
    assert job.returncode == 0, job.stderr + job.stdout
    assert len(re.findall(r"\d+ passed", job.stdout)) == n, job.stdout


def test_the_benchmark_of_threads_runs():
    job = jobs.run(["-m", "benchmarks.threads", "--calls", 100, "--rounds", 1], 2)
    assert job.returncode == 0, job.stderr
    assert f"GIL {'off' if FREE else 'on'}" in job.stdout and job.stdout.count("ratio") == 2
