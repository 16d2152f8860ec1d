"""Across the hosts of ``tests.hosts``, which are namespaces joined by TCP."""

from collections.abc import Iterator

import pyshmem
from benchmarks.harness import HOSTS, ME, PES, Cleanup, Run, Side, settings
from benchmarks.results import OURS, Row
from benchmarks.suites import collectives
from benchmarks.suites.collectives import FEW_SIZES, MAIN
from tests.hosts import sent_bytes

WITHOUT = "without hier"


def hosts(run: Run) -> Iterator[Row]:
    yield from collectives.timed(run, ["barrier", *MAIN], FEW_SIZES)
    yield from collectives.timed(run, collectives.OTHERS, [9_000])


def _link_bytes(side: Side, calls: int) -> int:
    """Count what all hosts send during some calls and the barriers around them."""
    pyshmem.sync_all()
    before = sent_bytes()
    pyshmem.sync_all()
    for _ in range(calls):
        next(side.turns)()
    pyshmem.sync_all()
    first_of_its_host = HOSTS.index(HOSTS[ME]) == ME
    return pyshmem.allreduce(sent_bytes() - before if first_of_its_host else 0)


def _measure(run: Run, ours: str, peers: list[str]) -> Iterator[Row]:
    """Yield the time and the bytes of each cell, with pyshmem's under the name `ours`."""
    for op, size in [*run.cells(["barrier"]), *run.cells(MAIN, [24, 1_100_000])]:
        with Cleanup() as stack:
            found = collectives.sides(op, size, stack)
            sides = {name: found[name] for name in [OURS, *peers]}
            times = run.compare(op, size, sides).values
            idle = _link_bytes(sides[OURS], 0)
            sent = {name: (_link_bytes(s, PES) - idle) / PES / 1e3 for name, s in sides.items()}
        for unit, values in (("µs", times), ("kB", sent)):
            yield Row(op, size, {ours: values.pop(OURS)} | values, unit)


def hier(run: Run) -> Iterator[Row]:
    rows = list(_measure(run, OURS, ["mpi4py"]))
    with settings(SCOLL="^hier"):
        for row, other in zip(rows, _measure(run, WITHOUT, []), strict=True):
            row.values |= other.values
    yield from sorted(rows, key=lambda row: row.unit)
