"""The OpenSHMEM libraries in this job, which share their names and so their benchmark code."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from types import ModuleType

import numpy as np

import pyshmem
from benchmarks.results import OURS

LIBRARIES: dict[str, ModuleType] = {OURS: pyshmem}
if os.environ.get("BENCHMARK_SHMEM4PY"):
    from shmem4py import shmem

    def _put_signal(target, source, pe, signal, value, sigop) -> None:
        shmem.put(target, source, pe)
        shmem.fence()
        sigop(signal, value, pe)

    # Open MPI's OpenSHMEM has no signals, so there they are written as its users must.
    shmem.new_signal, shmem.del_signal = partial(shmem.zeros, 1, np.int64), shmem.free
    shmem.SIGNAL_SET, shmem.SIGNAL_ADD = shmem.atomic_set, shmem.atomic_add
    shmem.put_signal, shmem.signal_wait_until = _put_signal, shmem.wait_until
    shmem.signal_fetch = partial(shmem.atomic_fetch, pe=shmem.my_pe())
    LIBRARIES["shmem4py"] = shmem

Allocator = Callable[..., np.ndarray]


def allocator(library: ModuleType, stack: ExitStack) -> Allocator:
    """Make a ``zeros`` whose symmetric arrays are freed when `stack` closes."""

    def zeros(shape: int | tuple[int, ...], dtype: object = float) -> np.ndarray:
        array = library.zeros(shape, dtype)
        stack.callback(library.free, array)
        return array

    return zeros
