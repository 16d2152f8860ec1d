"""The programs of ``examples``, beside the same programs on mpi4py.

The mpi4py version is the example with each pyshmem call replaced by mpi4py's buffer calls, on
ordinary arrays. A size is the bytes of one PE's data.

``:whole`` times the program. ``:communication`` counts only the time inside the library's calls,
and lines the PEs up before each, so that waiting for another PE's computing is left out.

Two variants run where their package is installed, and give all sides a faster kernel than NumPy's:
``heat-numba`` a compiled stencil, and ``fft-fftw`` the FFTW plans of mpi4py-fft. That package's
own transform is a further peer of both FFTs.

``kmer`` needs Numba. Its peer is no translation: it sends all k-mers to their owners in one call.
Bucketing the k-mers counts as communication. A size is the bytes of one PE's k-mers.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache, partial
from importlib.util import find_spec
from time import perf_counter
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

import pyshmem
from benchmarks.harness import ME, PES, WORLD, Run, Side
from benchmarks.peers import allocator
from benchmarks.results import OURS, Row
from benchmarks.suites.grids import MpiHalo, edge_of, mpi_redistribute
from benchmarks.suites.values import mpi_alltoallv
from examples import bucket_sort, conjugate_gradient, fft, heat

HEAT_STEPS = 10
_HEAT_SIZES = [8 * edge**3 // 2 for edge in (16, 32, 64, 128)]  # of cubes on 2 PEs
_FFT_SIZES = [2 * size for size in _HEAT_SIZES]
SIZES = {"sort": [4_000, 400_000, 8_000_000], "cg": [8_000, 160_000]}
SIZES |= {"heat": _HEAT_SIZES, "fft": _FFT_SIZES}
if find_spec("numba"):
    SIZES["heat-numba"] = _HEAT_SIZES
    SIZES["kmer"] = [8_000, 50_000, 400_000, 8_000_000]
if find_spec("mpi4py_fft"):
    SIZES["fft-fftw"] = _FFT_SIZES

Program = Callable[[], np.ndarray]
Wrap = Callable[[Callable[..., Any]], Callable[..., Any]]
_mine, _total = np.zeros(1), np.zeros(1)


class Stopwatch:
    """A clock that runs only inside the functions that it has wrapped."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def wrap(self, function: Callable[..., object]) -> Callable[..., object]:
        def timed(*args: object, **kwargs: object) -> object:
            pyshmem.sync_all()
            start = perf_counter()
            result = function(*args, **kwargs)
            self.seconds += perf_counter() - start
            return result

        return timed


def _copy_of(example: ModuleType, **replaced: object) -> Any:
    """Load an example anew, and replace some of its global names."""
    module = ModuleType(example.__name__)
    example.__spec__.loader.exec_module(module)
    vars(module).update(replaced)
    return module


def _library(wrap: Wrap, **calls: Callable[..., object]) -> SimpleNamespace:
    """Make a stand-in for ``pyshmem`` that has these calls."""
    return SimpleNamespace(**vars(pyshmem) | {name: wrap(call) for name, call in calls.items()})


def _mpi_sum(value: float) -> float:
    """Add up a number, several times faster than ``comm.allreduce`` does."""
    _mine[0] = value
    WORLD.Allreduce(_mine, _total)
    return _total[0]


def _sort(side: str, kernel: str, size: int, wrap: Wrap, stack: ExitStack) -> Program:
    library = _library(wrap, alltoallv=pyshmem.alltoallv if side == OURS else mpi_alltoallv)
    example = _copy_of(bucket_sort, pyshmem=library)
    return partial(example.sort, example.random_keys(max(1, size // 4), ME))


def _cg(side: str, kernel: str, size: int, wrap: Wrap, stack: ExitStack) -> Program:
    calls = {"allreduce": pyshmem.allreduce, "fcollect": pyshmem.fcollect}
    if side != OURS:
        calls = {"allreduce": _mpi_sum, "fcollect": lambda to, fro: WORLD.Allgather(fro, to)}
    example = _copy_of(conjugate_gradient, pyshmem=_library(wrap, **calls))
    columns, b, _ = example.problem(max(1, size // 8), ME, PES)
    zeros = allocator(pyshmem, stack) if side == OURS else np.zeros
    return partial(example.solve, columns, b, zeros(b.size * PES))


@cache
def _compiled_relax() -> Callable[[np.ndarray, np.ndarray], None]:
    import numba

    @numba.njit
    def relax(new: np.ndarray, old: np.ndarray) -> None:
        for i in range(old.shape[0] - 2):
            for j in range(old.shape[1] - 2):
                for k in range(old.shape[2] - 2):
                    total = old[i, j + 1, k + 1] + old[i + 2, j + 1, k + 1]
                    total += old[i + 1, j, k + 1] + old[i + 1, j + 2, k + 1]
                    total += old[i + 1, j + 1, k] + old[i + 1, j + 1, k + 2]
                    new[i + 1, j + 1, k + 1] = total * (1 / 6)

    return relax


def _heat(side: str, kernel: str, size: int, wrap: Wrap, stack: ExitStack) -> Program:
    example = _copy_of(heat, relax=_compiled_relax()) if kernel else heat
    grid, edge = heat.grid_of(PES), edge_of(size * PES, 8)
    padded = np.pad(np.random.default_rng(ME).random([edge // pes for pes in grid]), 1)
    zeros = allocator(pyshmem, stack) if side == OURS else np.zeros
    copies = [zeros(padded.shape), zeros(padded.shape)]
    copies[0][...] = padded
    plan = partial(MpiHalo, widths=[1, 1, 1], stack=stack, assign=side != "mpi4py")
    halos = [(pyshmem.Halo if side == OURS else plan)(copy, grid) for copy in copies]
    halos = [SimpleNamespace(exchange=wrap(halo.exchange)) for halo in halos]
    return partial(example.diffuse, copies, halos, HEAT_STEPS)


def _kmer(side: str, kernel: str, size: int, wrap: Wrap, stack: ExitStack) -> Program:
    from benchmarks import kernels
    from examples import kmer_count as example

    in_read = example.READ_LENGTH - example.K + 1
    count = max(1, size // 8 // in_read)
    length = example.READ_LENGTH + count * in_read * PES // 4  # each k-mer is read about 4 times
    reads, shape = example.reads_of(ME, count, length), (example.slots_for(length, PES), 2)
    zeros = allocator(pyshmem, stack) if side == OURS else np.zeros
    table = zeros(shape, np.int64)
    if side == OURS:
        inbox, filled = zeros(example.room_for(reads), np.int64), zeros(1, np.int64)
        send = partial(wrap(example.send_kmers), inbox, filled, reads)
        return lambda: send() or example.count_inbox(table, inbox, filled) or table
    sent, received = np.zeros((2, PES, count * in_read), np.int64)
    sent_counts, counts = np.zeros((2, PES), np.int64)
    starts = list(range(0, sent.size, sent.shape[1]))

    @wrap
    def exchange() -> None:
        kernels.kmers_into_buckets(sent, sent_counts, reads)
        WORLD.Alltoall(sent_counts, counts)
        WORLD.Alltoallv(
            (sent, (sent_counts.tolist(), starts)), (received, (counts.tolist(), starts))
        )

    return lambda: exchange() or kernels.count_own_kmers(table, received, counts) or table


def _fftw_transform(pencils: Any, block: np.ndarray) -> Callable[..., None]:
    """Make a ``transform`` for the FFT example. It has to come before the block is filled."""
    from mpi4py_fft import fftw

    arrays = [(pencils.x, pencils.x), (pencils.y, pencils.y), (block, pencils.z)]
    plans = [
        fftw.fftn(source, axes=(axis,), output_array=target)
        for axis, (source, target) in enumerate(arrays)
    ]
    return lambda target, source, axis: plans[axis]()


def _fft(side: str, kernel: str, size: int, wrap: Wrap, stack: ExitStack) -> Program:
    shape = (edge_of(size * PES, 16),) * 3
    zeros = allocator(pyshmem, stack) if side == OURS else np.zeros
    example = _copy_of(fft)
    pencils = example.Pencils(shape, partial(zeros, dtype=complex))
    stack.callback(pencils.row.destroy)
    stack.callback(pencils.column.destroy)
    block = np.zeros_like(pencils.z)
    program = partial(pencils.fft, block)
    if side == OURS:
        example.pyshmem = _library(wrap, redistribute=pyshmem.redistribute)
    elif side == "mpi4py":
        plans = {
            1: mpi_redistribute(pencils.x, pencils.y, 1, 0, pencils.column.comm, stack),
            2: mpi_redistribute(pencils.y, pencils.z, 2, 1, pencils.row.comm, stack),
        }
        example.pyshmem = _library(wrap, redistribute=lambda *_, split, join, team: plans[split]())
    else:
        from mpi4py_fft import PFFT

        rows, columns = pencils.column.n_pes(), pencils.row.n_pes()
        grid = (rows, columns) if columns > 1 else (rows,)
        parallel = PFFT(WORLD, shape, dtype=complex, grid=grid, collapse=side.endswith("collapsed"))
        stack.callback(parallel.destroy)
        block, program = parallel.forward.input_array, partial(parallel.forward, normalize=False)
    if kernel and not side.startswith("mpi4py-fft"):
        example.transform = _fftw_transform(pencils, block)
    block[...] = np.random.default_rng(ME).random(block.shape)
    return program


def _sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    variant, part = op.split(":")
    name, _, kernel = variant.partition("-")
    make = {"sort": _sort, "cg": _cg, "heat": _heat, "fft": _fft, "kmer": _kmer}[name]
    names = [OURS, "mpi4py"]
    if name == "heat":
        names.append("mpi4py and NumPy")
    if name == "fft" and part == "whole" and "fft-fftw" in SIZES:
        names += ["mpi4py-fft", "mpi4py-fft collapsed"]

    def side(which: str) -> Side:
        watch = Stopwatch()
        program = make(which, kernel, size, watch.wrap if part != "whole" else lambda f: f, stack)

        def checksum() -> float:  # mpi4py-fft may spread the spectrum along another axis
            return pyshmem.allreduce(np.abs(program()).sum())

        clock = perf_counter if part == "whole" else lambda: watch.seconds
        if name == "kmer":  # the slot that a k-mer gets depends on the order
            return Side(program, answer=lambda: np.sort(program(), axis=0), clock=clock)
        return Side(program, answer=checksum if "mpi4py-fft" in names else program, clock=clock)

    return {which: side(which) for which in names}


def programs(run: Run) -> Iterator[Row]:
    for part in ("communication", "whole"):
        for name, sizes in SIZES.items():
            yield from run.timed(_sides, [f"{name}:{part}"], sizes)
