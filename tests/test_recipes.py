"""The recipes for notebooks, checkpoints and pytest, run as the manual gives them."""

import os
import re
import shlex

import numpy as np
import pytest

from tests import jobs, launcher

PAGE = (jobs.ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")


def blocks(heading):
    section = PAGE.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"^```\w+\n(.*?)^```$", section, re.MULTILINE | re.DOTALL)


def inside(folder, command, env=None, timeout=60):
    return jobs.call(["sh", "-c", 'cd "$0" && exec "$@"', folder, *command], env, timeout)


NOTEBOOK = """
import signal, sys, time
from IPython.core.interactiveshell import InteractiveShell
import ipyparallel

start, first, again = sys.argv[1:]
shell = InteractiveShell.instance()
shell.run_cell(start).raise_error()
client = shell.user_ns["client"]
engines = client[:]

def interrupt(code):
    cell = engines.execute("print('waiting', flush=True); " + code, block=False)
    while not all(cell.stdout):
        time.sleep(0.05)
    time.sleep(0.3)
    client.send_signal(signal.SIGINT, block=True)
    return cell

try:
    shell.run_cell(first).raise_error()
    engines.execute("me = pyshmem.my_pe(); kept = pyshmem.full(9, 7)", block=True)
    for fail in (
        lambda: engines.execute("pyshmem.allreduce(1.0, 'sum' if me else 'max')", block=False),
        lambda: interrupt("pyshmem.barrier_all() if me else pyshmem.wait_until_any(a, '==', 9)"),
        lambda: interrupt("pyshmem.sum_reduce(a, a) if me else __import__('time').sleep(60)"),
    ):
        engines.execute("a = pyshmem.zeros(2**17, 'i8')", block=True)
        errors = fail().get(30, return_exceptions=True)
        shell.run_cell(again).raise_error()
        engines.execute("total = int(pyshmem.allreduce(kept + me).sum())", block=True)
        print("after", *(error.ename for error in errors), engines["total"])
finally:
    client.cluster.stop_cluster_sync()
"""


def test_a_notebook_recovers_without_a_restart_of_its_engines(tmp_path):
    env = {"IPYTHONDIR": tmp_path, "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe"}
    env["PATH"] = f"{launcher.mpiexec().rpartition('/')[0]}:{os.environ['PATH']}"
    result = jobs.call([jobs.PYSHMEM[0], "-c", NOTEBOOK, *blocks("Notebooks")], env, 120)
    assert re.findall(r"after (.*)", result.stdout) == [
        "MismatchError MismatchError [135, 135]",
        "KeyboardInterrupt KeyboardInterrupt [135, 135]",
        "KeyboardInterrupt KeyboardInterrupt [135, 135]",
    ], result.stdout + result.stderr


def test_a_checkpoint_has_one_step_on_all_pes_and_the_job_resumes_from_it(tmp_path):
    [code] = blocks("Checkpoints")
    work = "state += 1"
    signalled = f"{work}; (step, pyshmem.my_pe()) == (40, 1) and signal.raise_signal(15)"
    run = [*jobs.PYSHMEM, "run", "-n", 2, "-c"]
    stopped = inside(tmp_path, [*run, code.replace(work, signalled)])
    assert (stopped.returncode, stopped.stdout) == (0, ""), stopped.stderr
    assert [np.load(path)["step"] for path in tmp_path.iterdir()] == [41, 41]
    resumed = inside(tmp_path, [*run, code.replace(work, f"{work}; assert step > 40")])
    assert (resumed.returncode, resumed.stdout.count("100.0")) == (0, 2), resumed.stderr


USERS_TESTS = """
import pyshmem, pytest

@pytest.mark.mpi(min_size=2)
def test_sum():
    assert pyshmem.allreduce(1) == 4

def test_numbers():
    assert pyshmem.my_pe() not in {failing}
    pyshmem.barrier_all()
"""


@pytest.mark.parametrize("failing", [[], [2], [0, 1, 2, 3]], ids=["none", "one", "all"])
def test_pytest_shows_a_failed_assertion_once_and_within_a_screen(failing, tmp_path):
    conftest, commands = blocks("Testing your own code")
    (tmp_path / "conftest.py").write_text(conftest)
    (tmp_path / "test_user.py").write_text(USERS_TESTS.format(failing=failing))
    result = inside(tmp_path, [*jobs.PYSHMEM, *shlex.split(commands.splitlines()[-1])[1:]])
    output = result.stdout + result.stderr
    assert result.returncode == bool(failing), output
    if failing:
        [pe] = re.findall(r"FAILED on PE (\d): test_user.py::test_numbers", output)
        assert f"assert {pe} not in {failing}" in output
        assert len(output.splitlines()) <= 40, output
    else:
        assert output.count("2 passed") == 4
