"""The sort, conjugate gradients and FFT of ``examples``, beside the same programs on mpi4py.

The mpi4py version is the example with each pyshmem call replaced by mpi4py's buffer calls, on
ordinary arrays. A size is the bytes of one PE's data.

``:whole`` times the program. ``:communication`` counts only the time inside the library's calls,
and lines the PEs up before each, so that waiting for another PE's computing is left out.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from math import isqrt
from time import perf_counter
from types import SimpleNamespace

import numpy as np

import pyshmem
from benchmarks.harness import ME, PES, WORLD, Run, Side
from benchmarks.peers import Allocator, allocator
from benchmarks.results import OURS, Row
from benchmarks.suites.values import mpi_alltoallv
from examples import bucket_sort, conjugate_gradient, fft

EXAMPLES = {"sort": bucket_sort, "cg": conjugate_gradient, "fft": fft}
SIZES = {"sort": [400_000, 8_000_000], "cg": [8_000, 160_000], "fft": [131_072, 8_388_608]}
_mine, _total = np.zeros(1), np.zeros(1)


def _mpi_sum(value: float) -> float:
    """Add up a number, several times faster than ``comm.allreduce`` does."""
    _mine[0] = value
    WORLD.Allreduce(_mine, _total)
    return _total[0]


# The calls that the examples make, in each library.
MPI4PY = {
    "allreduce": _mpi_sum,
    "fcollect": lambda target, source: WORLD.Allgather(source, target),
    "alltoall": lambda target, source: WORLD.Alltoall(source, target),
    "alltoallv": mpi_alltoallv,
}
PYSHMEM = {name: getattr(pyshmem, name) for name in MPI4PY}


class Stopwatch:
    """A clock that runs only inside the functions that it has wrapped."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def wrap(self, function: Callable[..., object]) -> Callable[..., object]:
        def timed(*args: object) -> object:
            pyshmem.sync_all()
            start = perf_counter()
            result = function(*args)
            self.seconds += perf_counter() - start
            return result

        return timed


def _program(name: str, size: int, zeros: Allocator) -> Callable[[], np.ndarray]:
    if name == "sort":
        return partial(bucket_sort.sort, bucket_sort.random_keys(max(1, size // 4), ME))
    if name == "cg":
        columns, b, _ = conjugate_gradient.problem(max(1, size // 8), ME, PES)
        return partial(conjugate_gradient.solve, columns, b, zeros(b.size * PES))
    width = max(1, isqrt(size // 16 // PES))
    strip = np.random.default_rng(ME).random((width, width * PES)).astype(complex)
    return partial(fft.fft2, strip, *(zeros((PES, width, width), complex) for _ in range(2)))


def _side(op: str, size: int, calls: dict[str, Callable[..., object]], zeros: Allocator) -> Side:
    name, part = op.split(":")
    program, watch, clock = _program(name, size, zeros), Stopwatch(), perf_counter
    if part == "communication":
        calls, clock = {key: watch.wrap(f) for key, f in calls.items()}, lambda: watch.seconds
    library = SimpleNamespace(n_pes=pyshmem.n_pes, **calls)

    def call() -> np.ndarray:
        EXAMPLES[name].pyshmem = library
        return program()

    return Side(call, answer=call, clock=clock)


def _sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    return {
        OURS: _side(op, size, PYSHMEM, allocator(pyshmem, stack)),
        "mpi4py": _side(op, size, MPI4PY, np.zeros),
    }


def programs(run: Run) -> Iterator[Row]:
    for part in ("communication", "whole"):
        for name, sizes in SIZES.items():
            yield from run.timed(_sides, [f"{name}:{part}"], sizes)
