"""One-sided calls between two hosts, beside the programs that an mpi4py expert would write.

pyshmem is finalized while a peer runs, so the peer has MPI to itself, as in a job of its own. The
sides take three turns each. A way gives the call of PE 0, and what PE 1 does for each such call.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from statistics import median
from time import perf_counter
from unittest import mock

import numpy as np
from mpi4py import MPI

import pyshmem
from benchmarks.harness import ME, WORLD, Action, Run, nothing
from benchmarks.results import OURS, Row
from benchmarks.suites import batched

STREAM = 3000  # operations before each quiet or flush
TURNS = 3
QUIET_SPELL = 0.1  # seconds
STREAMS = ["put_stream", "atomic_add_stream"]
ROUND_TRIPS = ["put_signal", "g", "atomic_fetch_add", "atomic_compare_swap"]
BATCHES = {"histogram": 10**6, "gather": 10**6, "histogram_1000": 1000, "gather_1000": 1000}

Pair = tuple[Action, Action]
Way = Callable[[str, int, ExitStack], Pair]


def _batch(way: Callable[..., object], op: str, table: np.ndarray) -> Pair:
    table[:] = ME  # so that it has pages of its own
    places = np.random.default_rng(ME).integers(2 * len(table), size=BATCHES[op])
    owner, index = np.divmod(places, len(table))
    call = partial(way, op.removesuffix("_1000"), table, index, owner)
    return call, call


def ours(op: str, size: int, stack: ExitStack) -> Pair:
    count = max(1, size // 8)
    if op in BATCHES:
        return _batch(batched.our_way, op, pyshmem.zeros(count // 2, np.int64))
    far, near = pyshmem.zeros(max(STREAM, 2 * count), np.int64), np.ones(count, np.int64)
    f, quiet, word = getattr(pyshmem, op.removesuffix("_stream")), pyshmem.quiet, far[:1]
    if op in STREAMS:
        places, value = [far[i : i + 1] for i in range(STREAM)], near if f is pyshmem.put else 1

        def stream() -> None:
            for place in places:
                f(place, value, 1)
            quiet()

        return stream, nothing
    if op == "put_signal":
        signal, turns, wait = pyshmem.new_signal(), iter(range(1, 2**62)), pyshmem.signal_wait_until
        return (
            lambda: (f(far, near, 1, signal, turn := next(turns), "set"), wait(signal, "eq", turn)),
            lambda: (wait(signal, "eq", turn := next(turns)), f(far, near, 0, signal, turn, "set")),
        )
    part = far[:count]
    return {
        "put": lambda: (f(part, near, 1), quiet()),
        "get": lambda: f(near, part, 1),
        "iput": lambda: (f(far, near, 1, 2, 1), quiet()),
        "iget": lambda: f(near, far, 1, 1, 2),
        "g": lambda: f(word, 1),
        "atomic_fetch_add": lambda: f(word, 1, 1),
        "atomic_compare_swap": lambda: f(word, 0, 0, 1),
    }[op], nothing


def by_messages(op: str, size: int, stack: ExitStack) -> Pair:
    count = max(1, size // 8)
    if op in BATCHES:
        return _batch(batched.by_buckets, op, np.zeros(count // 2, np.int64))
    send, receive = WORLD.Send, WORLD.Recv
    data, word, spaced = (
        np.ones(count, np.int64),
        np.ones(1, np.int64),
        np.ones(2 * count, np.int64),
    )
    out = data if "put" in op else word
    back = word if op in ("put", "iput") else data

    def answer() -> None:
        receive(out, 0)
        send(back, 0)

    def answer_strided() -> None:
        receive(out, 0)
        if op == "iput":
            spaced[::2] = data
        else:
            data[:] = spaced[::2]
        send(back, 0)

    return lambda: (send(out, 1), receive(back, 1)), answer_strided if op[0] == "i" else answer


def by_window(op: str, size: int, stack: ExitStack) -> Pair:
    count = max(1, size // 8)
    win, near = MPI.Win.Allocate(8 * max(STREAM, count), 8, comm=WORLD), np.ones(count, np.int64)
    stack.callback(win.Free)
    win.Lock_all(MPI.MODE_NOCHECK)
    stack.callback(win.Unlock_all)
    f = win.Get if op == "get" else win.Accumulate if "add" in op else win.Put
    places = range(STREAM if op in STREAMS else 1)

    def call() -> None:
        for place in places:
            f(near, 1, place)
        win.Flush(1)

    return call, nothing


@contextmanager
def running(comm: MPI.Intracomm = WORLD, **settings: str) -> Iterator[None]:
    with mock.patch.dict(os.environ, settings):
        pyshmem.init(comm)
    yield
    pyshmem.finalize()


@contextmanager
def stopped() -> Iterator[None]:
    pyshmem.finalize()
    yield
    pyshmem.init()


def _seconds_each(pair: Pair, barrier: Action, seconds: float) -> list[float]:
    """Time PE 0's call, in blocks of about a millisecond."""

    def blocks(number: int, calls: int) -> list[float]:
        samples, call = [], pair[ME]
        barrier()
        for _ in range(number):
            start = perf_counter()
            for _ in range(calls):
                call()
            samples.append((perf_counter() - start) / calls)
        barrier()
        return WORLD.bcast(samples)

    pace = min(blocks(3, 1))
    calls = max(1, round(1e-3 / pace))
    return blocks(max(2, round(seconds / (calls * pace))), calls)


def _row(run: Run, op: str, size: int, peers: dict[str, Way]) -> Row:
    samples: dict[str, list[float]] = {name: [] for name in [OURS, *peers]}
    for _ in range(TURNS):
        for name, way in ({OURS: ours} | peers).items():
            with ExitStack() as stack:
                if name == OURS:
                    stack.enter_context(running())
                barrier = pyshmem.barrier_all if name == OURS else WORLD.Barrier
                samples[name] += _seconds_each(way(op, size, stack), barrier, run.seconds / TURNS)
    scale = 1e6 / (STREAM if op in STREAMS else 1)
    return Row(op, size, {name: median(times) * scale for name, times in samples.items()})


def remote(run: Run) -> Iterator[Row]:
    messages, window = {"mpi4py": by_messages}, {"mpi4py window": by_window}
    with stopped():
        for ops, sizes, peers in [
            (STREAMS, [], window),
            (ROUND_TRIPS, [], messages),
            (["put", "get"], [9_000, 72_000, 1_100_000, 17_000_000], messages | window),
            (["iput", "iget"], [9_000, 1_100_000], messages),
            (list(BATCHES)[:2], batched.TABLE_SIZES, messages),
            (list(BATCHES)[2:], [2_400_000], messages),
        ]:
            yield from (_row(run, op, size, peers) for op, size in run.cells(ops, sizes))


def _own_atomic(comm: MPI.Intracomm, seconds: float) -> float:
    with running(comm):
        word, me, add = pyshmem.zeros(1, np.int64), pyshmem.my_pe(), pyshmem.atomic_fetch_add
        return median(_seconds_each((lambda: add(word, 1, me),) * 2, nothing, seconds))


def _atomics_on_a_computing_pe(seconds: float, pause: float) -> list[float]:
    """PE 1 runs a Python loop, and so holds the GIL, until PE 0 has finished."""
    times = []
    with running():
        word, done = pyshmem.zeros(1, np.int64), pyshmem.zeros(1, np.int64)
        flag, end = memoryview(done), perf_counter() + seconds
        while ME == 1 and not flag[0]:
            pass
        while ME == 0 and (perf_counter() < end or not times):
            if pause:
                time.sleep(pause + len(times) * 0.0037 % 0.02)  # out of step with any period
            start = perf_counter()
            pyshmem.atomic_fetch_add(word, 1, 1)
            times.append(perf_counter() - start)
        pyshmem.atomic_set(done, 1, 1)
    return WORLD.bcast(times)


def _loop_seconds(seconds: float, **settings: str) -> list[float]:
    """Time rounds of a Python loop, each long enough for the thread to wake several times."""
    with running(**settings):
        time.sleep(min(8 * seconds, QUIET_SPELL))
        times, end = [], perf_counter() + seconds
        while perf_counter() < end or not times:
            start, total = perf_counter(), 0
            for number in range(1_000_000):
                total += number
            times.append(perf_counter() - start)
    return times


def progress(run: Run) -> Iterator[Row]:
    with stopped():
        for op, _ in run.cells(["own_node_atomic"]):
            jobs = {OURS: WORLD, "a job of one node": MPI.COMM_SELF}
            yield Row(op, 0, {n: 1e6 * _own_atomic(c, run.seconds / 4) for n, c in jobs.items()})
        for op, _ in run.cells(["run_on_computing_pe"]):
            yield Row(
                op, 0, {OURS: 1e6 * float(np.mean(_atomics_on_a_computing_pe(run.seconds, 0)))}
            )
        for op, _ in run.cells(["slowest_after_quiet_spell"]):
            times = _atomics_on_a_computing_pe(2 * run.seconds, QUIET_SPELL)
            yield Row(op, 0, {OURS: 1e6 * max(times)})
        for op, _ in run.cells(["computing_without_traffic"]):
            samples: dict[str, list[float]] = {OURS: [], "no thread": []}
            for _ in range(4 * TURNS):
                for name, thread in zip(samples, "10", strict=True):
                    samples[name] += _loop_seconds(run.seconds / 8, PYSHMEM_PROGRESS_THREAD=thread)
            yield Row(op, 0, {name: 1e6 * median(times) for name, times in samples.items()})
