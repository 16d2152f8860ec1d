"""Across the hosts of ``tests.hosts``, which are namespaces joined by TCP."""

from collections.abc import Callable, Iterator

import pyshmem
from benchmarks.harness import HOSTS, ME, PES, Cleanup, Run, Side, settings
from benchmarks.results import OURS, Row
from benchmarks.suites import collectives
from benchmarks.suites.collectives import FEW_SIZES, MAIN
from tests.hosts import sent_bytes, sent_segments

WITHOUT = "without hier"


def hosts(run: Run) -> Iterator[Row]:
    yield from collectives.timed(run, ["barrier", *MAIN], FEW_SIZES)
    yield from collectives.timed(run, collectives.OTHERS, [9_000])


def _on_link(sent: Callable[[], int], side: Side, calls: int) -> int:
    """Count what all hosts send during some calls and the barriers around them."""
    pyshmem.sync_all()
    before = sent()
    pyshmem.sync_all()
    for _ in range(calls):
        next(side.turns)()
    pyshmem.sync_all()
    first_of_its_host = HOSTS.index(HOSTS[ME]) == ME
    return pyshmem.allreduce(sent() - before if first_of_its_host else 0)


def _per_call(sent: Callable[[], int], side: Side) -> float:
    calls = 4 * PES
    return (_on_link(sent, side, calls) - _on_link(sent, side, 0)) / calls


def _measure(run: Run, ours: str, peers: list[str]) -> Iterator[Row]:
    """Yield the time and the traffic of each cell, with pyshmem's under the name `ours`."""
    for op, size in [*run.cells(["barrier"]), *run.cells(MAIN, [24, 1_100_000])]:
        with Cleanup() as stack:
            found = collectives.sides(op, size, stack)
            sides = {name: found[name] for name in [OURS, *peers]}
            times = run.compare(op, size, sides).values
            sent = {name: _per_call(sent_bytes, side) / 1e3 for name, side in sides.items()}
            figures = {"µs": times, "kB": sent}
            if size < 1000:  # each message is then one segment
                figures["messages"] = {n: _per_call(sent_segments, s) for n, s in sides.items()}
        for unit, values in figures.items():
            yield Row(op, size, {ours: values.pop(OURS)} | values, unit)


def hier(run: Run) -> Iterator[Row]:
    rows = list(_measure(run, OURS, ["mpi4py"]))
    with settings(SCOLL="^hier"):
        for row, other in zip(rows, _measure(run, WITHOUT, []), strict=True):
            row.values |= other.values
    yield from sorted(rows, key=lambda row: row.unit)
