"""Collectives that are started and then waited for, beside MPI's non-blocking ones."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np

import pyshmem
from benchmarks.harness import ME, PES, WORLD, Action, Run, Side
from benchmarks.peers import allocator
from benchmarks.results import OURS, Row
from benchmarks.suites.collectives import FEW_SIZES, MAIN, Case

LATE_SECONDS, WORK_SECONDS = 0.05, 0.1


def _sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    start, name = pyshmem.start, op.removeprefix("start:")
    if name == "barrier":
        ours, theirs = pyshmem.barrier_all, WORLD.Ibarrier
        return {OURS: Side(lambda: start(ours).wait()), "mpi4py": Side(lambda: theirs().Wait())}
    if name == "allreduce":
        return _allreduce_sides(np.zeros(max(1, size // 8)))
    case = Case(name, size)
    t, s = case.arrays(allocator(pyshmem, stack), 1)
    u, v = case.arrays(np.zeros, 1)
    if name == "broadcast":
        f, g = pyshmem.broadcast, WORLD.Ibcast
        calls = [lambda root=root: start(f, t, t, root).wait() for root in range(PES)]
        peers = [lambda root=root: g(u, root).Wait() for root in range(PES)]
    else:
        f = pyshmem.sum_reduce if name == "reduce" else getattr(pyshmem, name)
        g = {"reduce": WORLD.Iallreduce, "fcollect": WORLD.Iallgather}.get(name, WORLD.Ialltoall)
        calls, peers = [lambda: start(f, t, s).wait()], [lambda: g(v, u).Wait()]
    return {OURS: case.side(calls, t, s), "mpi4py": case.side(peers, u, v)}


def _allreduce_sides(x: np.ndarray) -> dict[str, Side]:
    start, allreduce, iallreduce = pyshmem.start, pyshmem.allreduce, WORLD.Iallreduce
    result = x

    def ours() -> None:
        nonlocal result
        result = start(allreduce, x).wait()

    def theirs() -> None:
        nonlocal result
        result = np.empty_like(x)
        iallreduce(x, result).Wait()

    uses = (lambda: x.fill(ME + 1), lambda: result.argmax(), lambda: result)
    return {OURS: Side(ours, *uses), "mpi4py": Side(theirs, *uses)}


def _count_to(turns: int) -> None:
    for _ in range(turns):
        pass


def _early_milliseconds(begin: Callable[[], Action], turns: int) -> float:
    """Time a start, a fixed amount of Python and the wait on PE 0, while the last PE is late."""
    WORLD.Barrier()
    time.sleep(LATE_SECONDS * (ME == PES - 1))
    began = time.perf_counter()
    wait = begin()
    _count_to(turns)
    wait()
    return WORLD.bcast(time.perf_counter() - began) * 1e3


def _overlap(size: int, seconds: float) -> Row:
    x = np.ones(size // 8)
    result = np.empty_like(x)
    ways: dict[str, Callable[[], Action]] = {
        OURS: lambda: pyshmem.start(pyshmem.allreduce, x).wait,
        "mpi4py": lambda: WORLD.Iallreduce(x, result).Wait,
        "computing alone": lambda: lambda: None,
    }
    turns = 2_000_000
    for _ in range(2):  # until the loop takes the time that it should
        turns = int(
            turns * WORK_SECONDS * 1e3 / _early_milliseconds(ways["computing alone"], turns)
        )
    rounds = [
        [_early_milliseconds(way, turns) for way in ways.values()]
        for _ in range(max(1, round(seconds / 0.01)))
    ]
    return Row("overlap", size, dict(zip(ways, np.median(rounds, 0).tolist(), strict=True)), "ms")


def requests(run: Run) -> Iterator[Row]:
    yield from run.timed(_sides, ["start:barrier"])
    yield from run.timed(_sides, [f"start:{name}" for name in ["allreduce", *MAIN]], FEW_SIZES)


def overlap(run: Run) -> Iterator[Row]:
    for _, size in run.cells(["overlap"], [8_000_000]):
        yield _overlap(size, run.seconds)
