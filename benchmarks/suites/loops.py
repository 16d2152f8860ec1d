"""Element loops under Numba, beside C OpenSHMEM, numba-mpi and bucketed mpi4py programs.

A size is the bytes of the whole table. C OpenSHMEM is a job of its own, which PE 0 starts while the
other PEs sleep. It gets the same random accesses, is timed alike, and must give the same checksum.
"""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest import mock

import numba
import numpy as np

import pyshmem
from benchmarks import kernels
from benchmarks.harness import ME, PES, WORLD, Cleanup, Run, Side
from benchmarks.peers import allocator
from benchmarks.results import OURS, Row, grouped
from benchmarks.suites.batched import BATCH, by_buckets
from benchmarks.suites.values import mpi_alltoallv
from tests import launcher

OPS = ["histogram", "gather", "put", "compare_swap", "permutation"]
TABLE_SIZES = [800_000, 160_000_000]
IN_A_ROW = 1000  # reductions in one call of a compiled function
PEER = "C OpenSHMEM"

Timing = tuple[int, float]  # a checksum, and the median seconds of a pass


def accesses(size: int) -> tuple[int, np.ndarray, np.ndarray]:
    """Return the entries of each PE's table, and this PE's random indices with their owners."""
    entries = max(2, size // 8 // PES)
    owner, index = np.divmod(np.random.default_rng(ME).integers(entries * PES, size=BATCH), entries)
    return entries, index, owner


def permuted(entries: int) -> int:
    """Return how many numbers each PE gives to a permutation."""
    return min(entries // 2, BATCH)


def time_ours(op: str, entries: int, index: np.ndarray, owner: np.ndarray, passes: int) -> Timing:
    with Cleanup() as stack:
        zeros = allocator(pyshmem, stack)
        table, result = zeros(entries, np.int64), np.zeros_like(index)
        table[:] = np.arange(entries)
        arguments, summed = (table, index, owner, result), (table, result)
        if op == "permutation":
            order = zeros(permuted(entries), np.int64)
            arguments, summed = (table[: 2 * len(order)], order, zeros(PES, np.int64)), (order,)
        seconds = []
        for _ in range(passes):  # the first also compiles, which the median leaves out
            pyshmem.barrier_all()
            start = time.perf_counter()
            getattr(kernels, op)(*arguments)
            seconds.append(time.perf_counter() - start)
        checksum = pyshmem.allreduce(sum(int(array.sum()) for array in summed))
    return checksum, pyshmem.bcast(float(np.median(seconds)), 0)


def run_c(folder: Path, words: list[object], cores: set[int]) -> dict[str, Timing]:
    """Compile and run loops.c with the system's tools, in none of this job's environment."""
    env = {"PATH": os.defpath, "HOME": str(folder), "SHMEM_SYMMETRIC_HEAP_SIZE": "1G"}
    binding = "core" if len(cores) >= PES else "none"
    launch = ["oshrun", "-n", PES, "--oversubscribe", "--bind-to", binding, "--mca", "osc", "^rdma"]
    for command in (
        ["oshcc", "-O2", Path(kernels.__file__).with_name("loops.c"), "-o", folder / "loops"],
        [*launch, folder / "loops", folder, *words],
    ):
        job = subprocess.run(
            list(map(str, command)),
            env=env | launcher.ALLOW_ROOT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            preexec_fn=partial(os.sched_setaffinity, 0, cores),
        )
        if job.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{job.stderr}")
    lines = map(str.split, (folder / "times").read_text().splitlines())
    return {op: (int(total), float(np.median([*map(float, rest)]))) for op, total, *rest in lines}


def time_c(
    ops: list[str], entries: int, index: np.ndarray, owner: np.ndarray, passes: int
) -> dict[str, Timing]:
    inputs = WORLD.gather(np.concatenate([index, owner]))
    cores, found = set().union(*WORLD.allgather(os.sched_getaffinity(0))), {}
    if ME == 0 and shutil.which("oshcc", path=os.defpath):
        with tempfile.TemporaryDirectory() as folder:
            for pe, numbers in enumerate(inputs):
                numbers.tofile(Path(folder, str(pe)))
            found = run_c(Path(folder), [entries, BATCH, permuted(entries), passes, *ops], cores)
    done = WORLD.Ibarrier()
    while not done.Test():  # any other wait would take time from the peer
        time.sleep(0.1)
    return WORLD.bcast(found)


def loops(run: Run) -> Iterator[Row]:
    passes = 3 + round(run.seconds / 0.025)
    for size, cells in grouped(run.cells(OPS, TABLE_SIZES), lambda cell: cell[1]).items():
        ops, inputs = [op for op, _ in cells], accesses(size)
        theirs = time_c(ops, *inputs, passes)
        for op in ops:
            timings = {OURS: time_ours(op, *inputs, passes)}
            timings |= {PEER: theirs[op]} if theirs else {}
            if len({checksum for checksum, _ in timings.values()}) > 1:
                raise RuntimeError(f"{op}: the answer of {PEER} differs from that of {OURS}")
            count = permuted(inputs[0]) if op == "permutation" else BATCH
            yield Row(op, size, {name: t[1] / count * 1e9 for name, t in timings.items()}, "ns")


def by_compiled_buckets(table: np.ndarray, index: np.ndarray, owner: np.ndarray) -> None:
    kernels.count(table, mpi_alltoallv(*kernels.into_buckets(index, owner, PES))[0])


def far_sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    entries, index, owner = accesses(size)
    result, ours = np.zeros_like(index), allocator(pyshmem, stack)(entries, np.int64)
    theirs = np.arange(entries) + ME
    ours[:], third = theirs, theirs.copy()
    pyshmem.barrier_all()
    buckets = partial(by_buckets, op, theirs, index, owner)
    if op == "gather":
        loop = partial(kernels.gather_nbi, ours, index, owner, result)
        return {OURS: Side(loop, answer=lambda: result), "mpi4py": Side(buckets, answer=buckets)}
    compiled = partial(by_compiled_buckets, third, index, owner)
    return {
        OURS: Side(partial(kernels.histogram, ours, index, owner, result), answer=lambda: ours),
        "mpi4py": Side(buckets, answer=lambda: theirs),
        "mpi4py and Numba": Side(compiled, answer=lambda: third),
    }


def farloops(run: Run) -> Iterator[Row]:
    yield from run.timed(far_sides, OPS[:2], TABLE_SIZES)


def import_numba_mpi() -> ModuleType:
    """Import it with the loaded MPI as all that it sees.

    It guesses by the names of mapped files, and would miss Intel's.
    """
    import psutil

    paths = [Path(entry.path) for entry in psutil.Process().memory_maps()]
    with tempfile.TemporaryDirectory() as folder:
        link = Path(folder, "libmpi.so.0")
        link.symlink_to(next(path for path in paths if path.name.startswith("libmpi.so")))
        maps = [SimpleNamespace(path=str(link))]
        with mock.patch.object(psutil.Process, "memory_maps", return_value=maps):
            return import_module("numba_mpi")


def scalar_sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    @numba.njit
    def ours(x):
        total = 0.0
        for i in range(IN_A_ROW):
            total += pyshmem.allreduce(x + i)
        return total

    loops = {OURS: ours}
    if find_spec("numba_mpi"):
        numba_mpi = import_numba_mpi()

        @numba.njit
        def theirs(x):
            total, sent, received = 0.0, np.empty(1), np.empty(1)
            for i in range(IN_A_ROW):
                sent[0] = x + i
                numba_mpi.allreduce(sent, received)
                total += received[0]
            return total

        loops["numba-mpi"] = theirs
    calls = {name: partial(loop, ME + 0.5) for name, loop in loops.items()}
    return {name: Side(call, answer=call, scale=1 / IN_A_ROW) for name, call in calls.items()}


def scalars(run: Run) -> Iterator[Row]:
    yield from run.timed(scalar_sides, ["allreduce"])
