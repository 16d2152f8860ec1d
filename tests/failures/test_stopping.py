"""A job that a signal tells to stop."""

import os
import signal

import pytest

from tests import jobs
from tests.failures.cases import PROLOGUE, Case, runs

# PE 1 is the slow one to save. Each PE is interrupted in the call that ``doing`` gives it.
CHECKPOINTS = """
def save(*_):
    time.sleep(2 * (me == 1))
    say("saved")
    {then}
signal.signal(signal.{name}, save)
signal.signal(signal.SIGINT, signal.default_int_handler)
pyshmem.barrier_all()
{send}
work = lambda: time.sleep(80)
try:
    [{doing}][me]()
except KeyboardInterrupt:
    save()
"""
IN_A_BARRIER = "pyshmem.barrier_all, work, pyshmem.barrier_all"


def stopped(doing, then="sys.exit(0)", status=0, name="SIGTERM", pes=3):
    send = f"threading.Timer(0.5, os.kill, [os.getpid(), signal.{name}]).start()"
    return Case(CHECKPOINTS.format(**locals()), pes, status=status)


@runs(
    slow_in_a_barrier=stopped("work, pyshmem.barrier_all, work"),
    slow_in_finalize=stopped("work, pyshmem.finalize, pyshmem.finalize"),
    across_hosts=stopped(IN_A_BARRIER, pes=(2, 1)),
    warning=stopped(IN_A_BARRIER, name="SIGUSR1"),
    exit_with_an_error=stopped("work, work, work", "sys.exit(7)", 7),
    one_error=stopped(IN_A_BARRIER, "sys.exit(7 * (me == 1))", 7),
    exception=stopped(IN_A_BARRIER, "raise InterruptedError", 1),
    global_exit=stopped(IN_A_BARRIER, "pyshmem.global_exit(5)", 5),
    ctrl_c=stopped(IN_A_BARRIER, "raise", 130, "SIGINT"),
)
def test_every_handler_finishes(job):
    job.failed(job.case.status)
    assert job.out.count("saved") == 3


ONE_PE = """
signal.signal(signal.SIGTERM, lambda *_: time.sleep(80 * me) or sys.exit())
if me < {signalled}:
    threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGTERM]).start()
time.sleep(80) if me else pyshmem.barrier_all()
"""


@runs(
    not_told=Case(ONE_PE.format(signalled=1), why="was not told to stop"),
    too_slow=Case(ONE_PE.format(signalled=2), env={"PYSHMEM_STOP_WAIT": 3}, why="within 3 s"),
)
def test_a_pe_that_does_not_stop_fails_the_job(job):
    job.failed(1, "but PE 1", job.case.why)


FAILED_SAVE = """
signal.signal(signal.SIGTERM, lambda *_: None)
signal.raise_signal(signal.SIGTERM)
if me == {failing}:
    raise OSError("disk full")
pyshmem.barrier_all()
"""


@runs(first=Case(FAILED_SAVE.format(failing=0)), other=Case(FAILED_SAVE.format(failing=1), (1, 1)))
def test_a_failed_pe_does_not_wait_for_those_that_wait_for_it(job):
    job.failed(1, "OSError: disk full", "nothing can wake any")


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["the command", "its process group"])
def test_term_to_pyshmem_run(send, tmp_path):
    script = tmp_path / "script.py"
    words = {"then": "sys.exit(0)", "name": "SIGTERM", "send": "say('ready')"}
    script.write_text(PROLOGUE + CHECKPOINTS.format(doing=IN_A_BARRIER, **words))
    process = jobs.start([*jobs.PYSHMEM, "run", "-n", 3, script])
    for _ in range(3):
        assert "ready\n" in process.stdout
    send(process.pid, signal.SIGTERM)
    result = jobs.finish(process)
    assert (result.returncode, result.stdout.count("saved")) == (0, 3), result
