"""pyshmem inside Numba, and the function table. The jobs share one cache of compiled code."""

import json
import re
import shutil
import sys
from importlib import import_module

import pytest

import pyshmem
from tests import jobs

MODULES = [jobs.ROOT / "tests" / "compiled" / name for name in ("calls.py", "mistakes.py")]
PYTEST = ["-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", *MODULES]

PRELUDE = """
import os, signal, time
import numba, numpy as np
import pyshmem as sh
from tests.compiled import calls, endings

sh.init()
me, flag = sh.my_pe(), sh.zeros(1, np.uint64)
"""

INTERRUPTS = """
lock = sh.new_lock()
sh.set_lock(lock)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for how in ("wait", "test", "signal", "lock"):
    endings.stall("compile", flag, lock)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        endings.stall(how, flag, lock)
    except KeyboardInterrupt:
        print(how)
"""


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    return {"NUMBA_CACHE_DIR": tmp_path_factory.mktemp("numba"), "NUMBA_NUM_THREADS": 2}


def succeeds(job):
    assert job.returncode == 0, job.stdout + job.stderr
    return job.stdout


@pytest.fixture(scope="module")
def compiled(env):
    """Run the calls on one PE, which fills the cache, and return the times of its files."""
    succeeds(jobs.run(PYTEST, 1, env, timeout=200))
    return cached(env)


def cached(env):
    return {path: path.stat().st_mtime_ns for path in env["NUMBA_CACHE_DIR"].rglob("*.nbc")}


@pytest.mark.parametrize("hosts", [None, (2, 1)], ids=["one node", "2+1"])
def test_cached_calls_work_in_a_job_of_another_size(env, compiled, hosts):
    succeeds(jobs.run(PYTEST, 3, env, timeout=120, hosts=hosts))
    assert len(compiled) > 10
    assert compiled.items() <= cached(env).items()
    assert not [path for path in cached(env).keys() - compiled if "endings" not in path.name]


def test_importing_pyshmem_does_not_import_numba():
    code = "import sys, pyshmem; print('numba' in sys.modules)"
    assert succeeds(jobs.call([sys.executable, "-c", code])) == "False\n"


def test_ctrl_c_ends_waits_and_polling_loops(env):
    printed = succeeds(jobs.script(PRELUDE + INTERRUPTS, None, env))
    assert printed.split() == ["wait", "test", "signal", "lock"]


@pytest.mark.parametrize(
    ("how", "messages"),
    [
        ("'wait'", ["DeadlockError", "wait_until", "endings.stall("]),
        ("'sum' if me else 'max'", ["MismatchError", "op=sum", "op=max"]),
    ],
    ids=["deadlock", "mismatch"],
)
def test_a_job_that_cannot_go_on_ends(env, how, messages):
    job = jobs.script(PRELUDE + f"endings.stall({how}, flag, sh.new_lock())", 2, env)
    assert job.returncode != 0
    assert all(message in job.stderr for message in messages), job.stderr


def test_global_exit_gives_its_status(env):
    job = jobs.script(
        PRELUDE + "endings.stall('wait' if me else 'exit', flag, sh.new_lock())", 2, env
    )
    assert job.returncode == 7, job.stderr


def test_exceptions_leave_a_prange_under_the_other_threading_layer(env, compiled):
    words = [*PYTEST, "-k", "prange or iteration"]
    succeeds(jobs.run(words, None, env | {"NUMBA_THREADING_LAYER": "workqueue"}))


def test_a_computing_thread_of_a_prange_is_no_deadlock(env):
    succeeds(jobs.script(PRELUDE + "endings.wait_for_a_worker(flag, 4)", None, env))


def test_the_monitor_counts_compiled_calls(env, compiled, tmp_path):
    code = "calls.histogram(sh.zeros(1, int), np.zeros(70, int), np.full(70, 1))"
    file = tmp_path / "monitor.json"
    succeeds(jobs.script(PRELUDE + code, 2, env | {"PYSHMEM_MONITOR": file}))
    (cycle,) = json.loads(file.read_text())["cycles"]
    expected = {"kind": "atomic", "peer": 1, "messages": 70, "bytes": 560}
    assert [expected in pe["traffic"] for pe in cycle["pes"]] == [True, True]


@pytest.mark.parametrize("version", [0, 2, "1"])
def test_the_table_refuses_a_version_that_it_lacks(version):
    with pytest.raises(pyshmem.errors.ArgumentError, match="up to version 1"):
        pyshmem.function_table(version)


def test_the_manual_lists_every_entry_of_the_table():
    struct = (jobs.ROOT / "pyshmem/core/table.pxd").read_text().partition("struct Table:")[2]
    entries = re.findall(r"^    (?:int \(\*|\w+ )(\w+)", struct, re.MULTILINE)
    manual = (jobs.ROOT / "docs/numba.md").read_text().partition("## The function table")[2]
    assert len(entries) > 30
    assert [entry for entry in entries if f"`{entry}`" not in manual] == []


def test_the_cython_example_calls_the_table(tmp_path):
    pytest.importorskip("Cython")
    source = shutil.copy(jobs.ROOT / "examples/cython/tickets.py", tmp_path)
    build = [sys.executable, "-m", "Cython.Build.Cythonize", "-i", source]
    succeeds(jobs.call(build, {"CFLAGS": "-O0 -g0"}, timeout=120))
    code = """
import tickets, pyshmem, numpy as np

pyshmem.init()
tickets.main()
try:
    tickets.draw(pyshmem.zeros(1, int), np.zeros(1, int), 3)
except pyshmem.errors.PEError as error:
    assert "pe is 3" in str(error)
else:
    raise AssertionError("a bad PE was taken")
"""
    printed = succeeds(jobs.script(code, 3, {"PYTHONPATH": tmp_path}))
    assert printed == "tickets: each of 300 was drawn once\n"


def test_the_constants_keep_their_documented_numbers():
    manual = (jobs.ROOT / "docs/numba.md").read_text()
    rows = re.findall(r"\| (`[A-Z].*`) \| `(pyshmem\.[\w.]+)` \|", manual)
    assert len(rows) == 5
    for names, module in rows:
        numbers = [getattr(import_module(module), name) for name in re.findall(r"\w+", names)]
        assert numbers == list(range(len(numbers)))


KINDS_OF_ARRAY = """
import numba
import pyshmem as sh

@numba.njit
def add(array, index, pe):
    sh.atomic_add(array[index : index + 1], 1, pe)

def refusal(*arguments):
    try:
        add(*arguments)
    except sh.errors.ShmemError as error:
        return type(error).__name__

sh.init()
me = sh.my_pe()
table, rows = sh.shared(1, "i8"), sh.zeros(1 + me, "i8", uneven=True)
for pe in range(2):
    add(table, 0, pe)
    add(rows, 0, pe)
sh.barrier_all()
assert (table[0], rows[0]) == (4, 2)
assert refusal(rows, me, 0) == [None, "SizeError"][me]
with sh.TEAM_WORLD.split_strided(0, 1, 1) as first:
    if first:
        own = sh.zeros(1, "i8", team=first)
        assert (refusal(own, 0, 0), refusal(own, 0, 1), own[0]) == (None, "PEError", 1)
"""


def test_shared_uneven_and_team_arrays_are_checked_in_compiled_code(env):
    job = jobs.script(KINDS_OF_ARRAY, 2, env)
    assert job.returncode == 0, job.stderr
