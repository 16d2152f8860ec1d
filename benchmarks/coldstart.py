"""``benchmarks.job`` with a timed start. It imports nothing that a user's program would not."""

import time

STAGES: dict[str, tuple[float, float]] = {}  # the ms and MB that each stage of the start took


def megabytes(file: str, field: str) -> float:
    """Read a figure of this process's memory, such as ``status`` and ``VmRSS``."""
    with open(f"/proc/self/{file}") as lines:
        return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) / 976.56


def _stage(name: str, statement: str) -> None:
    memory, start = megabytes("status", "VmRSS"), time.perf_counter()
    exec(statement, {})
    STAGES[name] = (time.perf_counter() - start) * 1e3, megabytes("status", "VmRSS") - memory


def main() -> None:
    line_up = "from mpi4py import MPI; MPI.COMM_WORLD.Barrier()"
    _stage("mpi4py", f"import numpy; {line_up}")
    _stage("import", "import pyshmem")
    exec(line_up, {})
    _stage("init", "import pyshmem; pyshmem.init()")

    import pyshmem
    from benchmarks import job

    pyshmem.finalize()
    job.main()


if __name__ == "__main__":
    from benchmarks import coldstart  # the copy of this module that the suites see

    coldstart.main()
