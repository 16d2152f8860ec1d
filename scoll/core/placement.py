"""Where the PEs run: which of them can share memory, and which compete for processor time."""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from scoll.platform import cgroup
from scoll.platform.segment import Segment, Ticket

Allgather = Callable[[Any], list[Any]]


class Place(NamedTuple):
    """Where one PE runs."""

    host: str
    machine: str  # the kernel's boot ID, which all containers of a machine have in common
    cores: frozenset[int]
    quotas: dict[int, float]  # see cgroup.cpu_quotas
    ticket: Ticket | None  # of a small segment, with which the others try to share memory


class Nodes(NamedTuple):
    """For each PE, the first of those that share its memory; and whether that takes a socket."""

    firsts: list[int]
    by_socket: bool


class Share(NamedTuple):
    """The processor time that a PE can count on, in cores: by affinity, and by CPU quota."""

    cores: float
    quota: float


def here(host: str) -> tuple[Place, Segment | None]:
    """Return this PE's place, and the segment of its ticket, which ``find_nodes`` needs."""
    probe = None
    with contextlib.suppress(OSError):
        probe = Segment.create(mmap.PAGESIZE)
    with open("/proc/sys/kernel/random/boot_id") as file:
        machine = file.read()
    cores = frozenset(os.sched_getaffinity(0))
    return Place(host, machine, cores, cgroup.cpu_quotas(), probe and probe.ticket), probe


def find_nodes(
    places: Sequence[Place], rank: int, probe: Segment | None, allgather: Allgather
) -> Nodes:
    """Find out who shares memory with whom, and warn of a host that is split. It is collective."""
    firsts = _try_sharing(places, rank, allgather)
    if not _split_host(places, firsts):
        return Nodes(firsts, by_socket=False)
    with contextlib.ExitStack() as afterwards:
        if probe:
            afterwards.callback(probe.withdraw)
            with contextlib.suppress(OSError):  # then nobody joins this PE, and the warning comes
                probe.offer()
        allgather(None)  # all offers stand
        firsts = _try_sharing(places, rank, allgather)
    if rank == 0 and (pair := _split_host(places, firsts)):
        _warn_once(*pair, places[pair[0]].host)
    return Nodes(firsts, by_socket=True)


def share(own: Place, places: Sequence[Place]) -> Share:
    """Divide the cores and the CPU quotas that ``own`` has among the PEs that have them too."""
    mates = [place for place in places if place.machine == own.machine]
    rivals = [place.cores for place in mates if place.cores & own.cores]
    quotas = (
        quota / sum(group in place.quotas for place in mates) for group, quota in own.quotas.items()
    )
    return Share(len(frozenset().union(*rivals)) / len(rivals), min(quotas, default=float("inf")))


def _try_sharing(places: Sequence[Place], rank: int, allgather: Allgather) -> list[int]:
    """Have each PE join the first one of its host to whose segment it can attach."""
    own = places[rank]
    first = next(
        pe
        for pe, place in enumerate(places)
        if pe == rank or (own.ticket and place.host == own.host and _reaches(place.ticket))
    )
    firsts: list[int] = allgather(first)
    return [first if firsts[first] == first else pe for pe, first in enumerate(firsts)]


def _reaches(ticket: Ticket | None) -> bool:
    try:
        return ticket is not None and bool(Segment.attach(ticket, mmap.PAGESIZE))
    except OSError:
        return False


def _split_host(places: Sequence[Place], firsts: list[int]) -> tuple[int, int] | None:
    """Return two PEs of one host that do not share memory, if there are any."""
    earliest: dict[tuple[str, str], int] = {}
    for pe in sorted(set(firsts)):
        other = earliest.setdefault((places[pe].host, places[pe].machine), pe)
        if other != pe:
            return other, pe
    return None


@functools.cache  # a program may call init many times
def _warn_once(one: int, other: int, host: str) -> None:
    sys.stderr.write(
        f"pyshmem: PEs {one} and {other} are both on {host} but cannot share memory, so they "
        "exchange messages, which is far slower. Run the PEs as one user, and give their "
        "containers the host's network and a mapping of that user (podman: --network=host).\n"
    )
    sys.stderr.flush()
