"""``finalize`` and ``init`` after a collective has failed."""

from tests.failures.cases import Case, runs

AGAIN = """
sys.ps1 = ">>> "  # as in a notebook, where finalize waits for any time
def interrupted(call):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
failures = {{
    "mismatch": lambda: pyshmem.allreduce(1.0, "sum" if me else "max"),
    "root ahead": lambda: pyshmem.broadcast(big[: 1 + (me == 1)], big[: 1 + (me == 1)], 0),
    "part of a team": lambda: me < 2 and pyshmem.sum_reduce(big[me:], big[me:], team=pair),
    "others wait": lambda: interrupted(pair.sync) if me == 0 else pyshmem.wait_until(flag, "==", 1),
    "large": lambda: interrupted(lambda: pyshmem.sum_reduce(big, big)) if me else time.sleep(0.2),
    "allocation": lambda: me == 1 and interrupted(lambda: pyshmem.zeros(9)),
    "deadlock": lambda: pyshmem.wait_until(flag, "==", 1),
}}
for name in {names}:
    big, flag = pyshmem.full(2**17, me), pyshmem.zeros(1, "i8")
    kept, pair = pyshmem.full(9, 7), pyshmem.TEAM_WORLD.split_strided(0, 1, 2)
    pyshmem.sum_reduce(big, big)
    assert (big == 3).all() and pyshmem.g(kept[:1], (me + 1) % n) == 7
    if me == 0:
        pyshmem.init()  # one finalize is enough, whatever the count
    try:
        failures[name]()
    except (errors.ShmemError, KeyboardInterrupt) as error:
        say(name, "raised", type(error).__name__)
    pyshmem.finalize()
    assert not pyshmem.query_initialized() and (kept == 7).all()
    pyshmem.init()
say("sum", pyshmem.allreduce(me + 1))
"""
NAMES = ["mismatch", "root ahead", "part of a team", "others wait", "large", "allocation"]


def again(names, pes=3, env=None):
    return Case(AGAIN.format(names=names), pes, env, names=names)


@runs(
    sm=again(NAMES),
    mpi=again(NAMES, env={"SCOLL": "self,mpi"}),
    basic=again(NAMES, env={"SCOLL": "self,basic"}),
    across_hosts=again(NAMES, (2, 1)),
    deadlock=again(["deadlock"]),
)
def test_finalize_and_init_give_a_working_library(job):
    job.succeeded("sum 6")
    for name in job.case.names:
        assert f"{name} raised" in job.out


@runs(
    Case("""
    pyshmem.broadcast(flag, flag, me)  # each PE is a root, and waits for no one
    pyshmem.finalize()
    pyshmem.init()
    """)
)
def test_a_mismatch_that_no_pe_has_seen_is_not_forgotten(job):
    job.failed(1, "MismatchError", "root=0", "root=1")


@runs(
    Case("""
    try:
        pyshmem.allreduce(1.0, "sum" if me else "max")
    except errors.MismatchError:
        time.sleep(80 * me)
    pyshmem.finalize()
    """)
)
def test_a_script_does_not_wait_for_ever_to_start_again(job):
    job.failed(1, "PE 0 of 2", "cannot succeed", "MismatchError")


@runs(
    Case("""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    threading.Timer(0.6 - 0.3 * me, os.kill, [os.getpid(), signal.SIGTERM]).start()
    try:
        time.sleep(80) if me else pyshmem.barrier_all()
    finally:
        pyshmem.finalize()
        say("finalized")
    """)
)
def test_a_job_that_is_told_to_stop_can_finalize(job):
    job.succeeded("finalized")
