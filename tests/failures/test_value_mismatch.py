"""PEs that differ in a collective on values."""

import re

from tests.failures.cases import Case, runs

# What most PEs call, what the last one calls, and how the message words each.
DIFFERENCES = [
    ("gather(x, 0, team)", "gather(x, 1, team)", "gather(root=0)", "gather(root=1)"),
    ("gather(x, 0, team)", "gather(y, 0, team)", "root=0, int64", "root=0, float64"),
    ("scatter(x, 0, team)", "scatter(x, 1, team)", "scatter(root=0)", "scatter(root=1)"),
    ("reduce_to(x, 0, team=team)", "reduce_to(x, 2, team=team)", "root=0", "root=2"),
    ("reduce_to(1, 0, team=team)", "reduce_to(1, 0, 'max', team)", "op=sum", "op=max"),
    ("scan(x, team=team)", "scan(x, exclusive=True, team=team)", "op=sum)", "op=sum, exclusive"),
    ("scan(x, np.subtract, team=team)", "scan(x, max, team=team)", "op=subtract", "op=max"),
    ("allreduce(x, np.gcd, team)", "allreduce(x[1:], np.gcd, team)", "6 × int64, op=gcd", "5 ×"),
    ("reduce_scatter(x, team=team)", "reduce_scatter(x, team=team, counts=c)", "sum)", "counts"),
    ("argmin(x, team)", "argmin(y, team)", "argmin(6 × int64)", "argmin(6 × float64)"),
    ("argmin(1, team)", "argmax(1, team)", "argmin(scalar", "argmax(scalar"),
    ("exchange(x, 0, team)", "exchange(y, 0, team)", "exchange(int64)", "exchange(float64)"),
    ("bcast_object(1, 0, team)", "allgather_object(1, team)", "bcast_object(", "allgather_object("),
]  # fmt: skip

# A mismatch spoils only its team, so one job meets them all, each in a thread.
SCRIPT = f"""
x, y, c = np.arange(6), np.ones(6), [1, 2, 3]
world = pyshmem.TEAM_WORLD
def attempt(index, call, team):
    try:
        eval("pyshmem." + call)
        team.sync()
    except errors.MismatchError as error:
        say("caught", index, repr(str(error)))
    pyshmem.atomic_inc(flag, 0)
threads = [
    threading.Thread(target=attempt, args=(index, row[me == n - 1], world.split_strided()))
    for index, row in enumerate({DIFFERENCES})
]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
if me == 0:  # those who know the verdict pass it on while they wait
    pyshmem.wait_until(flag, "==", n * len(threads))
pyshmem.barrier_all()
"""


@runs(sm=Case(SCRIPT, 3), across_hosts=Case(SCRIPT, (2, 1)))
def test_every_member_sees_both_calls(job):
    assert job.status == 1
    for index, (*_, usual, odd) in enumerate(DIFFERENCES):
        messages = re.findall(rf"caught {index} (.*)", job.out)
        assert len(messages) == 3, DIFFERENCES[index]
        for message in messages:
            _, one, _, other, *_ = message.split(r"\n")
            assert usual in one and other.startswith("  PE 2: ") and odd in other
