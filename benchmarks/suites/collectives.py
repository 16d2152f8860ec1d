"""Collectives on arrays. A size is the bytes of one PE's block.

An op is a collective with words that vary it, such as ``reduce:max:int32`` or
``fcollect:ordinary``. mpi4py always gets ordinary arrays and its buffer calls. Broadcasts are in
place and their root moves on with every call, so that no root can run ahead of the others. In
``broadcast:fixed`` PE 0 is always the root, and the others only ever read their arrays.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from types import ModuleType

import numpy as np
from mpi4py import MPI

import pyshmem
from benchmarks.harness import ME, PES, WORLD, Action, Run, Side, compare, nothing, settings
from benchmarks.peers import LIBRARIES, Allocator, allocator
from benchmarks.results import OURS, Row

MAIN = ["broadcast", "reduce", "fcollect", "alltoall"]
HEADLINE = [*MAIN, "broadcast:fixed"]
OTHERS = ["collect", "alltoalls", "inscan", "exscan"]
MPI_OPS = {
    "sum": MPI.SUM,
    "prod": MPI.PROD,
    "max": MPI.MAX,
    "min": MPI.MIN,
    "and": MPI.BAND,
    "or": MPI.BOR,
    "xor": MPI.BXOR,
}
FORMS = {"ordinary", "strided", "inplace", "team"}
REDUCTIONS = [
    *("prod", "max", "min", "and:int64", "or:int64", "xor:int64", "or:bool"),
    *("int8", "int32", "float16", "float32", "longdouble", "complex128"),
]


def spaced(largest: int, count: int) -> list[int]:
    """Space sizes evenly in the logarithm, from 8 bytes, in whole words."""
    return [8 * round(words) for words in np.geomspace(1, largest / 8, count)]


HEADLINE_SIZES = spaced(32 << 20, 14)
FEW_SIZES = [24, 9_000, 1_100_000]


@dataclass
class Case:
    """An op taken apart."""

    name: str
    size: int
    reduction: str = "sum"
    dtype: str = "float64"
    form: str = ""
    root: str = "moving"

    @classmethod
    def parse(cls, op: str, size: int) -> Case:
        name, *words = op.split(":")
        fields = dict.fromkeys(MPI_OPS, "reduction") | dict.fromkeys(FORMS, "form")
        fields["fixed"] = "root"
        return cls(name, size, **{fields.get(word, "dtype"): word for word in words})

    @property
    def members(self) -> int:
        """The team's size: half of the PEs for ``team``, where halves are teams of two or more."""
        return PES // 2 if self.form == "team" and PES % 2 == 0 and PES > 2 else PES

    @property
    def roots(self) -> range:
        return range(1 if self.root == "fixed" else self.members)

    @property
    def count(self) -> int:
        return max(1, self.size // np.dtype(self.dtype).itemsize)

    @property
    def step(self) -> int:
        return 2 if self.form == "strided" or self.name == "alltoalls" else 1

    def arrays(self, zeros: Allocator, step: int) -> tuple[np.ndarray, np.ndarray]:
        """Allocate the target and the source."""
        sent = self.members if self.name.startswith("alltoall") else 1
        received = self.members if self.name.endswith("collect") else sent
        target = zeros(self.count * received * step, self.dtype)
        if self.name == "broadcast" or self.form == "inplace":
            return target, target
        return target, zeros(self.count * sent * step, self.dtype)

    def side(self, calls: list[Action], target: np.ndarray, source: np.ndarray) -> Side:
        target, source = target[:: self.step], source[:: self.step]
        undefined = self.name == "exscan" and ME == 0  # in MPI
        # Bytes are the quickest thing to scan, whatever the dtype, and argmax stops at no value.
        read = target.view("u1").argmax if self.step == 1 else target.max
        target.fill(0)  # commits its pages
        rewrite = nothing if self.root == "fixed" and ME else partial(source.fill, 1 + ME % 3)
        return Side(calls, rewrite, read, None if undefined else lambda: target)


def shmem_side(library: ModuleType, case: Case, stack: ExitStack) -> Side:
    zeros = np.zeros if case.form == "ordinary" else allocator(library, stack)
    whole = t, s = case.arrays(zeros, case.step)
    if case.form == "strided":
        t, s = t[::2], s[::2]
    team = None
    if case.form == "team":
        team, _ = map(stack.enter_context, library.TEAM_WORLD.split_2d(case.members))
    if case.name == "broadcast":
        f = library.broadcast
        calls = [lambda root=root: f(t, t, root, None, team) for root in case.roots]
    elif case.name == "alltoalls":
        f, count = library.alltoalls, case.count
        calls = [lambda: f(t, s, 2, 2, count)]
    else:
        reduces = case.name in ("reduce", "inscan", "exscan")
        f = getattr(library, f"{case.reduction}_{case.name}" if reduces else case.name)
        calls = [(lambda: f(t, s)) if team is None else (lambda: f(t, s, None, team))]
    return replace(case.side(calls, *whole), finish=library.barrier_all)


def _mpi_calls(case: Case, comm: MPI.Intracomm, t: np.ndarray, s: np.ndarray) -> list[Action]:
    if case.name == "broadcast":
        f = comm.Bcast
        return [lambda root=root: f(t, root) for root in case.roots]
    if case.name == "collect":  # whose callers do not know each other's counts
        mine, counts = np.array([s.size]), np.zeros(comm.size, int)
        return [lambda: (comm.Allgather(mine, counts), comm.Allgatherv(s, (t, counts.tolist())))]
    if case.name in ("fcollect", "alltoall", "alltoalls"):
        f = comm.Allgather if case.name == "fcollect" else comm.Alltoall
        send = MPI.IN_PLACE if s is t else s
        return [lambda: f(send, t)]
    f = {"reduce": comm.Allreduce, "inscan": comm.Scan, "exscan": comm.Exscan}[case.name]
    op = MPI.LOR if case.dtype == "bool" else MPI_OPS[case.reduction]
    send = MPI.IN_PLACE if s is t else s
    return [lambda: f(send, t, op)]


def _mpi_reduces(dtype: str) -> bool:
    try:
        MPI.SUM.Reduce_local(np.zeros(1, dtype), np.zeros(1, dtype))
    except MPI.Exception, KeyError, ValueError:
        return False
    return True


def mpi_side(case: Case, stack: ExitStack) -> Side:
    comm = WORLD
    if case.form == "team":
        comm = WORLD.Split(ME // case.members)
        stack.callback(comm.Free)
    whole = case.arrays(np.zeros, case.step)
    widen = case.dtype == "float16" and not _mpi_reduces(case.dtype)
    if case.step == 1 and not widen:
        return case.side(_mpi_calls(case, comm, *whole), *whole)

    # What MPI cannot take as it is goes through buffers that are allocated once.
    target, source = (array[:: case.step] for array in whole)
    t, s = (
        replace(case, dtype="float32", size=4 * case.count).arrays(np.zeros, 1)
        if widen
        else case.arrays(np.zeros, 1)
    )

    def staged(call: Action, sends: bool, receives: bool) -> None:
        if sends:
            s[...] = source
        call()
        if receives:
            target[...] = t

    everybody = case.name != "broadcast"
    calls = [
        partial(staged, call, everybody or root == ME, everybody or root != ME)
        for root, call in enumerate(_mpi_calls(case, comm, t, s))
    ]
    return case.side(calls, *whole)


def sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    """Set up a collective in every library that has it."""
    if op == "barrier":
        barrier = WORLD.Barrier
        found = {n: Side(lambda f=lib.barrier_all: f()) for n, lib in LIBRARIES.items()}
        return found | {"mpi4py": Side(lambda: barrier())}
    case = Case.parse(op, size)
    libraries = LIBRARIES if op in HEADLINE else {OURS: pyshmem}
    found = {name: shmem_side(library, case, stack) for name, library in libraries.items()}
    return found | {"mpi4py": mpi_side(case, stack)}


@cache
def copy_time(size: int) -> float:
    """Find the µs in which every PE at once copies `size` bytes of its own."""
    target, source = np.zeros(size, "u1"), np.zeros(size, "u1")
    copy = partial(target.data.__setitem__, slice(None), source.data)
    side = Side(copy, partial(source.fill, 1), target.argmax)
    return compare("copy", size, {OURS: side}, 0).values[OURS]


def timed(run: Run, ops: Sequence[str], sizes: Sequence[int]) -> Iterator[Row]:
    for op in ops:
        blocks = PES if "collect" in op or "alltoall" in op else 1
        for row in run.timed(sides, [op], () if op == "barrier" else sizes):
            yield replace(row, copy=copy_time(row.size * blocks)) if row.size and row.trip else row


def varied(ops: Sequence[str], *words: str) -> list[str]:
    return [f"{op}:{word}" for word in words for op in ops]


def headline(run: Run) -> Iterator[Row]:
    yield from timed(run, ["barrier", *HEADLINE], HEADLINE_SIZES)


def ordinary(run: Run) -> Iterator[Row]:
    yield from timed(run, ["barrier", *varied(HEADLINE, "ordinary")], HEADLINE_SIZES)


def wide(run: Run) -> Iterator[Row]:
    yield from timed(run, OTHERS, spaced(17_000_000, 6))
    yield from timed(run, varied(["reduce"], *REDUCTIONS), FEW_SIZES)
    yield from timed(run, varied(["reduce", "alltoall", "inscan"], "inplace"), FEW_SIZES)
    yield from timed(run, varied(["collect", "inscan"], "ordinary"), FEW_SIZES)
    yield from timed(run, varied(MAIN, "strided", "team"), FEW_SIZES)


def huge(run: Run) -> Iterator[Row]:
    yield from timed(run, [*MAIN, "reduce:ordinary"], [(256 << 20) - 4040])


def crowded(run: Run) -> Iterator[Row]:
    yield from timed(run, ["barrier", *MAIN], FEW_SIZES)
    yield from timed(run, [*OTHERS, "reduce:ordinary", "reduce:team"], [9_000])


def component(run: Run) -> Iterator[Row]:
    with settings(SCOLL_MPI_PRIORITY="95"):
        if pyshmem.TEAM_WORLD.components()["reduce"] != "mpi":
            raise RuntimeError("the mpi component was not selected")
        yield from timed(run, ["barrier", *MAIN], [8, 272])
