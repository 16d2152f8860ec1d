"""What mypy makes of the results of the collectives on values."""

import subprocess
import sys
from pathlib import Path

import pytest

PROLOGUE = """
from typing import assert_type
import numpy as np
from numpy.typing import NDArray
from pyshmem import *
Floats = NDArray[np.float32]
Counts = NDArray[np.int64]
def check(x: Floats, flags: NDArray[np.bool_], i: int, f: float, s: np.int16) -> None:
"""
RESULTS = {
    "allreduce(x)": "Floats",
    "allreduce(x, np.hypot, out=x)": "Floats",
    "allreduce(x, lambda a, b: a @ b)": "Floats",
    "allreduce(i, OP.MAX)": "int",
    "allreduce(f)": "float",
    "allreduce(s)": "np.int16",
    "allreduce(flags)": "NDArray[np.bool_ | np.int64]",
    "allreduce([i, i])": "Counts",
    "allreduce([f, f])": "NDArray[np.float64]",
    "reduce_to(x, 0)": "Floats | None",
    "reduce_to(f, 0, 'min')": "float | None",
    "reduce_scatter(x, counts=[1, 2])": "Floats",
    "scan(x)": "Floats",
    "scan(i, exclusive=True)": "int",
    "scan(x, np.subtract)": "Floats",
    "scan(x, np.subtract, exclusive=True)": "Floats | None",
    "argmin(x)": "tuple[Floats, Counts]",
    "argmax(f)": "tuple[float, int]",
    "bcast(x if i else None, 0)": "Floats",
    "bcast(f, 0)": "float",
    "bcast(str(i), 0)": "str",
    "allgather(x)": "Floats",
    "allgather(i)": "Counts",
    "allgather(s)": "NDArray[np.int16]",
    "gather(f, 0)": "NDArray[np.float64] | None",
    "scatter(x if i else None, 0)": "Floats",
    "alltoallv(x, [1, 2])": "tuple[Floats, Counts]",
    "exchange(x, [0, 1])": "tuple[Floats, Counts]",
    "bcast_object({'a': f} if i else None, 0)": "dict[str, float]",
    "gather_object((i, f), 0)": "list[tuple[int, float]] | None",
    "allgather_object({i})": "list[set[int]]",
    "start(allreduce, x).wait()": "Floats",
    "start(allreduce, f, 'max').wait()": "float",
    "start(gather, x, 0).wait()": "Floats | None",
    "start(argmin, x).wait()": "tuple[Floats, Counts]",
}


def test_mypy_knows_the_type_of_each_result(tmp_path):
    pytest.importorskip("mypy")
    lines = [f"    assert_type({call}, {result})" for call, result in RESULTS.items()]
    script = tmp_path / "script.py"
    script.write_text(PROLOGUE + "\n".join(lines) + "\n")
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", script]
    root = Path(__file__).parent.parent
    job = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=200)
    assert job.returncode == 0, job.stdout + job.stderr
