"""Waits that cannot end, and waits that only look so."""

from tests.failures.cases import Case, runs
from tests.hosts import PATH

SLOW = 5  # seconds; a deadlock is declared after about 3
WAIT = 'pyshmem.wait_until(flag, "==", 1)'


ONE_ABSENT = f"""
if me == 2:
    {WAIT}
else:
    pyshmem.barrier_all()
"""


# With one child each, the polls and their answers pass through every PE in turn.
IN_A_CHAIN = """
pyshmem.finalize()
pyshmem.diagnostics.deadlock.CHILDREN = 1
pyshmem.init()
flag = pyshmem.zeros(1, "i8")
"""


@runs(
    one_node=Case(ONE_ABSENT, 4),
    across_hosts=Case(ONE_ABSENT, (2, 2)),
    deep_tree=Case(IN_A_CHAIN + ONE_ABSENT, 4),
)
def test_the_table_has_every_pe(job):
    job.failed(1, "DeadlockError: every PE is waiting, and nothing can wake any")
    call, awaited, place = job.row("0-1,3")
    assert (call, awaited) == ("barrier_all()", "PE 2") and place.endswith(job.line("barrier_all"))
    call, awaited, place = job.row("2")
    assert (call, awaited) == ("wait_until", "[0] to become == 1")
    assert place.endswith(job.line(WAIT))


@runs(Case(WAIT, None))
def test_a_lone_pe(job):
    job.failed(1, "DeadlockError", job.line(WAIT), job.frame(WAIT))


OPPOSED = """
locks = pyshmem.Lock(), pyshmem.Lock()
with locks[me]:
    pyshmem.barrier_all()
    with locks[1 - me]:
        say("never")
"""


@runs(one_node=Case(OPPOSED), across_hosts=Case(OPPOSED, (1, 1)))
def test_locks_taken_in_opposite_orders(job):
    job.failed(1, "DeadlockError")
    call, awaited, place = job.row("0-1")
    assert (call, awaited) == ("set_lock", "a lock") and place.endswith(job.line("1 - me"))


CROSSED = """
teams = [pyshmem.TEAM_WORLD.split_strided() for _ in range(2)]
for team in teams:
    team.sync()
pyshmem.sync(teams[me])
"""


@runs(**{name: Case(CROSSED, env={"SCOLL": f"self,{name}"}) for name in ("mpi", "basic")})
def test_teams_used_in_opposite_orders(job):
    job.failed(1, "DeadlockError", job.line("teams[me]"))
    assert job.row("0")[:2] == ["sync()", "PE 1"] and job.row("1")[:2] == ["sync()", "PE 0"]


@runs(
    one_node=Case(f"if me == 0: {WAIT}", ended=1),
    first_pe_ends=Case(f"if me == 1: {WAIT}", ended=0),
    across_hosts=Case(f"if me == 0: {WAIT}", (1, 1), ended=1),
)
def test_one_pe_ends_while_another_waits_for_its_put(job):
    job.failed(1, f"PE {job.case.ended} ended, the others are waiting", job.line(WAIT))
    assert job.row(job.case.ended)[::2] == ["finalize()", "the end of the script"]


@runs(
    Case(f"""
    try:
        if me == 0: {WAIT}
    except errors.DeadlockError:
        say("caught")
    """)
)
def test_a_caught_deadlock_never_ends_with_status_0(job):
    job.failed(1, "cannot succeed", "DeadlockError")
    assert "caught" in job.out


def woken(setup, pes=2, env=None):
    """PE 1 runs ``setup``, which has ``wake`` called later. Meanwhile both PEs wait."""
    body = f"""
def wake(*_):
    for pe in range(n):
        pyshmem.atomic_set(flag, 1, pe)
if me == 1:
    {setup}
{WAIT}
say("woken")
"""
    return Case(body, pes, env)


CHILD = f"if not os.fork(): time.sleep({SLOW}); there[0] = flag[0] = 1; os._exit(0)"


@runs(
    sleeping=woken(f"time.sleep({SLOW}); wake()"),
    thread=woken(f"threading.Timer({SLOW}, wake).start()"),
    timer=woken(f"signal.signal(signal.SIGALRM, wake); signal.alarm({SLOW})"),
    child=woken(f"there = pyshmem.ptr(flag, 0)\n    {CHILD}"),
    timed_wait=woken(
        f"try: pyshmem.wait_until(flag, '==', 1, timeout={SLOW})\n    except TimeoutError: wake()"
    ),
)
def test_a_pe_that_can_still_act_is_no_deadlock(job):
    job.succeeded("woken")


@runs(
    Case(f"""
    # Both are waiting nearly all the time, and each wait is long enough to be polled.
    for turn in range({SLOW} * 2):
        if turn % 2 == me:
            time.sleep(0.55)
            pyshmem.atomic_set(flag, turn + 1, 1 - me)
        else:
            pyshmem.wait_until(flag, ">", turn)
    say("done")
    """)
)
def test_a_slow_exchange_is_no_deadlock(job):
    job.succeeded("done")


@runs(
    Case(
        f"""
    import subprocess
    team = pyshmem.TEAM_WORLD.split_strided(1, 1, 2)
    if team:
        team.sync()
        if me == 1:  # its link now needs {SLOW} s for the data
            shape = "tc qdisc add dev eth0 root tbf rate 800kbit burst 16k latency 50ms"
            subprocess.run(shape.split(), env={{"PATH": {PATH!r}}}, check=True)
        data = np.zeros({SLOW} * 100_000, "u1")
        pyshmem.broadcast(data, data, 0, team=team)
    say("done")
    """,
        (1, 1, 1),
    )
)
def test_a_slow_transfer_beside_a_pe_that_has_ended_is_no_deadlock(job):
    job.succeeded("done")


@runs(
    Case(
        f"""
    import subprocess
    data = pyshmem.zeros({SLOW} * 100_000, "u1")
    if me == 1:
        shape = "tc qdisc add dev eth0 root tbf rate 800kbit burst 16k latency 50ms"
        subprocess.run(shape.split(), env={{"PATH": {PATH!r}}}, check=True)
        pyshmem.put_nbi(data, np.ones_like(data), 2)
        pyshmem.p(flag, 1, 2)
    {WAIT}
    if me == 2:
        pyshmem.put_at(flag, 0, 1, [0, 1])
    say("done")
    """,
        (1, 1, 1),
    )
)
def test_a_put_on_a_slow_link_is_no_deadlock(job):
    job.succeeded("done")


HASTY = {"PYSHMEM_LONG_WAIT": "0.5"}


@runs(
    unanswered=Case(
        "if me == 0:\n    time.sleep(0.3)\n    pyshmem.g(flag, 1)\nelse:\n    time.sleep(2.5)",
        (1, 1),
        HASTY | {"PYSHMEM_PROGRESS_THREAD": "0"},
        row=("PE 1", "pyshmem.g("),
    ),
    with_a_thread=Case(
        f"if me == 0:\n    threading.Timer(2, flag.fill, [1]).start()\n    {WAIT}",
        env=HASTY,
        row=("[0] to become == 1", WAIT),
    ),
)
def test_a_long_wait_that_cannot_be_judged_prints_its_row_once(job):
    assert job.status == 0 and job.err.count("still waiting after") == 1
    assert "pyshmem: PE 0: still waiting" in job.err
    _, awaited, place = job.row("0")
    assert awaited == job.case.row[0] and place.endswith(job.line(job.case.row[1]))


@runs(woken("time.sleep(2); wake()", (1, 1), HASTY))
def test_a_long_wait_for_another_host_s_put_prints_nothing(job):
    job.succeeded("woken")
    assert "still waiting" not in job.err
