"""Collectives that take and return values, beside mpi4py's calls that pickle them.

For arrays there is a second peer: mpi4py's buffer calls, with the exchange of lengths and the
allocation of the result that they leave to their caller.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import numpy as np

import pyshmem
from benchmarks.harness import ME, PES, WORLD, Action, Run, Side
from benchmarks.results import OURS, Row

Returning = Callable[[], np.ndarray | None]


def _scalar_sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    name = op.removesuffix(":scalar")

    def side(f: Callable[..., object]) -> Side:
        roots = [lambda root=root: f(1.5, root) for root in range(PES)]
        calls = roots if name == "bcast" else [lambda: f(1.5)]
        return Side(calls, answer=calls[0])

    return {OURS: side(getattr(pyshmem, name)), "mpi4py": side(getattr(WORLD, name))}


def mpi_allreduce(x: np.ndarray) -> np.ndarray:
    result = np.empty_like(x)
    WORLD.Allreduce(x, result)
    return result


def mpi_bcast(x: np.ndarray, root: int) -> np.ndarray:
    length = np.array([x.size])
    WORLD.Bcast(length, root)
    result = x if root == ME else np.empty(length[0], x.dtype)
    WORLD.Bcast(result, root)
    return result


def mpi_allgather(x: np.ndarray) -> np.ndarray:
    lengths = np.empty(PES, int)
    WORLD.Allgather(np.array([x.size]), lengths)
    lengths = lengths.tolist()
    result = np.empty(sum(lengths), x.dtype)
    WORLD.Allgatherv(x, (result, lengths))
    return result


def mpi_alltoallv(x: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    incoming = np.empty_like(counts)
    WORLD.Alltoall(counts, incoming)
    lengths = incoming.tolist()
    result = np.empty(sum(lengths), x.dtype)
    WORLD.Alltoallv((x, counts.tolist()), (result, lengths))
    return result, incoming


def array_side(calls: list[Returning], x: np.ndarray) -> Side:
    """Time calls that return what they make of `x`, with `x` rewritten and the result read."""
    result: np.ndarray | None = x

    def keeping(call: Returning) -> Action:
        def keep() -> None:
            nonlocal result
            result = call()

        return keep

    def read() -> None:
        if result is not None and result.size:
            result.argmax()

    kept = [keeping(call) for call in calls]
    return Side(kept, lambda: x.fill(ME + 1), read, lambda: result)


def _array_sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    count = max(1, size // 8)
    x, counts = np.zeros(count * (PES if op == "alltoallv" else 1)), np.full(PES, count)
    parts = np.split(x, PES) if op == "alltoallv" else []
    pickled, buffers = {
        "allreduce": (WORLD.allreduce, mpi_allreduce),
        "bcast": (WORLD.bcast, mpi_bcast),
        "allgather": (lambda x: np.concatenate(WORLD.allgather(x)), mpi_allgather),
        "alltoallv": (lambda *_: [np.concatenate(WORLD.alltoall(parts))], mpi_alltoallv),
    }[op]

    def side(f: Callable[..., np.ndarray]) -> Side:
        if op == "bcast":
            return array_side([lambda root=root: f(x, root) for root in range(PES)], x)
        return array_side([(lambda: f(x, counts)[0]) if parts else (lambda: f(x))], x)

    functions = {OURS: getattr(pyshmem, op), "mpi4py": pickled, "mpi4py buffers": buffers}
    return {name: side(function) for name, function in functions.items()}


def values(run: Run) -> Iterator[Row]:
    names = ["allreduce", "bcast", "allgather"]
    yield from run.timed(_scalar_sides, [f"{name}:scalar" for name in names])
    yield from run.timed(_array_sides, [*names, "alltoallv"], [24, 9_000, 1_100_000])
