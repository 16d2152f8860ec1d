"""Where the PEs run: which of them can share memory, and which compete for processor time."""

from __future__ import annotations

import contextlib
import functools
import mmap
import os
import sys
import zlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scoll.core import bootstrap
from scoll.platform import cgroup
from scoll.platform.segment import Segment, Ticket

if TYPE_CHECKING:
    from mpi4py import MPI

Allgather = Callable[[Any], list[Any]]


class Surroundings(NamedTuple):
    """Where one PE runs."""

    pe: int
    host: str
    machine: str  # the kernel's boot ID, which all containers of a machine have in common
    cores: frozenset[int]
    quotas: dict[int, float]  # see cgroup.cpu_quotas
    ticket: Ticket | None  # of a small segment, with which the others try to share memory


class CpuShare(NamedTuple):
    """The processor time that a PE can count on, in cores: by affinity, and by CPU quota."""

    cores: float
    quota: float


class Location(NamedTuple):
    """What a PE finds out about its place in the job."""

    nodes: NDArray[np.int32]  # for each PE, the first of those that share its memory
    can_share: bool  # this PE can make shared memory at all
    by_socket: bool  # on this machine, sharing it takes a socket
    share: CpuShare


def locate(comm: MPI.Intracomm, host: str) -> Location:
    """Find out who shares memory with whom, and warn of a host that is split. It is collective.

    Only the PEs of one machine exchange their places.
    """
    pe = comm.Get_rank()
    own, probe = _here(pe, host)
    machine: Any = comm.Split(zlib.crc32(own.machine.encode()) >> 1, pe)  # a clash does no harm
    allgather = functools.partial(bootstrap.allgather, machine)
    places: list[Surroundings] = allgather(own)
    firsts = _try_sharing(places, own, allgather)
    if by_socket := _split_host(places, firsts) is not None:
        with contextlib.ExitStack() as afterwards:
            if probe:
                afterwards.callback(probe.withdraw)
                with contextlib.suppress(OSError):  # then nobody joins this PE, and a warning comes
                    probe.offer()
            allgather(None)  # all offers stand
            firsts = _try_sharing(places, own, allgather)
    machine.Free()
    pair = _split_host(places, firsts)
    if bootstrap.first_with(comm, pair) == pe and pair:
        _warn_once(pair[0].pe, pair[1].pe, pair[0].host)
    nodes = bootstrap.table(comm, firsts[pe])
    return Location(nodes, probe is not None, by_socket, share(own, places))


def _here(pe: int, host: str) -> tuple[Surroundings, Segment | None]:
    """Return this PE's place, and the segment of its ticket."""
    probe = None
    with contextlib.suppress(OSError):
        probe = Segment.create(mmap.PAGESIZE)
    with open("/proc/sys/kernel/random/boot_id") as file:
        machine = file.read()
    cores = frozenset(os.sched_getaffinity(0))
    ticket = probe.ticket if probe else None
    return Surroundings(pe, host, machine, cores, cgroup.cpu_quotas(), ticket), probe


def share(own: Surroundings, places: Sequence[Surroundings]) -> CpuShare:
    """Divide the cores and the CPU quotas that ``own`` has among the PEs that have them too."""
    mates = [place for place in places if place.machine == own.machine]
    rivals = [place.cores for place in mates if place.cores & own.cores]
    quotas = (
        quota / sum(group in place.quotas for place in mates) for group, quota in own.quotas.items()
    )
    return CpuShare(
        len(frozenset().union(*rivals)) / len(rivals), min(quotas, default=float("inf"))
    )


def _try_sharing(
    places: Sequence[Surroundings], own: Surroundings, allgather: Allgather
) -> dict[int, int]:
    """Map each PE to the first one of its host to whose segment it can attach."""
    first = next(
        place.pe
        for place in places
        if place.pe == own.pe or (own.ticket and place.host == own.host and _reaches(place.ticket))
    )
    firsts: dict[int, int] = dict(allgather((own.pe, first)))
    return {pe: first if firsts[first] == first else pe for pe, first in firsts.items()}


def _reaches(ticket: Ticket | None) -> bool:
    try:
        return ticket is not None and bool(Segment.attach(ticket, mmap.PAGESIZE))
    except OSError:
        return False


def _split_host(
    places: Sequence[Surroundings], firsts: dict[int, int]
) -> tuple[Surroundings, Surroundings] | None:
    """Return two PEs of one host that do not share memory, if there are any."""
    earliest: dict[tuple[str, str], Surroundings] = {}
    for place in places:
        other = earliest.setdefault((place.host, place.machine), place)
        if firsts[place.pe] != other.pe:
            return other, place
    return None


@functools.cache  # a program may call init many times
def _warn_once(one: int, other: int, host: str) -> None:
    sys.stderr.write(
        f"pyshmem: PEs {one} and {other} are both on {host} but cannot share memory, so they "
        "exchange messages, which is far slower. Run the PEs as one user, and give their "
        "containers the host's network and a mapping of that user (podman: --network=host).\n"
    )
    sys.stderr.flush()
