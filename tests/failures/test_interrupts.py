"""Time-outs and Ctrl-C."""

import signal
import textwrap

import pytest

from tests import jobs, launcher
from tests.failures.cases import PROLOGUE, Case, runs

SETUP = """
lock, sig, flags = pyshmem.Lock(), pyshmem.new_signal(), pyshmem.zeros(3, "i4")
if me == 1:
    lock.acquire()
pyshmem.barrier_all()
"""
WAITS = [
    "pyshmem.wait_until(flag, '==', 1{})",
    *(f"pyshmem.wait_until_{form}(flags, '>', 2{{}})" for form in ("all", "any", "some")),
    *(
        f"pyshmem.wait_until_{form}_vector(flags, '>', [1, 2, 3]{{}})"
        for form in ("all", "any", "some")
    ),
    "pyshmem.signal_wait_until(sig, '>=', 1{})",
    "lock.acquire(True{})",
]
COLLECTIVES = [
    "team.sync()",
    "pyshmem.broadcast(flag, flag, 1, team=team)",
    "pyshmem.sum_reduce(big, big, team=team)",
    "pyshmem.allgather(me, team=team)",
    "team.split_strided()",
    "team.comm",
    "team.destroy()",
]

TIME_OUT = f"""{SETUP}
for call in {[wait.format(", timeout=0.05") for wait in WAITS]!r} if me == 0 else []:
    began = time.monotonic()
    try:
        eval(call)
    except TimeoutError as error:
        assert time.monotonic() - began >= 0.05
        say(error)
pyshmem.barrier_all()
if me == 1:
    lock.release()
with lock:
    say("went on")
"""


@runs(one_node=Case(TIME_OUT), across_hosts=Case(TIME_OUT, (1, 1)))
def test_a_time_out_says_what_was_awaited_and_harms_nothing(job):
    job.succeeded("went on")
    assert job.out.count("waited 0.05 s for") == len(WAITS)
    assert "wait_until waited 0.05 s for [0] to become == 1" in job.out
    assert "wait_until_any_vector waited 0.05 s for [0 0 0] to become > [1 2 3]" in job.out
    assert "set_lock waited 0.05 s for a lock" in job.out


@runs(Case("if me == 1: pyshmem.wait_until(flag, '==', 1, timeout=0.1)"))
def test_an_uncaught_time_out(job):
    job.failed(1, "PE 1 of 2", "TimeoutError: wait_until waited 0.1 s", job.frame("timeout="))


CTRL_C = """
def press_soon():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
"""
CALLS = [wait.format("") for wait in WAITS] + COLLECTIVES + ["pyshmem.zeros(9)"]
EVERY_WAIT = f"""{CTRL_C}{SETUP}
calls, big = {CALLS!r}, pyshmem.zeros(2**18)
teams = [pyshmem.TEAM_WORLD.split_strided() for _ in calls]
for team in teams:
    team.sync()
if me == 1:
    time.sleep(60)
for call, team in zip(calls, teams):
    try:
        press_soon()
        eval(call)
    except KeyboardInterrupt:
        say("interrupted", call)
"""


@runs(
    sm=Case(EVERY_WAIT),
    mpi=Case(EVERY_WAIT, env={"SCOLL": "self,mpi"}),
    basic=Case(EVERY_WAIT, env={"SCOLL": "self,basic"}),
    hier_across_hosts=Case(EVERY_WAIT.replace("me == 1:\n    time", "me:\n    time"), (2, 1)),
)
def test_ctrl_c_interrupts_every_wait_and_a_broken_collective_fails_the_job(job):
    job.failed(1, "PE 0 of", "cannot succeed", "KeyboardInterrupt")
    for call in CALLS:
        assert f"interrupted {call}\n" in job.out


@runs(
    barrier=Case(f"{CTRL_C}time.sleep(60 * me); press_soon(); pyshmem.barrier_all()", at="barrier"),
    finalize=Case(f"{CTRL_C}time.sleep(60 * me); press_soon(); pyshmem.finalize()", at="finalize"),
)
def test_an_uncaught_ctrl_c_gives_a_traceback(job):
    job.failed(130, "PE 0 of 2", "KeyboardInterrupt", job.frame(job.case.at))


@runs(Case(f"{CTRL_C}time.sleep(60 * me); press_soon(); threading._shutdown = lambda: None"))
def test_ctrl_c_at_the_end_of_the_script(job):
    job.failed(130, "PE 0 of 2", "at the end of the script", "KeyboardInterrupt")


@pytest.mark.parametrize("plain", [False, True], ids=["pyshmem run", "mpiexec"])
def test_ctrl_c_at_the_launcher(plain, tmp_path):
    script = tmp_path / "script.py"
    body = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        say("ready"); time.sleep(60) if me else pyshmem.barrier_all()
    """
    script.write_text(PROLOGUE + textwrap.dedent(body))
    front = [*launcher.command(2), jobs.PYSHMEM[0]] if plain else [*jobs.PYSHMEM, "run", "-n", 2]
    process = jobs.start([*front, script])
    for _ in range(2):
        assert "ready\n" in process.stdout
    process.send_signal(signal.SIGINT)
    result = jobs.finish(process)
    assert result.returncode != 0, result
    if not (plain and launcher.kind().startswith("openmpi")):  # which ends its ranks with TERM
        assert "KeyboardInterrupt" in result.stderr and 'script.py", line' in result.stderr
