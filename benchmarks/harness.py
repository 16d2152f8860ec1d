"""Timing pyshmem and its peers in turn, inside one job.

The sides of a cell take turns in blocks of about a millisecond, so that both meet the same machine.
Where PEs share cores, that is a millisecond for each PE of a core.
The slowest PE counts, the figure is a median, and the clock's own cost is measured and taken off.
A side is timed in one of three ways:

- With nothing to do between its calls, the clock runs around the whole block.
- Otherwise the source is rewritten before each call and the target read after it, outside the
  clock. Short calls follow each other directly: a barrier between them would let the PEs out
  further apart than such a call lasts.
- Before a long call the PEs line up, by the same barrier for every side, so that nobody waits
  inside the clock for another PE's rewriting. Then the slowest PE of each call counts.
"""

import gc
import mmap
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import cycle, islice
from time import perf_counter

import numpy as np
from mpi4py import MPI

import pyshmem
from benchmarks.results import OURS, Row, grouped

WORLD = MPI.COMM_WORLD
ME, PES = WORLD.rank, WORLD.size
HOSTS = WORLD.allgather(MPI.Get_processor_name())
MPI_NAME = "{} {}.{}".format(MPI.get_vendor()[0], *MPI.get_vendor()[1])


def _crowding() -> float:
    """Find the most PEs for each core on any host, and at least one."""
    cores = WORLD.allgather(os.sched_getaffinity(0))
    hosts = grouped(range(PES), HOSTS.__getitem__).values()
    return max(1, *(len(pes) / len(set().union(*(cores[pe] for pe in pes))) for pes in hosts))


# PEs that leave a block first keep the others from the core, and so from stopping their clocks.
BLOCK_SECONDS = 1e-3 * _crowding()
LONG_CALL_SECONDS = 0.02  # a call this long gains nothing from warm caches
FEWEST_ROUNDS = 5
LINE_UP_SIZE = 2048  # bytes from which the PEs line up before each call
TRIPS = 200

Action = Callable[[], object]


def nothing() -> None:
    pass


@dataclass
class Side:
    """One library's way to do the work of a cell."""

    call: Action | Sequence[Action]  # several are called in turn
    before: Action = nothing  # rewrites the source
    after: Action = nothing  # reads the target
    answer: Action | None = None  # what a call left, which must be the same on all sides
    finish: Action = nothing  # the library's own barrier, where an idle PE waits out a block
    clock: Callable[[], float] = perf_counter
    scale: float = 1  # how many of its calls would do the cell's work
    turns: Iterator[Action] = field(init=False)

    def __post_init__(self) -> None:
        self.turns = cycle([self.call] if callable(self.call) else self.call)

    def block(self, count: int, line_up: bool) -> tuple[list[float], float]:
        """Make `count` calls. Return samples of a call's time, and the whole loop's per call."""
        before, after, clock = self.before, self.after, self.clock
        sync, calls, times = pyshmem.sync_all, list(islice(self.turns, count)), []
        began = perf_counter()
        if before is after is nothing:
            start = clock()
            for call in calls:
                call()
            times.append((clock() - start) / count)
        else:
            for call in calls:
                before()
                if line_up:
                    sync()
                start = clock()
                call()
                end = clock()
                after()
                times.append(end - start)
        whole = (perf_counter() - began) / count
        return times if line_up else [sum(times) / len(times)], whole

    def clock_cost(self) -> float:
        """Find what `block` reports for a call that does nothing."""
        before = nothing if self.before is self.after is nothing else lambda: None
        empty = Side(nothing, before, clock=self.clock)
        return min(empty.block(100, False)[0][0] for _ in range(5))


def slowest(values: Sequence[float]) -> np.ndarray:
    # Not by MPI, some of which take a time slice a step when PEs outnumber cores.
    return pyshmem.allreduce(np.array(values, float), "max")


@cache
def _flags() -> memoryview | None:
    """Map a page between two PEs, if each has a core of its own on one host."""
    cores = WORLD.allgather(os.sched_getaffinity(0))
    if PES != 2 or HOSTS[0] != HOSTS[1] or cores[0] & cores[1]:
        return None
    with tempfile.NamedTemporaryFile() as own:
        own.truncate(mmap.PAGESIZE)
        with open(WORLD.bcast(own.name), "r+b") as shared:
            page = mmap.mmap(shared.fileno(), 0)
        WORLD.Barrier()
    return memoryview(page).cast("q")


def _volley(flags: memoryview, out: int, back: int, serve: bool) -> float:
    first = flags[out] + 1
    start = perf_counter()
    for turn in range(first, first + TRIPS):
        if serve:
            flags[out] = turn
        while flags[back] < turn:
            pass
        if not serve:
            flags[out] = turn
    return (perf_counter() - start) / TRIPS


def round_trip(flags: memoryview) -> float:
    """Time a flag's way to the other core and back, less the interpreter's share."""
    out, back, private = 32 * ME, 32 * (1 - ME), 128 + 32 * ME
    interpreter = _volley(flags, private, private, True)
    _volley(flags, out, back, ME == 0)  # brings the two PEs together
    return _volley(flags, out, back, ME == 0) - interpreter


def _check(op: str, sides: dict[str, Side]) -> None:
    """Call each side once, and refuse to time sides whose answers differ."""
    expected = None
    for name, side in sides.items():
        side.block(1, True)
        side.finish()
        if side.answer:
            answer = np.copy(side.answer())
            if expected is None:
                expected = answer
            elif not (np.array_equal(answer, expected) or np.allclose(answer, expected)):
                raise RuntimeError(f"{op}: the answer of {name} differs from that of {OURS}")


def _pace(side: Side, line_up: bool) -> float:
    """Estimate the seconds that one turn of a side's loop takes."""
    count = 1
    while True:
        pyshmem.sync_all()
        _, whole = side.block(count, line_up)
        side.finish()
        pace = float(slowest([whole])[0])
        if pace * count > BLOCK_SECONDS / 8 and (count > 1 or pace > BLOCK_SECONDS):
            return pace
        count *= 8


def compare(op: str, size: int, sides: dict[str, Side], seconds: float) -> Row:
    """Time the sides in turn for about `seconds`."""
    line_up, flags = size >= LINE_UP_SIZE, _flags()
    _check(op, sides)
    paces = {name: _pace(side, line_up) for name, side in sides.items()}
    counts = {name: max(1, round(BLOCK_SECONDS / pace)) for name, pace in paces.items()}
    warm = {name: pace < LONG_CALL_SECONDS for name, pace in paces.items()}
    one_round = sum(paces[name] * (counts[name] + warm[name]) for name in sides)
    samples, wholes, trips = {name: [] for name in sides}, {name: [] for name in sides}, []
    gc.disable()
    for _ in range(max(FEWEST_ROUNDS, int(seconds / one_round))):
        for name, side in sides.items():
            cost = side.clock_cost()
            pyshmem.sync_all()
            if warm[name]:  # also takes up the skew that the barrier left
                side.block(1, line_up)
            times, whole = side.block(counts[name], line_up)
            side.finish()
            samples[name] += [(time - cost) * side.scale for time in times]
            wholes[name].append(whole * side.scale)
        if flags:
            trips.append(round_trip(flags))
    gc.enable()

    def micros(values: list[float]) -> float:
        return float(np.median(slowest(values))) * 1e6

    row = Row(op, size, {name: micros(samples[name]) for name in sides})
    if sides[OURS].after is not nothing:
        row.with_use = {name: micros(wholes[name]) for name in sides}
    return replace(row, trip=micros(trips) if trips else None)


Maker = Callable[[str, int, ExitStack], dict[str, Side]]


class Cleanup(ExitStack):
    """Frees what a cell set up. That is collective, so after an error on one PE it would hang."""

    def __exit__(self, kind: type | None, *details: object) -> bool:
        return kind is None and super().__exit__(kind, *details)


@dataclass
class Run:
    """What the command line asked of a suite."""

    ops: list[str]
    sizes: list[int]
    seconds: float

    def cells(self, ops: Sequence[str], sizes: Sequence[int] = ()) -> Iterator[tuple[str, int]]:
        """Pair the wanted ones of `ops` with the wanted sizes; `sizes` are the usual ones."""
        for op in ops:
            if any(fnmatchcase(op, pattern) for pattern in self.ops):
                for size in (self.sizes or sizes) if sizes else [0]:
                    yield op, size

    def compare(self, op: str, size: int, sides: dict[str, Side]) -> Row:
        return compare(op, size, sides, self.seconds)

    def timed(self, make: Maker, ops: Sequence[str], sizes: Sequence[int] = ()) -> Iterator[Row]:
        """Time the wanted cells. `make` sets up the sides of one, until its stack closes."""
        for op, size in self.cells(ops, sizes):
            with Cleanup() as stack:
                row = self.compare(op, size, make(op, size, stack))
            yield row


@contextmanager
def settings(**variables: str) -> Iterator[None]:
    """Restart pyshmem with more parameters set, and afterwards without them."""
    saved = dict(os.environ)
    pyshmem.finalize()
    os.environ.update(variables)
    pyshmem.init()
    yield
    pyshmem.finalize()
    os.environ.clear()
    os.environ.update(saved)
    pyshmem.init()
