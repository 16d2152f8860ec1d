"""One PE leaves the job, or all do, in every way."""

import re
import signal
import tempfile
import textwrap
from pathlib import Path

from tests.failures.cases import Case, runs


def leaving(how, pes=3, **expected):
    return Case(f"if me == 1:\n    {how}\npyshmem.barrier_all()\nsay('went on')", pes, **expected)


RAISE = "print('last words'); 1 / 0"


@runs(one_node=leaving(RAISE), across_hosts=leaving(RAISE, (1, 1)))
def test_an_uncaught_exception(job):
    job.failed(1, f"pyshmem: PE 1 of {job.case.n}", job.frame("1 / 0"), "ZeroDivisionError")
    assert "last words" in job.out and "went on" not in job.out


@runs(
    Case("""
    pyshmem.finalize()
    if me == 1:
        raise ValueError("between two cycles")
    pyshmem.init()
    """)
)
def test_an_uncaught_exception_after_finalize(job):
    job.failed(1, "PE 1 of 2", "ValueError: between two cycles")


@runs(
    one_node=leaving("sys.exit(3)", status=3),
    across_hosts=leaving("sys.exit(3)", (1, 1), status=3),
    with_text=leaving("raise SystemExit('no input')", 2, status=1),
)
def test_exit_on_one_pe(job):
    job.failed(job.case.status, "pyshmem: PE 1 of", f"exited with status {job.case.status}")


@runs(three=Case("sys.exit(3)", 3), no_launcher=Case("sys.exit(3)", None))
def test_exit_on_all_pes_is_quiet(job):
    job.failed(3)
    assert "pyshmem:" not in job.err and "mpi_abort" not in job.err.lower()


@runs(
    Case("""
    try:
        sys.exit(3)
    except SystemExit as stop:
        say("code", stop.code)
    thread = threading.Thread(target=sys.exit, args=[4])
    thread.start()
    thread.join()
    """)
)
def test_an_exit_that_does_not_end_the_script_does_not_count(job):
    job.succeeded("code 3")


@runs(
    five=leaving("pyshmem.global_exit(5)", status=5),
    zero=leaving("pyshmem.global_exit()", status=0),
)
def test_global_exit(job):
    job.failed(job.case.status)
    assert ("PE 1 of 3" in job.err) == ("called global_exit(5)" in job.err) == bool(job.status)
    assert "went on" not in job.out


def killed(number, pes):
    return leaving(f"time.sleep(0.2); os.kill(os.getpid(), {number:d})", pes, number=number)


def blamed(job):
    return re.findall(r"pyshmem: PE (\d+)", job.err)


@runs(kill=killed(signal.SIGKILL, 3), term=killed(signal.SIGTERM, 2))
def test_a_killed_pe_is_named_and_no_other(job):
    job.failed(128 + job.case.number, f"signal {job.case.number:d}")
    assert blamed(job) == ["1"]


@runs(killed(signal.SIGKILL, (2, 1)))
def test_a_pe_killed_on_one_of_two_hosts(job):
    """MPI itself may end any other PE next, on a broken connection, and set the status."""
    assert job.status != 0
    job.failed(job.status, "pyshmem: PE 1 of 3 (on hosta)")
    for bystander in re.findall(r"pyshmem: PE [02] .*", job.err):
        assert "MPI may have ended this one" in bystander


@runs(
    one_node=leaving("time.sleep(0.2); os._exit(9)", 2),
    across_hosts=leaving("time.sleep(0.2); os._exit(9)", (1, 1)),
)
def test_mpi_is_suspected_of_an_abrupt_end_only_across_hosts(job):
    assert job.status != 0
    [report] = re.findall(r"pyshmem: PE 1 of 2 .* ended abruptly.*", job.err)
    assert ("MPI may have ended this one" in report) == bool(job.case.hosts)


@runs(leaving("time.sleep(0.2); os._exit(0)"))
def test_a_pe_that_vanishes_with_status_0_fails_the_job(job):
    job.failed(1, "finalize")
    assert blamed(job) == ["1"]


@runs(
    Case("""
    other = pyshmem.bcast(os.getpid(), 0)
    if me == 1:
        if os.fork() == 0:
            while os.path.exists(f"/proc/{other}/fd/0"):
                time.sleep(0.05)
            os._exit(0)
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGKILL)
    pyshmem.barrier_all()
    """)
)
def test_a_forked_child_does_not_hide_its_parents_death(job):
    job.failed(137)
    assert blamed(job) == ["1"]


def beside_a_poller(body, pes=2, status=1, shows="ZeroDivisionError", before=""):
    """PE 1 runs ``body`` while the others loop over ``test``, where no check can see them."""
    body = textwrap.indent(textwrap.dedent(body), "    ")
    case = Case(
        f"while me != 1 and not pyshmem.test(flag, '==', 1):\n    time.sleep(0.01)\nif me:\n{body}",
        pes,
        status=status,
        shows=shows,
    )
    case.code = before + case.code
    return case


FINALLY = "try:\n    1 / 0\nfinally:\n    pyshmem.finalize()"
LIVE_THREAD = "threading.Thread(target=time.sleep, args=[80]).start()\n"
WORKER = "threading.Thread(target=lambda: 1 / 0).start(); time.sleep(80)"
EXITED = {"status": 3, "shows": "exited with status 3"}


@runs(
    finally_finalize=beside_a_poller(FINALLY),
    finally_across_hosts=beside_a_poller(FINALLY, (1, 1)),
    finally_mpi_finalize=beside_a_poller(
        "from mpi4py import MPI\n" + FINALLY.replace("pyshmem.f", "MPI.F")
    ),
    exit_in_finally=beside_a_poller(FINALLY.replace("1 / 0", "sys.exit(3)"), 2, 3, "status 3"),
    late_hook=beside_a_poller(LIVE_THREAD + "sys.excepthook = lambda *_: None; 1 / 0"),
    late_hook_finalizes=beside_a_poller("sys.excepthook = lambda *_: pyshmem.finalize(); 1 / 0"),
    early_hook=beside_a_poller("1 / 0", before="import sys; sys.excepthook = lambda *_: None\n"),
    worker=beside_a_poller(WORKER),
    worker_late_hook=beside_a_poller("threading.excepthook = lambda _: None; " + WORKER),
    exit_beside_a_thread=beside_a_poller(LIVE_THREAD + "sys.exit(3)", **EXITED),
    exit_imported_early=beside_a_poller("exit(3)", before="from sys import exit\n", **EXITED),
    exit_handler_waits=beside_a_poller(
        "import atexit; atexit.register(pyshmem.barrier_all); sys.exit(3)", **EXITED
    ),
    exit_handler_raises=beside_a_poller("import atexit; atexit.register(lambda: 1 / 0)"),
)
def test_a_failure_ends_the_job_whatever_hooks_threads_and_blocks_the_script_has(job):
    job.failed(job.case.status, "pyshmem: PE 1 of 2", job.case.shows)


@runs(
    Case("""
    try:
        1 / (me - 1)
        time.sleep(4.5)
        pyshmem.finalize()
    except ZeroDivisionError:
        pyshmem.finalize()
    say("went on")
    """)
)
def test_finalize_waits_as_usual_in_a_block_that_handles_the_exception(job):
    assert (job.status, job.out.count("went on")) == (0, 2)


def with_early_handler(body):
    case = Case(body)
    case.code = "import atexit; atexit.register(lambda: say(pyshmem.allreduce(21)))\n" + case.code
    return case


@runs(with_early_handler(""))
def test_an_exit_handler_that_was_registered_before_init_can_use_the_library(job):
    job.succeeded("\n42")


@runs(with_early_handler("pyshmem.finalize()"))
def test_an_exit_handler_that_comes_too_late_for_the_library_fails_the_job(job):
    job.failed(1, "NotInitializedError")


@runs(
    Case("""
    try:
        pyshmem.allreduce(1.0, "sum" if me else "max")
    except errors.MismatchError:
        pyshmem.global_exit()
    """)
)
def test_global_exit_cannot_make_a_success_of_a_mismatch(job):
    job.failed(1, "cannot succeed", "MismatchError")


UNFLUSHED = f"""
import ctypes, tempfile
file = tempfile.NamedTemporaryFile("w", dir={tempfile.gettempdir()!r})
file.write("saved")
say("file", file.name)
sys.stdout = open(1, "w", 4096)
print("printed")
ctypes.CDLL(None).printf(b"from C")
pyshmem.barrier_all()
[pyshmem.global_exit, pyshmem.barrier_all, lambda: time.sleep(80)][me]()
"""


@runs(one_node=Case(UNFLUSHED, 3), across_hosts=Case(UNFLUSHED, (1, 2)))
def test_global_exit_flushes_the_files_of_all_pes(job):
    paths = [Path(name) for name in re.findall(r"file (\S+)", job.out)]
    texts = [path.read_text() for path in paths]
    for path in paths:
        path.unlink()
    job.succeeded("printed", "from C")
    assert texts == ["saved"] * 3
