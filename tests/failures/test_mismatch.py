"""PEs that make different collective calls."""

import re

from tests.failures.cases import Case, runs

# What most PEs call, what the last one calls, and how the message words each.
DIFFERENCES = [
    ("sync(team)", "fcollect(b, a, 2, team)", "sync()", "fcollect(2 × int64)"),
    ("sum_reduce(b, a, 4, team)", "sum_reduce(b, a, 5, team)", "reduce(4 ×", "reduce(5 ×"),
    ("sum_reduce(b, a, 4, team)", "sum_reduce(f, f, 4, team)", "× int64", "× float64"),
    ("max_reduce(b, a, 4, team)", "min_reduce(b, a, 4, team)", "op=max", "op=min"),
    ("broadcast(b, a, 0, 4, team)", "broadcast(b, a, 1, 4, team)", "root=0", "root=1"),
    ("broadcast(b, a, 0, 8, team)", "broadcast(b, a, 0, 2**18, team)", "(8 ×", "(262144 ×"),
    ("alltoall(b, a, 2**17, team)", "fcollect(b, a, 2**17, team)", "alltoall(", "fcollect("),
    ("alltoalls(b, a, 1, 1, 2**15, team)", "alltoalls(b, a, 2, 1, 2**15, team)", "tst=1", "tst=2"),
]

# A mismatch spoils only its team, so one job meets them all, each in a thread.
EVERY_DIFFERENCE = """
def attempt(index, team, a, b):
    f = b.view("f8")
    assert team.components()["reduce"] == {component!r}, team.components()
    team.sync()
    try:
{branches}
        team.sync()
    except errors.MismatchError as error:
        say("caught", index, repr(str(error)))
    pyshmem.atomic_inc(flag, 0)
threads = []
for index in range({count}):
    arguments = index, pyshmem.TEAM_WORLD.split_strided(), *pyshmem.zeros((2, 2**19), "i8")
    threads.append(threading.Thread(target=attempt, args=arguments))
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
# Those who know the verdict pass it on while they wait.
if me == 0:
    pyshmem.wait_until(flag, "==", n * {count})
pyshmem.barrier_all()
"""


def every_difference(component, pes):
    branches = [
        f"        if (index, me == n - 1) == ({index}, {last}): pyshmem.{difference[last]}"
        for index, difference in enumerate(DIFFERENCES)
        for last in (False, True)
    ]
    body = EVERY_DIFFERENCE.format(
        component=component, branches="\n".join(branches), count=len(DIFFERENCES)
    )
    return Case(body, pes, {"SCOLL": {"hier": None}.get(component, f"self,{component}")})


@runs(
    sm=every_difference("sm", 3),
    mpi=every_difference("mpi", 3),
    basic=every_difference("basic", 3),
    hier_across_hosts=every_difference("hier", (2, 1)),
    mpi_across_hosts=every_difference("mpi", (1, 1)),
    basic_across_hosts=every_difference("basic", (1, 1)),
)
def test_every_member_sees_both_calls_and_catching_does_not_save_the_job(job):
    assert job.status == 1
    assert "which cannot succeed after this" in job.err and "MismatchError" in job.err
    for index, (*_, usual, odd) in enumerate(DIFFERENCES):
        messages = re.findall(rf"caught {index} (.*)", job.out)
        assert len(messages) == job.case.n
        for message in messages:
            _, one, one_place, other, other_place, _ = message.split(r"\n")
            assert usual in one and one_place.endswith(job.line(f"({index}, False)"))
            assert other.startswith(f"  PE {job.case.n - 1}: ") and odd in other
            assert other_place.endswith(job.line(f"({index}, True)"))


ALLOCATION = "a = pyshmem.zeros(100 + me // (n - 1))"


@runs(one_node=Case(ALLOCATION, 3), across_hosts=Case(ALLOCATION, (2, 1)))
def test_allocations_of_different_sizes(job):
    calls = "allocate(800 bytes of float64", "PE 2: allocate(808 bytes of float64"
    job.failed(1, "MismatchError", *calls, job.line(ALLOCATION), job.frame(ALLOCATION))
    assert "router" not in job.err, "the traceback should end at the script's line"


KINDS_OF_ALLOCATION = """
calls = [
    lambda team: pyshmem.zeros(8 + me, team=team),
    lambda team: (pyshmem.shared if me else pyshmem.zeros)(8, team=team),
    lambda team: pyshmem.shared(8 + me, team=team),
    lambda team: pyshmem.zeros(8, team=team, uneven=me == 0),
    lambda team: pyshmem.zeros((me, 2 + me), team=team, uneven=True),
    lambda team: pyshmem.allgather(np.zeros(2, ["f4", "f8"][me]), team),
    lambda team: pyshmem.allgather([[1, 2]] if me else [1], team),
]
for index, team in enumerate([pyshmem.TEAM_WORLD.split_strided() for _ in calls]):
    try:
        calls[index](team)
    except errors.MismatchError:
        say("caught", index, "on", me)
    pyshmem.atomic_inc(flag, 1 - me)
    pyshmem.wait_until(flag, ">", index)  # which passes the verdict on
"""


@runs(Case(KINDS_OF_ALLOCATION, 2))
def test_allocations_and_rows_of_different_kinds(job):
    assert job.status == 1
    assert all(f"caught {index} on {pe}" in job.out for index in range(7) for pe in (0, 1))


EARLY_END = """
if me != 1:
    pyshmem.barrier_all()
"""


@runs(
    across_hosts=Case(EARLY_END, (1, 1)),
    one_node=Case("if me == 1: sys.exit(0)" + EARLY_END),
)
def test_one_pe_ends_while_another_is_in_a_collective(job):
    ended = "PE 1: finalize()\n    at the end of the script"
    job.failed(1, "PE 0: barrier_all()", job.line("barrier_all"), ended)


@runs(
    Case(
        """
    team = pyshmem.TEAM_WORLD.split_strided(0, 1, 2)
    if team:
        team.sync()
        pyshmem.broadcast(flag, flag, me, team=team)
    say("went on")
    """,
        3,
    )
)
def test_a_mismatch_in_which_nobody_waits_is_found_at_the_end(job):
    job.failed(1, "on a team of 2", "root=0", "root=1", job.line("broadcast"))
    assert job.out.count("went on") == 3


@runs(
    Case(
        """
    pyshmem.broadcast(flag, flag, me)
    for _ in range(200):
        pyshmem.broadcast(flag, flag, root=me)
    """,
        env={"SCOLL": "self,mpi"},
    )
)
def test_roots_that_run_ahead_are_shown_their_first_difference(job):
    job.failed(1, job.line("flag, me)"))


@runs(
    Case("""
    pyshmem.broadcast(flag, flag, 0, size=me)
    time.sleep(60)
    """)
)
def test_the_other_side_is_too_busy_to_answer(job):
    job.failed(1, "PE 1: broadcast(1 × int64, root=0)", job.line("size=me"), "PE 0: another call")


CAUGHT = """
from mpi4py import MPI
try:
    pyshmem.allreduce(1, ["sum", "max"][me])
except errors.MismatchError:
    say("caught")
"""
FINALIZE_ANYWAY = """
try:
    pyshmem.finalize()
except errors.MismatchError:
    pass
"""


@runs(
    exit_0=Case(CAUGHT + "sys.exit(0)"),
    finalize=Case(CAUGHT + FINALIZE_ANYWAY),
    mpi_finalize=Case(CAUGHT + "MPI.Finalize()"),
)
def test_a_caught_mismatch_never_ends_with_status_0(job):
    job.failed(1, "cannot succeed", "op=sum", "op=max", job.line("allreduce"))
    assert "caught" in job.out
