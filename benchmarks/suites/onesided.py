"""One-sided calls from PE 0 to the last PE, which waits meanwhile in its library's barrier.

A call that fetches nothing is timed with the ``quiet`` or ``Flush`` that completes it.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import count
from types import ModuleType

import numpy as np
from mpi4py import MPI

import pyshmem
from benchmarks.harness import ME, PES, WORLD, Action, Run, Side, nothing
from benchmarks.peers import LIBRARIES, allocator
from benchmarks.results import OURS, Row

PEER = PES - 1
TRANSFERS = ["put", "get"]
STRIDED = ["iput", "iget"]
ATOMICS = [f"atomic_{name}" for name in ("set", "add", "fetch", "fetch_add", "compare_swap")]
MORE = [
    *("put_nbi", "get_nbi", "put_signal"),
    *(f"atomic_{name}" for name in ("inc", "xor", "swap", "fetch_inc")),
]
LOCAL = ["signal_fetch", "signal_wait_until", "test", "test_any", "wait_until"]
# shmem4py lacks these, or with Open MPI gets them wrong.
OURS_ONLY = ["p", "g", "signal_add", "remote_set", "remote_get", "atomic_fetch_or"]
START, VALUE = 5, 3  # what the remote words hold at first, and what is sent to them
MPI_OPS = {"set": MPI.REPLACE, "swap": MPI.REPLACE, "xor": MPI.BXOR, "or": MPI.BOR}

Rally = tuple[Sequence[Action], np.ndarray]  # what the two players call, and the message


def _shmem_call(lib: ModuleType, op: str, far: np.ndarray, near: np.ndarray, signal) -> Action:
    f, quiet, pe = getattr(lib, op, None), lib.quiet, PEER
    add, equal = lib.SIGNAL_ADD, lib.CMP_EQ
    match op:
        case "put" | "put_nbi":
            return lambda: (f(far, near, pe), quiet())
        case "get":
            return lambda: f(near, far, pe)
        case "get_nbi":
            return lambda: (f(near, far, pe), quiet())
        case "iput":
            return lambda: (f(far, near, pe, 2, 1, near.size), quiet())
        case "iget":
            return lambda: f(near, far, pe, 1, 2, near.size)
        case "put_signal":
            return lambda: (f(far, near, pe, signal, 1, add), quiet())
        case "p" | "atomic_set" | "atomic_add" | "atomic_xor":
            return lambda: (f(far, VALUE, pe), quiet())
        case "atomic_inc":
            return lambda: (f(far, pe), quiet())
        case "g" | "atomic_fetch" | "atomic_fetch_inc":
            return lambda: f(far, pe)
        case "atomic_swap" | "atomic_fetch_add" | "atomic_fetch_or":
            return lambda: f(far, VALUE, pe)
        case "atomic_compare_swap":
            return lambda: f(far, START, VALUE, pe)
        case "signal_add":
            return lambda: (f(signal, 1, pe), quiet())
        case "signal_fetch":
            return lambda: f(signal)
        case "signal_wait_until":
            return lambda: f(signal, equal, 0)
        case "test" | "test_any" | "wait_until":
            return lambda: f(far, equal, START)
        case "remote_set":
            return lambda: (lib.remote(far, pe).__setitem__(0, VALUE), quiet())
        case "remote_get":
            return lambda: lib.remote(far, pe)[0]
    raise ValueError(op)


def _window_call(win: MPI.Win, op: str, near: np.ndarray, stack: ExitStack) -> Action:
    flush, pe, result = win.Flush, PEER, np.zeros(1, np.int64)
    name = op.removeprefix("atomic_").removesuffix("_nbi")
    operand = np.full(1, 1 if name.endswith("inc") else VALUE, np.int64)
    how = MPI.NO_OP if name == "fetch" else MPI_OPS.get(name.removeprefix("fetch_"), MPI.SUM)
    match name:
        case "put" | "p" | "remote_set" | "get":
            f = win.Get if name == "get" else win.Put
            return lambda: (f(near, pe), flush(pe))
        case "g" | "remote_get":
            f = win.Get
            return lambda: (f(result, pe), flush(pe))
        case "iput" | "iget":
            f = win.Put if name == "iput" else win.Get
            vector = MPI.INT64_T.Create_vector(near.size, 1, 2).Commit()
            stack.callback(vector.Free)
            origin, target = (near, MPI.INT64_T), (0, 1, vector)
            return lambda: (f(origin, pe, target), flush(pe))
        case "put_signal":  # MPI does not order a put before an accumulate
            put, add, word = win.Put, win.Accumulate, near.size
            return lambda: (put(near, pe), flush(pe), add(operand, pe, word), flush(pe))
        case "set" | "add" | "inc" | "xor" | "signal_add":
            f, word = win.Accumulate, near.size if name == "signal_add" else 0
            return lambda: (f(operand, pe, word, how), flush(pe))
        case "compare_swap":
            f, expected = win.Compare_and_swap, np.full(1, START, np.int64)
            return lambda: (f(operand, expected, result, pe), flush(pe))
    f = win.Fetch_and_op
    return lambda: (f(operand, result, pe, 0, how), flush(pe))


def _side(call: Action, far: np.ndarray, near: np.ndarray, barrier: Action) -> Side:
    far.fill(START)
    near.fill(VALUE)
    barrier()
    return Side(
        call if ME == 0 else nothing, answer=lambda: (far.sum(), near.sum()), finish=barrier
    )


def _new_signal(lib: ModuleType, stack: ExitStack) -> object:
    signal = lib.new_signal()
    stack.callback(lib.del_signal, signal)
    return signal


def shmem_side(lib: ModuleType, op: str, size: int, stack: ExitStack) -> Side:
    near = np.zeros(max(1, size // 8), np.int64)
    dtype = np.uint64 if op.endswith("xor") else np.int64  # as shmem4py's bitwise atomics need
    far = allocator(lib, stack)(near.size * (2 if op in STRIDED else 1), dtype)
    call = _shmem_call(lib, op, far, near, _new_signal(lib, stack))
    return _side(call, far, near, lib.barrier_all)


def window_side(op: str, size: int, stack: ExitStack) -> Side:
    near = np.zeros(max(1, size // 8), np.int64)
    words = near.size * (2 if op in STRIDED else 1)
    # The word after the data is the signal. Whole cache lines keep the PEs apart.
    win = MPI.Win.Allocate(64 * (words // 8 + 1), 8, comm=WORLD)
    stack.callback(win.Free)
    win.Lock_all()
    stack.callback(win.Unlock_all)
    far = np.frombuffer(win.tomemory(), np.int64, words)
    return _side(_window_call(win, op, near, stack), far, near, WORLD.Barrier)


def sides(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    libraries = {OURS: pyshmem} if op in OURS_ONLY else LIBRARIES
    found = {name: shmem_side(lib, op, size, stack) for name, lib in libraries.items()}
    return found if op in LOCAL else found | {"mpi4py": window_side(op, size, stack)}


def onesided(run: Run) -> Iterator[Row]:
    yield from run.timed(sides, TRANSFERS, [8, 1000])
    yield from run.timed(sides, STRIDED, [80, 9_000])
    yield from run.timed(sides, ATOMICS + MORE + LOCAL + OURS_ONLY)


def _beside_a_copy(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    target, source = np.ones(size, "u1").data, np.ones(size, "u1").data

    def copy() -> None:
        target[:] = source

    return sides(op, size, stack) | {"local copy": Side(copy if ME == 0 else nothing)}


def bandwidth(run: Run) -> Iterator[Row]:
    yield from run.timed(_beside_a_copy, TRANSFERS, [72_000, 1_100_000, 17_000_000, 130_000_000])


def _shmem_rally(lib: ModuleType, size: int, stack: ExitStack) -> Rally:
    ball, signal = allocator(lib, stack)(size, "u1"), _new_signal(lib, stack)
    put, wait, turns, other = lib.put_signal, lib.signal_wait_until, count(1), PEER - ME
    assign, equal = lib.SIGNAL_SET, lib.CMP_EQ

    def serve() -> None:
        turn = next(turns)
        put(ball, ball, other, signal, turn, assign)
        wait(signal, equal, turn)

    def answer() -> None:
        turn = next(turns)
        wait(signal, equal, turn)
        put(ball, ball, other, signal, turn, assign)

    return (serve, answer), ball


def _mpi_rally(size: int) -> Rally:
    ball, send, receive, other = np.zeros(size, "u1"), WORLD.Send, WORLD.Recv, PEER - ME
    return (
        lambda: (send(ball, other), receive(ball, other)),
        lambda: (receive(ball, other), send(ball, other)),
    ), ball


def _rallies(op: str, size: int, stack: ExitStack) -> dict[str, Side]:
    """The last PE sends back the bytes that it got, so they cross between the cores each time."""
    rallies = {name: _shmem_rally(lib, size, stack) for name, lib in LIBRARIES.items()}
    found = {}
    for name, ((serve, answer), ball) in (rallies | {"mpi4py": _mpi_rally(size)}).items():
        ball.fill(ME + 1)
        found[name] = Side({0: serve, PEER: answer}.get(ME, nothing), answer=ball.copy)
    WORLD.Barrier()
    return found


def pingpong(run: Run) -> Iterator[Row]:
    yield from run.timed(_rallies, ["pingpong"], [8, 1000, 72_000, 1_100_000])
