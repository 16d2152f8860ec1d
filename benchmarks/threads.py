"""Small puts from two threads against one: ``pyshmem run -n 2 -m benchmarks.threads``.

Each thread of PE 0 has its own context, source and target, and puts 8 bytes at a time to the last
PE, which sleeps. One thread and two take turns, and the figures are medians over the rounds. Only
free-threaded Python can gain. The row of ``abs`` shows what it gains on a call that shares nothing.
"""

import argparse
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat

import numpy as np

import pyshmem

Loop = Callable[[int, int, threading.Barrier], tuple[float, float]]


def rate(loop: Loop, threads: int, calls: int) -> float:
    """Return the calls a second that some threads make together, from first start to last end."""
    together = threading.Barrier(threads)
    with ThreadPoolExecutor(threads) as pool:
        starts, ends = zip(
            *pool.map(loop, range(threads), repeat(calls), repeat(together)), strict=True
        )
    return threads * calls / (max(ends) - min(starts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000, help="by each thread in a round")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    pyshmem.init_thread(pyshmem.THREAD.MULTIPLE)
    done = pyshmem.zeros(1, "i8")
    rows, last = pyshmem.zeros((2, 512), "i8"), pyshmem.n_pes() - 1

    def puts(thread: int, calls: int, together: threading.Barrier) -> tuple[float, float]:
        put, target, source, pe = pyshmem.put, rows[thread, :1], np.full(1, thread + 1), last
        with pyshmem.Ctx.create(pyshmem.CTX_PRIVATE) as ctx:
            together.wait()
            start = time.perf_counter()
            for _ in repeat(None, calls):
                put(target, source, pe, None, ctx)  # docs/performance.md says why not ctx=ctx
            ctx.quiet()
            return start, time.perf_counter()

    def control(thread: int, calls: int, together: threading.Barrier) -> tuple[float, float]:
        call = abs
        together.wait()
        start = time.perf_counter()
        for _ in repeat(None, calls):
            call(thread)
        return start, time.perf_counter()

    if pyshmem.my_pe() == 0:
        gil = getattr(sys, "_is_gil_enabled", lambda: True)()
        print(f"Python {sys.version.split()[0]}, GIL {'on' if gil else 'off'}; million calls/s")
        for name, loop in (("put", puts), ("abs", control)):
            rounds = [[rate(loop, n, options.calls) for n in (1, 2)] for _ in range(options.rounds)]
            one, two = (statistics.median(column) / 1e6 for column in zip(*rounds, strict=True))
            print(f"{name}: one thread {one:.1f}, two threads {two:.1f}, ratio {two / one:.2f}")
        for pe in range(pyshmem.n_pes()):
            pyshmem.atomic_set(done, 1, pe)
    while not pyshmem.test(done, "eq", 1):
        time.sleep(0.2)  # a wait would wake often enough to take time from the two threads
    pyshmem.barrier_all()
    if pyshmem.my_pe() == last and rows[:, 0].tolist() != [1, 2]:
        sys.exit(f"the puts left {rows[:, 0]}")


if __name__ == "__main__":
    main()
