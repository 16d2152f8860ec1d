"""The list of suites, and the command-line options that choose among their cells."""

import argparse
from dataclasses import dataclass


@dataclass(frozen=True)
class Suite:
    module: str  # under benchmarks.suites; it has a function with the suite's name
    about: str
    seconds: float = 0.05  # of timing in each cell
    layouts: tuple[str, ...] = ("2",)  # PEs on each host
    differences: bool = False  # whether what pyshmem adds matters more than the ratio
    shmem4py: bool = False  # whether it is compared with shmem4py too
    any_mpi: bool = False  # whether one MPI is enough, because mpi4py is not its point
    program: str = "benchmarks.job"


COLD = "benchmarks.coldstart"
SUITES = {
    "headline": Suite("collectives", "five main collectives, 8 B to 32 MiB", 0.15, shmem4py=True),
    "ordinary": Suite("collectives", "the same on ordinary NumPy arrays", 0.08),
    "wide": Suite("collectives", "other collectives, ops, dtypes, strides and teams", 0.04),
    "huge": Suite("collectives", "collectives of 256 MiB"),
    "component": Suite("collectives", "small calls through the mpi component", differences=True),
    "crowded": Suite("collectives", "collectives on more PEs", 0.2, layouts=("3", "4", "8")),
    "values": Suite("values", "collectives that take and return values"),
    "requests": Suite("requests", "collectives that are started and waited for"),
    "overlap": Suite("requests", "computing during a started allreduce", differences=True),
    "sharing": Suite("sharing", "more collectives on values, and on objects", layouts=("2", "1,1")),
    "exchange": Suite("sharing", "rows that each go to some PE", 0.1, layouts=("2", "1,1")),
    "onesided": Suite("onesided", "small puts, gets, atomics, signals and tests", shmem4py=True),
    "bandwidth": Suite("onesided", "large puts and gets beside a local copy", shmem4py=True),
    "pingpong": Suite("onesided", "a message's way there and back", 0.2, shmem4py=True),
    "batched": Suite("batched", "a million random updates or reads", 0.2, shmem4py=True),
    "grids": Suite("grids", "transposes and ghost cells of 16³ to 256³"),
    "programs": Suite("programs", "sort, conjugate gradients, heat, FFT and k-mers", 0.3),
    "loops": Suite("loops", "element loops in Numba, beside C OpenSHMEM", 0.2, any_mpi=True),
    "farloops": Suite("loops", "element loops in Numba between hosts", 0.3, layouts=("1,1",)),
    "scalars": Suite("loops", "allreduce of a number in Numba, beside numba-mpi", 0.3),
    "remote": Suite("remote", "one-sided calls between hosts", 0.3, layouts=("1,1",)),
    "progress": Suite("remote", "serving another host while computing", 1, layouts=("1,1",)),
    "hosts": Suite("hosts", "collectives across hosts", 0.15, layouts=("1,1", "2,2", "3,1")),
    "hier": Suite("hosts", "the time and link bytes that hier saves", 0.15, layouts=("2,2",)),
    "monitor": Suite("costs", "small calls with monitoring on", differences=True, any_mpi=True),
    "memory": Suite("costs", "memory that a call takes beyond its arrays", differences=True),
    "setup": Suite("costs", "allocation and team creation", shmem4py=True),
    "startup": Suite("costs", "import and init", differences=True, program=COLD),
    "growth": Suite(
        "costs", "costs as PEs are added", layouts=("8", "32", "64"), any_mpi=True, program=COLD
    ),
}


def byte_count(text: str) -> int:
    """Read a size such as 24, 72k or 1.1M, in the decimal units that the tables use."""
    number = text.strip().lower().removesuffix("b")
    scale = {"k": 10**3, "m": 10**6, "g": 10**9}.get(number[-1:], 1)
    count = float(number[:-1] if scale > 1 else number) * scale
    if not 1 <= count < 2**62:
        raise ValueError(text)
    return round(count)


def add_cell_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--op", nargs="+", default=["*"], help="only these, such as 'reduce*'")
    parser.add_argument(
        "--size", nargs="+", default=[], type=byte_count, help="these sizes, such as 24 72k 1.1M"
    )
    parser.add_argument("--seconds", type=float, help="time to spend on each cell")


def cell_options(args: argparse.Namespace) -> list[str]:
    """Turn what `add_cell_options` parsed back into words, for a job."""
    words = ["--op", *args.op]
    if args.size:
        words += ["--size", *map(str, args.size)]
    return words if args.seconds is None else [*words, "--seconds", str(args.seconds)]
