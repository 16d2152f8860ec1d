"""The transport between nodes when its target is stopped, flooded, unattended or sent nonsense."""

import textwrap

from tests.failures.cases import Case, runs

# The namespace hosts share their process ids, so one PE can stop another.
TOOLS = """
import contextlib, weakref
pids = pyshmem.allgather(os.getpid()).tolist()
a, signal_word = pyshmem.zeros(1 << 20, "i8"), pyshmem.new_signal()
a[:] = np.arange(len(a)) * (me > 0)
for pe in range(n):
    pyshmem.g(flag, pe)  # which makes the connections
pyshmem.barrier_all()
@contextlib.contextmanager
def stopped(pe):
    os.kill(pids[pe], signal.SIGSTOP)
    tasks = f"/proc/{pids[pe]}/task"
    while any(" T " not in open(f"{tasks}/{task}/stat").read() for task in os.listdir(tasks)):
        time.sleep(0.001)
    try:
        yield
    finally:
        os.kill(pids[pe], signal.SIGCONT)
def figure(name):
    return next(int(line.split()[1]) << 10 for line in open("/proc/self/status") if name in line)
"""


def across(body, hosts=(1, 1), env=None, **expected):
    ending = '\npyshmem.barrier_all()\nsay("done")\n'
    return Case(TOOLS + textwrap.dedent(body) + ending, hosts, env, **expected)


@runs(
    across("""
    if me == 0:
        small, large, old = np.zeros(9, "i8"), np.zeros(300_000, "i8"), np.zeros(1, "i8")
        with stopped(1):
            pyshmem.get_nbi(small[::3], a[10:16:2], 1)
            pyshmem.get_nbi(large, a[:300_000], 1)
            pyshmem.atomic_fetch_add_nbi(old, a[-1:], 1, 1)
            source = np.full(400_000, 7)
            kept = weakref.ref(source)
            pyshmem.put_signal_nbi(a[500_000:], source, 1, signal_word, 1, "set")
            del source
            assert kept() is not None and not old[0]
        pyshmem.pe_quiet([1])
        assert kept() is None
        assert small[::3].tolist() == [10, 12, 14] and old[0] == len(a) - 1
        assert (large == np.arange(300_000)).all()
    else:
        pyshmem.signal_wait_until(signal_word, "eq", 1)
        assert (a[500_000:900_000] == 7).all()
    """)
)
def test_non_blocking_calls_return_while_their_target_is_stopped(job):
    job.succeeded("done")


@runs(
    across(
        """
    if me == 0:
        with pyshmem.Ctx.create() as held, pyshmem.Ctx.create() as free, stopped(1):
            pyshmem.p(flag, 5, 1, held)
            for ctx in (free, None):
                pyshmem.atomic_add(flag, 1, 2, ctx)
                pyshmem.quiet(ctx)
            pyshmem.pe_quiet([2], held)
    pyshmem.sync_all()
    assert flag[0] == (0, 5, 2)[me]
    """,
        (1, 1, 1),
    )
)
def test_quiet_waits_only_for_its_own_context_and_pes(job):
    job.succeeded("done")


@runs(
    across("""
    def interrupt(*_):
        raise InterruptedError
    def flood():
        while True:
            pyshmem.put(a[-512:], np.zeros(512, "i8"), 1)
    if me == 0:
        signal.signal(signal.SIGALRM, interrupt)
        got = np.full(100, -1)
        with stopped(1):
            for call in [
                lambda: pyshmem.g(a[5:6], 1),
                lambda: pyshmem.iget(got, a, 1, 1, 7),
                lambda: pyshmem.get(np.empty(500_000, "i8"), a[:500_000], 1),
                lambda: pyshmem.put(a[600_000:], np.ones(400_000, "i8"), 1),
                lambda: pyshmem.atomic_fetch_add(flag, 1, 1),
                lambda: pyshmem.get_at(a, np.arange(1000), 1),
                pyshmem.quiet,
                flood,
            ]:
                signal.setitimer(signal.ITIMER_REAL, 0.1)
                with contextlib.suppress(InterruptedError):
                    call()
                    raise AssertionError(f"{call} did not wait")
        pyshmem.quiet()
        assert (got == -1).all()  # nothing writes to it once its call has ended
        assert pyshmem.g(flag, 1) == 1 and pyshmem.get_at(a, [5, 999_999], 1).tolist() == [5, 1]
    """)
)
def test_an_interrupted_call_leaves_nothing_stuck(job):
    job.succeeded("done")


FLOOD = """
block, table = np.full(64, me), a.reshape(-1, 64)
open("/proc/self/clear_refs", "w").write("5")  # forget the peak so far
before = figure("VmHWM")
if me == 0:
    time.sleep({nap})
for row in range(150_000 if me else {own}):
    pyshmem.put_nbi(table[row % 4096 * 4 + me], block, 0 if me else 1)
pyshmem.barrier_all()
assert figure("VmHWM") - before < 24 << 20, figure("VmHWM") - before  # of 77 MB from each
assert me or all((table[pe::4] == pe).all() for pe in range(1, n))
"""
UNATTENDED = {"PYSHMEM_PROGRESS_THREAD": "0"}


@runs(
    many_on_a_sleeper=across(FLOOD.format(nap=1, own=0), (1, 2), UNATTENDED),
    each_other=across(FLOOD.format(nap=0, own=150_000), env=UNATTENDED),
)
def test_a_flood_takes_little_memory_and_ends(job):
    job.succeeded("done")


def nonsense(*words):
    """PE 0 sends a packet of these words, of which the first is the header's source and tag."""
    return across(f"""
    from pyshmem.runtime.lifecycle import process_lifecycle
    from pyshmem.job import JOB
    at = a.ctypes.data - JOB.heap.base << 16
    if me == 0:
        packet = np.array([word % 2**64 for word in [{", ".join(words)}]], np.uint64)
        process_lifecycle().instance.network.comm.Send(packet, 1, 0)
    def watch():
        while (a[:8] == np.arange(8)).all():
            time.sleep(0.001)
        say("written")
    if me == 1:
        watch()
    """)


HEADER = "1 << 32", "2**32 - 1"  # from PE 0, with no reply


@runs(
    short_data=nonsense(*HEADER, "at | 64 << 4 | 1", "99"),
    past_the_heap=nonsense(*HEADER, "at | 8 << 4 | 3", "2**45", "2", "99", "99"),
    batch_index=nonsense(*HEADER, "at | 0x619 << 4 | 6", "8", "4", "2", "8", "0", "4", "99"),
    misaligned_add=nonsense(*HEADER, "at + (4 << 16) | 3 << 4 | 9"),
    header=nonsense("1 << 32 | 77", "2**32 - 1", "at | 8 << 4 | 1", "99"),
)
def test_a_malformed_packet_ends_the_job_and_writes_nothing(job):
    job.failed(1, "PE 1 ends the job: a packet from another node has a malformed")
    assert "written" not in job.out


@runs(
    across(
        """
    lock = pyshmem.Lock()
    with lock:
        pyshmem.p(flag, pyshmem.g(flag, 0) + 1, 0)
    pyshmem.atomic_set(a[:1], -1, 1 - me)
    while pyshmem.atomic_fetch(a[:1], me) != -1:  # only calls on this node, which have to serve
        pass
    pyshmem.barrier_all()
    assert pyshmem.g(flag, 0) == 2
    """,
        env={"MPI4PY_RC_THREAD_LEVEL": "funneled"},
    )
)
def test_below_thread_multiple_calls_serve_and_init_says_so_once(job):
    assert job.status == 0 and job.out.count("done") == 2
    assert job.err.count("serves other nodes only while it is in a call") == 1


@runs(
    across("""
    if me == 0:
        with stopped(1):
            os.system(f"(sleep 6; kill -CONT {pids[1]}) >/dev/null 2>&1 &")
            pyshmem.p(flag, 1, 1)
            before = time.process_time()
            pyshmem.wait_until(flag, "==", 1)
            assert time.process_time() - before < 2  # a long wait sleeps
    else:
        pyshmem.wait_until(flag, "==", 1)
        pyshmem.p(flag, 1, 0)
    """)
)
def test_a_stopped_pe_is_no_deadlock(job):
    job.succeeded("done")
