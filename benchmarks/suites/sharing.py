"""The collectives on values whose results differ between PEs, those on objects, and ``exchange``.

As in values.py the peers are mpi4py's calls that pickle, and its buffer calls with what they leave
to their caller: making the result, and telling lengths that the receiver cannot know. A root moves
on with every call.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

import numpy as np
from mpi4py import MPI

import pyshmem
from benchmarks.harness import ME, PES, WORLD, Run, Side
from benchmarks.results import OURS, Row
from benchmarks.suites.values import array_side, mpi_alltoallv

ROOTED = ("reduce_to", "gather", "scatter", "bcast_object", "gather_object")
SIZES = [24, 9_000, 130_000, 1_100_000]
DOUBLE_INT = np.dtype("f8,i4", align=True)


def _calls(op: str, function: Callable[..., object], x: object) -> list[Callable[[], object]]:
    if op in ROOTED:
        return [partial(function, x, root) for root in range(PES)]
    return [partial(function, x)]


def _plain_sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    """Compare calls on a scalar or an object."""
    name = op.removesuffix(":scalar")
    x = {"step": 7, "text": "x" * size} if name == op else 1.5 + ME
    theirs = {
        "reduce_to": lambda x, root: WORLD.reduce(x, MPI.SUM, root),
        "argmin": lambda x: WORLD.allreduce((x, ME), MPI.MINLOC),
    }.get(name) or getattr(WORLD, name.removesuffix("_object"))
    sides = {}
    for side, function in {OURS: getattr(pyshmem, name), "mpi4py": theirs}.items():
        calls = _calls(name, function, x)
        sides[side] = Side(calls, answer=calls[0])
    return sides


def mpi_reduce_scatter(x: np.ndarray) -> np.ndarray:
    result = np.empty(len(x) // PES, x.dtype)
    WORLD.Reduce_scatter_block(x, result)
    return result


def mpi_reduce_to(x: np.ndarray, root: int) -> np.ndarray | None:
    result = np.empty_like(x) if root == ME else None
    WORLD.Reduce(x, result, MPI.SUM, root)
    return result


def mpi_scan(x: np.ndarray) -> np.ndarray:
    result = np.empty_like(x)
    WORLD.Scan(x, result)
    return result


def mpi_gather(x: np.ndarray, root: int) -> np.ndarray | None:
    lengths = np.empty(PES, int) if root == ME else None
    WORLD.Gather(np.array([x.size]), lengths, root)
    if lengths is None:
        return WORLD.Gatherv(x, None, root)
    counts = lengths.tolist()
    result = np.empty(sum(counts), x.dtype)
    WORLD.Gatherv(x, (result, counts), root)
    return result


def mpi_scatter(x: np.ndarray, root: int) -> np.ndarray:
    length = np.array([x.size // PES])
    WORLD.Bcast(length, root)
    result = np.empty(length[0], x.dtype)
    WORLD.Scatter(x, result, root)
    return result


def mpi_argmin(x: np.ndarray) -> np.ndarray:
    pairs = np.empty(len(x), DOUBLE_INT)
    pairs["f0"], pairs["f1"] = x, ME
    WORLD.Allreduce(MPI.IN_PLACE, (pairs, MPI.DOUBLE_INT), MPI.MINLOC)
    return pairs["f1"]


def _joined(parts: list[np.ndarray] | None) -> np.ndarray | None:
    return None if parts is None else np.concatenate(parts)


def _array_sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    x = np.zeros(max(1, size // 8) * (PES if "scatter" in op else 1))
    parts = np.array_split(x, PES)
    ours, pickling, buffers = {
        "reduce_scatter": (pyshmem.reduce_scatter, None, mpi_reduce_scatter),
        "reduce_to": (pyshmem.reduce_to, lambda x, root: WORLD.reduce(x, root=root), mpi_reduce_to),
        "scan": (pyshmem.scan, WORLD.scan, mpi_scan),
        "gather": (pyshmem.gather, lambda x, root: _joined(WORLD.gather(x, root)), mpi_gather),
        "scatter": (pyshmem.scatter, lambda x, root: WORLD.scatter(parts, root), mpi_scatter),
        "argmin": (lambda x: pyshmem.argmin(x)[1], None, mpi_argmin),
        "allreduce:function": (
            partial(pyshmem.allreduce, op=lambda a, b: a - b),
            partial(WORLD.allreduce, op=lambda a, b: a - b) if PES == 2 else None,
            None,
        ),
    }[op]
    functions = {OURS: ours, "mpi4py": pickling, "mpi4py buffers": buffers}
    return {name: array_side(_calls(op, f, x), x) for name, f in functions.items() if f}


def sharing(run: Run) -> Iterator[Row]:
    scalars = [f"{name}:scalar" for name in ("reduce_to", "scan", "gather", "argmin")]
    yield from run.timed(_plain_sides, scalars)
    objects = ["bcast_object", "gather_object", "allgather_object"]
    yield from run.timed(_plain_sides, objects, SIZES[:2])
    arrays = ["reduce_scatter", "reduce_to", "scan", "gather", "scatter", "argmin"]
    yield from run.timed(_array_sides, [*arrays, "allreduce:function"], SIZES)


def _exchange_sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    """``size`` is the bytes of one PE's rows, which go to PEs drawn at random."""
    width = {"exchange": 1, "exchange:rows of 4": 4}[op]
    rows = max(1, size // 8 // width)
    x, pe = np.zeros(rows * width), np.random.default_rng(ME).integers(PES, size=rows)
    items = x.reshape(rows, width) if width > 1 else x

    def by_sorting(key: type) -> np.ndarray:
        order = np.argsort(pe.astype(key, copy=False), kind="stable")
        counts = np.bincount(pe, minlength=PES)
        arrived = mpi_alltoallv(
            items.take(order, 0).ravel(), counts * width if width > 1 else counts
        )
        return arrived[0].reshape(-1, width) if width > 1 else arrived[0]

    return {
        OURS: array_side([lambda: pyshmem.exchange(items, pe)[0]], x),
        "argsort": array_side([partial(by_sorting, np.int64)], x),
        "radix argsort": array_side([partial(by_sorting, np.min_scalar_type(PES).type)], x),
    }


def exchange(run: Run) -> Iterator[Row]:
    yield from run.timed(
        _exchange_sides, ["exchange", "exchange:rows of 4"], [96, *SIZES[1:], 9_000_000]
    )
