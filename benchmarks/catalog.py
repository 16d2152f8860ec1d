"""The list of suites, and the command-line options that choose among them."""

import argparse
from dataclasses import dataclass


@dataclass(frozen=True)
class Suite:
    module: str  # under benchmarks.suites; it has a function with the suite's name
    about: str
    seconds: float = 0.05  # of timing in each cell
    layouts: tuple[str, ...] = ("2",)  # PEs on each host
    differences: bool = False  # whether what pyshmem adds matters more than the ratio


SUITES = {
    "headline": Suite("collectives", "the five main collectives, 8 B to 32 MiB", 0.2),
    "ordinary": Suite("collectives", "the same on ordinary NumPy arrays", 0.08),
    "wide": Suite("collectives", "other collectives, ops, dtypes, strides and teams", 0.04),
    "huge": Suite("collectives", "collectives of 256 MiB"),
    "component": Suite("collectives", "small calls through the mpi component", differences=True),
    "crowded": Suite("collectives", "collectives on more PEs", layouts=("3", "4", "8")),
}


def byte_count(text: str) -> int:
    """Read a size such as 24, 72k or 1.1M, in the decimal units that the tables use."""
    number = text.strip().lower().removesuffix("b")
    scale = {"k": 10**3, "m": 10**6, "g": 10**9}.get(number[-1:], 1)
    count = round(float(number[:-1] if scale > 1 else number) * scale)
    if count < 1:
        raise ValueError(text)
    return count


def add_cell_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--op", nargs="+", default=["*"], help="only these, such as 'reduce*'")
    parser.add_argument(
        "--size", nargs="+", default=[], type=byte_count, help="these sizes, such as 24 72k 1.1M"
    )
    parser.add_argument("--seconds", type=float, help="time to spend on each cell")
