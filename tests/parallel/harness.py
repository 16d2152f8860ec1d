"""What the parallel tests share: the job's shape, the settings to try, and teams of every shape.

Large products of cases are sampled, the same way on every PE. ``SUITE_EFFORT=10`` runs ten times
as many cases and ``SUITE_SEED`` picks others.
"""

import contextlib
import functools
import math
import os
import queue
import random
import threading
import time
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

import pyshmem

# As in most programs, pyshmem starts MPI.
pyshmem.init()
pyshmem.finalize()

from mpi4py import MPI  # noqa: E402

WORLD = MPI.COMM_WORLD
ME, NPES = WORLD.rank, WORLD.size
LEFT, RIGHT = (ME - 1) % NPES, (ME + 1) % NPES
HOSTS = WORLD.allgather(MPI.Get_processor_name())
NEIGHBOURS = [pe for pe in range(NPES) if HOSTS[pe] == HOSTS[ME]]
ONE_NODE = len(NEIGHBOURS) == NPES
BEST = "self" if NPES == 1 else "sm" if ONE_NODE else "hier" if len(set(HOSTS)) < NPES else "mpi"

EFFORT = float(os.environ.get("SUITE_EFFORT", 1))
SEED = int(os.environ.get("SUITE_SEED", 0))
PATIENCE = 30  # seconds after which something that must happen is taken never to happen

needs_peer = pytest.mark.mpi(min_size=2)
one_node_only = pytest.mark.skipif(not ONE_NODE, reason="needs all PEs on one node")
across_hosts = pytest.mark.skipif(ONE_NODE, reason="needs several hosts")
needs_threads = pytest.mark.skipif(
    MPI.Query_thread() < MPI.THREAD_MULTIPLE, reason="this MPI runs without THREAD_MULTIPLE"
)
needs_windows = pytest.mark.skipif(
    MPI.get_vendor()[0] == "Open MPI" and MPI.get_vendor()[1] < (5,),
    reason="over TCP, Open MPI 4 has no windows at THREAD_MULTIPLE",
)


def scaled(count, through_mpi=not ONE_NODE):
    """Cut a number of repetitions down to what this job can afford."""
    share = EFFORT * min(1, 2 / NPES)
    if through_mpi and NPES > 2:  # some MPIs take milliseconds a call when PEs share a core
        share /= 8
    return max(2, math.ceil(count * share))


def seeded(*key):
    """Return a generator that is the same on every PE, and differs between jobs."""
    return random.Random(repr((SEED, NPES, key)))


def seeded_numpy(*key):
    return np.random.default_rng(seeded(*key).getrandbits(64))


@contextlib.contextmanager
def case(*description):
    """Name the case of a loop in the report of its failure."""
    try:
        yield
    except BaseException as error:
        error.add_note(f"case: {' '.join(map(str, description))}")
        raise


def in_threads(*functions):
    """Run the functions at the same time, and raise the first error as soon as it happens."""
    outcomes = queue.SimpleQueue()

    def run(function):
        try:
            function()
            outcomes.put(None)
        except BaseException as error:
            outcomes.put(error)

    threads = [threading.Thread(target=run, args=(f,), daemon=True) for f in functions]
    for thread in threads:
        thread.start()
    for _ in threads:
        if error := outcomes.get():
            raise error
    for thread in threads:
        thread.join()


def eventually(condition):
    """Poll without calling the library."""
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.0002)


@contextlib.contextmanager
def initialized(comm=None, **settings):
    with mock.patch.dict(os.environ, settings):
        pyshmem.init(comm)
    yield
    pyshmem.finalize()


class Setup(NamedTuple):
    """Settings under which ``component`` serves the world's collectives."""

    name: str
    component: str
    settings: dict

    def scaled(self, count):
        return scaled(count, self.component == "mpi" or not ONE_NODE)


@functools.cache
def setups():
    from scoll.algorithms import ALGORITHMS

    found = [Setup(BEST, BEST, {})]
    # Short arrays then go the ways of the longest.
    uncached = {"SCOLL_SM_UNCACHED_SIZE": "16k", "SCOLL_SM_KERNEL_SIZE": "64k"}
    if BEST == "sm" and NPES == 2:
        found.append(Setup("sm-uncached", BEST, uncached))
    for radix, more in ((2, uncached), (3, {})):
        if max(map(HOSTS.count, HOSTS)) > radix:
            found.append(Setup(f"{BEST}-radix{radix}", BEST, {"SCOLL_SM_RADIX": str(radix)} | more))
    if BEST not in ("self", "mpi"):
        found.append(Setup("mpi", "mpi", {"SCOLL": "mpi,self", "SCOLL_MPI_NATIVE_SIZE": "1M"}))
    found.append(Setup("basic", "basic", {"SCOLL": "basic"}))
    for turn in range(max(map(len, ALGORITHMS.values()))):
        chosen = {
            f"SCOLL_BASIC_{operation.upper()}_ALG": list(names)[turn % len(names)]
            for operation, names in ALGORITHMS.items()
        }
        found.append(Setup(f"basic-algorithms{turn}", "basic", {"SCOLL": "basic", **chosen}))
    return found


class Shape(NamedTuple):
    """A team, and the world PEs that it should have, in order."""

    team: pyshmem.Team | None
    members: list
    active_set: bool = False


def _shapes():
    world, everyone = pyshmem.TEAM_WORLD, list(range(NPES))
    shapes = {"default": Shape(None, everyone), "shared": Shape(pyshmem.TEAM_SHARED, NEIGHBOURS)}
    strided = {"reversed": everyone[::-1], "last": everyone[-1:]}
    if NPES > 2:
        strided |= {"even": everyone[::2], "tail": everyone[1:]}
    for name, members in strided.items():
        stride = members[1] - members[0] if len(members) > 1 else 1
        shapes[name] = Shape(world.split_strided(members[0], stride, len(members)), members)
    if NPES > 3:
        row, column = world.split_2d(2)
        shapes["row"] = Shape(row, everyone[ME - ME % 2 :][:2])
        shapes["column"] = Shape(column, everyone[ME % 2 :: 2])
    if NPES > 2:
        interleaved = everyone[::2] + everyone[1::2]
        comm = WORLD.Split(0, interleaved.index(ME))
        shapes["interleaved"] = Shape(pyshmem.Team.from_comm(comm), interleaved)
        comm.Free()
    active = everyone[1:] if NPES > 2 else everyone
    team = pyshmem.active_set(active[0], 0, len(active)) if ME in active else None
    return shapes | {"active set": Shape(team, active, active_set=True)}


class Library:
    """Keeps pyshmem initialized from test to test for as long as the settings stay the same."""

    def __init__(self):
        self._settings = None
        self._stack = contextlib.ExitStack()

    def start(self, settings):
        if settings != self._settings:
            self.stop()
            self._stack.enter_context(initialized(**settings))
            self._settings = settings

    def stop(self):
        self._settings = None
        vars(self).pop("shapes", None)
        vars(self).pop("arena", None)
        self._stack.close()

    @functools.cached_property
    def shapes(self):
        """Teams by the name of their shape. The first use is collective."""
        return _shapes()

    @functools.cached_property
    def arena(self):
        """Symmetric bytes to carve arrays from. The first use is collective."""
        return pyshmem.empty(384 << 20, "u1")


LIBRARY = Library()


def my_shapes():
    """Yield team, members and this PE's rank for each shape that has this PE."""
    for shape in LIBRARY.shapes.values():
        if ME in shape.members:
            yield shape.team, shape.members, shape.members.index(ME)


def teams_for(setup):
    """Do as ``my_shapes`` under the default settings, and for one shape under any others."""
    if not setup.settings:
        return list(my_shapes())
    shape = LIBRARY.shapes[seeded(setup.name).choice(list(LIBRARY.shapes))]
    return [(shape.team, shape.members, shape.members.index(ME))] if ME in shape.members else []
