"""What must not crash."""

from tests.failures.cases import Case, runs

OUTLIVING = """
import gc
a = pyshmem.full(2**20, me)
view, raw, theirs = a[5::7], pyshmem.alloc(64), pyshmem.ptr(a, me ^ 1)
team, lock = pyshmem.TEAM_WORLD.split_strided(), pyshmem.Lock()
team.sync()
pyshmem.finalize()
del a
gc.collect()
assert (view == me).all() and bytes(raw) == bytes(64)
view += 10
assert theirs is None or theirs[0] == me ^ 1
pyshmem.init()
fresh = pyshmem.full(2**20, -1)
assert (view == me + 10).all()
for use in (lambda: pyshmem.put(view, view, 0), team.sync, lock.acquire):
    try:
        use()
    except errors.ShmemError as error:
        say(type(error).__name__)
"""


@runs(one_node=Case(OUTLIVING), across_hosts=Case(OUTLIVING, (1, 1)))
def test_arrays_outlive_finalize_as_ordinary_ones(job):
    job.succeeded("InvalidHandleError")
    assert job.out.count("FreedError") == 4


MPI_FINALIZE = """
from mpi4py import MPI
a, team = pyshmem.full(1000, me), pyshmem.TEAM_WORLD.split_strided()
team.comm.Barrier()
pyshmem.put_nbi(flag, np.ones(1, "i8"), 1 - me)
time.sleep(0.2 * (me == 0))  # so that the other has to wait in it
MPI.Finalize()
assert (a == me).all() and flag[0] == 1 and not pyshmem.query_initialized()
for call in (pyshmem.barrier_all, pyshmem.init):
    try:
        call()
    except errors.StateError as error:
        say(error)
"""


@runs(
    one_node=Case(MPI_FINALIZE),
    across_hosts=Case(MPI_FINALIZE, (1, 1)),
    as_from_c=Case(MPI_FINALIZE.replace("MPI.Finalize()", "MPI.Finalize.__wrapped__()")),
)
def test_an_explicit_mpi_finalize_finalizes_pyshmem_first(job):
    job.succeeded("pyshmem is not running", "MPI was finalized and cannot start again")


@runs(Case("from mpi4py import MPI\nMPI.Finalize() if me else pyshmem.barrier_all()"))
def test_mpi_finalize_on_one_pe_is_a_mismatch(job):
    job.failed(1, "PE 0: barrier_all()", "PE 1: finalize()", job.line("MPI.Finalize"))


FORK = """
import multiprocessing
a = pyshmem.full(2**20, me + 1)
for ending in ("sys.exit()", "sys.exit(7)", "1 / 0", "pyshmem.barrier_all()", "pyshmem.init()"):
    if (child := os.fork()) == 0:
        sys.stderr = sys.stdout
        del a
        eval(ending)
    say(ending, "gave", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply(abs, [-2]) == 2
assert (a == me + 1).all() and pyshmem.g(a[:1], 1 - me) == 2 - me
say("sum", pyshmem.allreduce(me + 1))
"""


@runs(one_node=Case(FORK), across_hosts=Case(FORK, (1, 1)))
def test_a_forked_child_leaves_the_job_alone_however_it_ends(job):
    job.succeeded("sys.exit() gave 0", "sys.exit(7) gave 7", "1 / 0 gave 1", "sum 3")
    job.succeeded("barrier_all() gave 1", "init() gave 1", "StateError: a forked child cannot")
    assert "does not run in a forked child" in job.out


MEMORY = 'memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")'
OVERSIZED = f"""
{MEMORY}
with open("/proc/meminfo") as info:
    memory += 1024 * int(info.read().split("SwapTotal:")[1].split()[0])
for nbytes in (memory * 2 // 3, memory * 2, 2**50):  # the first would fit one PE
    try:
        pyshmem.empty(nbytes, "u1")
    except errors.HeapError as error:
        say("refused:", error)
say("sum", pyshmem.allreduce(pyshmem.ones(1000).sum()))
"""


@runs(Case(OVERSIZED))
def test_an_allocation_that_memory_cannot_back_is_refused_on_all_pes(job):
    job.succeeded("sum 2000.0")
    assert job.out.count("refused:") == job.out.count("Allocate less, or use more nodes") == 6


CHARGED_ONCE = """
from pyshmem.heap.memory import available
most = pyshmem.allreduce(available(), "min") * 6 // 10  # no page of it is touched
with pyshmem.TEAM_WORLD.split_strided(0, 1, 1) as alone:
    for name, make in {
        "on all": lambda: pyshmem.empty(most, "u1"),
        "shared": lambda: pyshmem.shared(most, "u1"),
        "uneven": lambda: pyshmem.empty(most if me == 1 else 1, "u1", uneven=True),
        "of a team": lambda: pyshmem.empty(most, "u1", team=alone) if alone else None,
    }.items():
        held = []
        try:
            while len(held) < 3:
                held.append(make())
        except errors.HeapError:
            pass
        if me == 0:
            say(name, len(held))
        del held
        pyshmem.empty(0)
        pyshmem.sync_all()
"""


@runs(Case(CHARGED_ONCE, 4))
def test_each_kind_of_array_is_charged_what_it_takes(job):
    job.succeeded()
    assert all(line in job.out for line in ("on all 0", "shared 1", "uneven 1", "of a team 1"))


@runs(Case("a = pyshmem.zeros(2**50)"))
def test_an_uncaught_refusal(job):
    job.failed(1, "HeapError: a node lacks the memory for 9,007,199,", job.frame("2**50"))
