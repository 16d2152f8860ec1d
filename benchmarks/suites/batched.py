"""A million updates or reads by each PE, at random places of a table that is spread over the PEs.

A size is the bytes of the whole table. Every side is given the owner and the index of each access.
mpi4py sorts them into buckets and exchanges those. Where the table is smaller than the batch it
also has a second way, in which every PE holds a copy of the whole table.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from types import ModuleType

import numpy as np

import pyshmem
from benchmarks.harness import ME, PES, WORLD, Run, Side
from benchmarks.peers import LIBRARIES, allocator
from benchmarks.results import OURS, Row
from benchmarks.suites.values import mpi_alltoallv

BATCH = 1_000_000
LOOPED = 2_000  # accesses that are timed of shmem4py's loop, which would take seconds
OPS = ["histogram", "gather"]
TABLE_SIZES = [8_000, 2_400_000, 160_000_000]


def our_way(op: str, table: np.ndarray, index: np.ndarray, owner: np.ndarray) -> np.ndarray:
    if op == "gather":
        return pyshmem.get_at(table, index, owner)
    pyshmem.atomic_add_at(table, index, 1, owner)
    pyshmem.barrier_all()
    return table


def by_loop(
    lib: ModuleType, op: str, table: np.ndarray, index: np.ndarray, owner: np.ndarray
) -> None:
    accesses = zip(index.tolist(), owner.tolist(), strict=True)
    if op == "gather":
        result, get = np.empty_like(index), lib.get
        for n, (i, pe) in enumerate(accesses):
            get(result[n : n + 1], table[i : i + 1], pe)
    else:
        add = lib.atomic_add
        for i, pe in accesses:
            add(table[i : i + 1], 1, pe)


def by_buckets(op: str, table: np.ndarray, index: np.ndarray, owner: np.ndarray) -> np.ndarray:
    # For a few PEs, a scan for each is several times faster than a sort or a boolean index.
    places = [np.flatnonzero(owner == pe) for pe in range(PES)]
    counts, order = np.array([len(part) for part in places]), np.concatenate(places)
    asked, incoming = mpi_alltoallv(index.take(order), counts)
    if op == "histogram":
        np.add.at(table, asked, 1)
        return table
    replies, result = np.empty_like(index), np.empty_like(index)
    WORLD.Alltoallv((table.take(asked), incoming.tolist()), (replies, counts.tolist()))
    result[order] = replies
    return result


def by_whole_table(op: str, table: np.ndarray, index: np.ndarray, owner: np.ndarray) -> np.ndarray:
    flat = owner * table.size
    flat += index
    if op == "gather":
        whole = np.empty(table.size * PES, table.dtype)
        WORLD.Allgather(table, whole)
        return whole.take(flat)
    mine = np.empty_like(table)
    WORLD.Reduce_scatter_block(np.bincount(flat, minlength=table.size * PES), mine)
    table += mine
    return table


def sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    entries = max(1, size // 8 // PES)
    owner, index = np.divmod(np.random.default_rng(ME).integers(entries * PES, size=BATCH), entries)

    def side(way: Callable[..., np.ndarray], zeros: Callable[..., np.ndarray]) -> Side:
        table = zeros(entries, np.int64)
        table[:] = np.arange(entries) + ME
        call = partial(way, op, table, index, owner)
        return Side(call, answer=call if op == "gather" else lambda: table)

    found = {OURS: side(our_way, allocator(pyshmem, stack)), "mpi4py": side(by_buckets, np.zeros)}
    if entries * PES <= BATCH:
        found["mpi4py whole table"] = side(by_whole_table, np.zeros)
    if lib := LIBRARIES.get("shmem4py"):
        table = allocator(lib, stack)(entries, np.int64)
        loop = partial(by_loop, lib, op, table, index[:LOOPED], owner[:LOOPED])
        found["shmem4py"] = Side(loop, finish=lib.barrier_all, scale=BATCH / LOOPED)
    pyshmem.barrier_all()
    return found


def batched(run: Run) -> Iterator[Row]:
    yield from run.timed(sides, OPS, TABLE_SIZES)
