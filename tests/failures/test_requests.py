"""Started collectives that go wrong, and refusals that a team survives."""

from tests.failures.cases import Case, runs

DIFFERENT = """
pyshmem.barrier_all()
if me:
    request = pyshmem.start(pyshmem.allreduce, flag, "max")
else:
    request = pyshmem.start(pyshmem.allreduce, flag, "min")
later = pyshmem.start(pyshmem.barrier_all)
"""
MPI = {"SCOLL": "self,mpi"}
TIMED = """
while True:
    try:
        request.wait(0.01)
    except TimeoutError:
        pass
"""


@runs(
    wait=Case(DIFFERENT + "request.wait()"),
    wait_for_a_later_one=Case(DIFFERENT + "later.wait()", env=MPI),
    test=Case(DIFFERENT + "while not request.test(): pass", env=MPI),
    short_waits=Case(DIFFERENT + TIMED, env={"SCOLL": "self,basic"}),
    dropped=Case(DIFFERENT, env=MPI),
)
def test_a_mismatch_names_the_lines_that_started_the_calls(job):
    job.failed(1, "MismatchError", "op=max", "op=min", job.line('"max"'), job.line('"min"'))


@runs(
    Case("""
    if me:
        pyshmem.wait_until(flag, "==", 1)
    else:
        request = pyshmem.start(pyshmem.allreduce, flag)
        request.wait()
    """)
)
def test_a_deadlock_shows_the_request(job):
    job.failed(1, "DeadlockError")
    call, awaited, line = job.row(0)
    assert (call, awaited) == ("allreduce(1 × int64, op=sum)", "PE 1")
    assert line.endswith(job.line("request.wait()"))


@runs(
    Case("""
    if me:
        pyshmem.wait_until(flag, "==", 1)
    request = pyshmem.start(pyshmem.allreduce, 1)
    if me == 0:
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            request.wait()
        except KeyboardInterrupt:
            pyshmem.atomic_set(flag, 1, 1)
    say("sum", request.wait())
    """)
)
def test_ctrl_c_leaves_a_request_running(job):
    job.succeeded("sum 2")


FROM_A_HANDLER = """
def handler(*_):
    for call in ("bcast(132864, 0)", "allreduce(7)", "start(pyshmem.allreduce, 7)"):
        try:
            eval("pyshmem." + call)
        except errors.StateError:
            say("refused")
    pyshmem.atomic_set(flag, 1, 1)
pyshmem.allreduce(1)
if me:
    pyshmem.wait_until(flag, "==", 1)
else:
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
say("sum", pyshmem.allreduce(1), pyshmem.allreduce(2))
"""


@runs(one_node=Case(FROM_A_HANDLER), across_hosts=Case(FROM_A_HANDLER, (1, 1)))
def test_a_call_that_is_refused_in_a_signal_handler_changes_nothing(job):
    job.succeeded("sum 2 4")
    assert job.out.count("refused") == 3


# MPI is made to refuse on the last PE alone, and then shared memory on the first.
REFUSED_ON_ONE = """
import contextlib
from unittest import mock
from mpi4py import MPI
from scoll import Group
from scoll.platform.segment import Segment

class Refusing:
    def __init__(self, comm):
        self.comm = comm
    def __getattr__(self, name):
        return getattr(self.comm, name)
    def Create_group(self, *arguments):
        self.comm.Create_group(*arguments).Free()
        raise MPI.Exception(MPI.ERR_INTERN)

def refuse(group, real=Group.new_comm):
    with mock.patch.object(group.world, "comm", Refusing(group.world.comm)):
        return real(group)

faults = [(n - 1, mock.patch.object(Group, "new_comm", refuse))]
if n > 2:
    faults.append((0, mock.patch.object(Segment, "create", side_effect=OSError("no memory"))))
for pe, fault in faults:
    team = pyshmem.TEAM_WORLD.split_strided()
    pyshmem.job.JOB.teams.world.ring_cache.clear()
    try:
        with fault if me == pe else contextlib.nullcontext():
            pyshmem.allreduce(1, team=team)
    except errors.ExhaustedError:
        say("then", pyshmem.allreduce(1, team=team), "of", pe)
"""


@runs(hier=Case(REFUSED_ON_ONE, (2, 1)), mpi=Case(REFUSED_ON_ONE, env=MPI))
def test_every_member_learns_that_one_was_refused_and_the_retry_works(job):
    n = job.case.n
    job.succeeded(f"then {n} of {n - 1}", *[f"then {n} of 0"] * (n > 2))
