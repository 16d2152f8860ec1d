"""What pyshmem costs besides moving data: its start, its memory, allocation, teams, monitoring."""

import ctypes
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from mpi4py import MPI

import pyshmem
from benchmarks.coldstart import STAGES, megabytes
from benchmarks.harness import ME, WORLD, Cleanup, Run, Side, settings, slowest
from benchmarks.peers import LIBRARIES, Allocator
from benchmarks.results import OURS, Row
from benchmarks.suites import batched, collectives, onesided
from benchmarks.suites.collectives import MAIN

RESTARTS = 7


def _ours_alone(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    if op == "barrier":
        return {OURS: Side(lambda f=pyshmem.barrier_all: f())}
    if op in MAIN:
        return {OURS: collectives.shmem_side(pyshmem, collectives.Case.parse(op, size), stack)}
    if op in ("empty", "team"):
        return {OURS: _setup_sides(op, size, stack)[OURS]}
    return {OURS: onesided.shmem_side(pyshmem, op, size, stack)}


def monitor(run: Run) -> Iterator[Row]:
    """Turning the monitor on takes a restart, so here whole passes over the cells take turns."""
    brief = replace(run, seconds=run.seconds / RESTARTS)

    def one_pass() -> list[Row]:
        return [
            *brief.timed(_ours_alone, ["barrier", "atomic_fetch_add"]),
            *brief.timed(_ours_alone, [*MAIN, "put", "get"], [8]),
        ]

    passes = []
    with tempfile.TemporaryDirectory() as folder:
        file = WORLD.bcast(str(Path(folder, "traffic.json")))
        for _ in range(RESTARTS):
            off = one_pass()
            with settings(PYSHMEM_MONITOR=file):
                passes.append(one_pass())
            for row, plain in zip(passes[-1], off, strict=True):
                row.values["monitor off"] = plain.values[OURS]
    for same in zip(*passes, strict=True):
        ordered = sorted(same, key=lambda row: row.values[OURS] - row.values["monitor off"])
        yield replace(ordered[RESTARTS // 2], with_use={})


def _extra_megabytes(side: Side) -> float:
    """Find a PE's mean of what a first call keeps, plus what it took only for a while."""
    side.before()
    ctypes.CDLL(None).malloc_trim(0)  # or else freed memory would serve the call unseen
    pyshmem.sync_all()
    before = megabytes("smaps_rollup", "Pss")  # which counts a shared page once over all PEs
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    pyshmem.sync_all()
    next(side.turns)()
    pyshmem.sync_all()
    passing = megabytes("status", "VmHWM") - megabytes("status", "VmRSS")
    kept = megabytes("smaps_rollup", "Pss") - before
    return float(pyshmem.allreduce(kept + passing)) / WORLD.size


def memory(run: Run) -> Iterator[Row]:
    for make, ops, sizes in (
        (collectives.sides, [*MAIN, "reduce:ordinary", "inscan"], [1_100_000, 67_000_000]),
        (batched.sides, batched.OPS, [8_000, 160_000_000]),
    ):
        for op, size in run.cells(ops, sizes):
            with Cleanup() as stack:
                sides = make(op, size, stack)
                extra = {name: _extra_megabytes(sides[name]) for name in (OURS, "mpi4py")}
            yield Row(op, size, extra, "MB")


def _use_team() -> None:
    with pyshmem.TEAM_WORLD.split_strided() as team:
        team.sync()


def _use_communicator() -> None:
    comm = WORLD.Split(0, ME)
    comm.Barrier()
    comm.Free()


def _use_window(size: int, clear: bool) -> None:
    win = MPI.Win.Allocate(size, comm=WORLD)
    if clear:
        np.frombuffer(win.tomemory(), "u1").fill(0)
    win.Free()


def _setup_sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    """Make a team, use it once and destroy it; or allocate an array and free it."""
    if op == "team":
        return {OURS: Side(_use_team), "mpi4py": Side(_use_communicator)}

    def side(new: Allocator, free: Callable[[np.ndarray], None]) -> Side:
        return Side(lambda: free(new(size, "u1")))

    found = {name: side(getattr(lib, op), lib.free) for name, lib in LIBRARIES.items()}
    return found | {"mpi4py": Side(lambda: _use_window(size, op == "zeros"))}


def setup(run: Run) -> Iterator[Row]:
    yield from run.timed(_setup_sides, ["empty", "zeros"], [24, 1_100_000, 17_000_000])
    yield from run.timed(_setup_sides, ["team"])


def startup(run: Run) -> Iterator[Row]:
    """Give the stages that `coldstart` timed. ``start`` is all of them, with NumPy's import."""
    for column, unit in enumerate(("ms", "MB")):
        took = {name: float(slowest(figures)[column]) for name, figures in STAGES.items()}
        for op, _ in run.cells(["import", "init"]):
            yield Row(op, 0, {OURS: took[op]}, unit)
        for op, _ in run.cells(["start"]):
            yield Row(op, 0, {OURS: sum(took.values()), "mpi4py": took["mpi4py"]}, unit)


def growth(run: Run) -> Iterator[Row]:
    yield from startup(run)
    yield from run.timed(_ours_alone, ["barrier", "team"])
    yield from run.timed(_ours_alone, [*MAIN, "empty"], [24, 72_000])
    for op, _ in run.cells(["held"]):  # by a PE after all that, a shared page counting once
        held = pyshmem.allreduce(megabytes("smaps_rollup", "Pss")) / WORLD.size
        yield Row(op, 0, {OURS: float(held)}, "MB")
