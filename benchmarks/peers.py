"""The OpenSHMEM libraries in this job, which share their names and so their benchmark code."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType

import numpy as np

import pyshmem
from benchmarks.results import OURS

LIBRARIES: dict[str, ModuleType] = {OURS: pyshmem}
if os.environ.get("BENCHMARK_SHMEM4PY"):
    from shmem4py import shmem

    LIBRARIES["shmem4py"] = shmem

Allocator = Callable[..., np.ndarray]


def allocator(library: ModuleType, stack: ExitStack) -> Allocator:
    """Make a ``zeros`` whose symmetric arrays are freed when `stack` closes."""

    def zeros(shape: int | tuple[int, ...], dtype: object = float) -> np.ndarray:
        array = library.zeros(shape, dtype)
        stack.callback(library.free, array)
        return array

    return zeros
