"""Run suites on the PEs of a job: ``mpiexec -n 2 python -m benchmarks.job headline``."""

import argparse
import os
from collections import Counter
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pyshmem
from benchmarks import catalog, report, results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="+", choices=catalog.SUITES)
    catalog.add_cell_options(parser)
    parser.add_argument("--cores", nargs="+", type=int, default=[], help="cores to bind PEs to")
    parser.add_argument("--json", type=Path, help="write the rows here instead of printing them")
    args = parser.parse_args()

    pyshmem.init()  # before mpi4py is imported, so that MPI starts as in a user's program
    from benchmarks import harness

    if args.cores:
        enough = len(args.cores) >= harness.PES
        os.sched_setaffinity(0, [args.cores[harness.ME]] if enough else args.cores)
        pyshmem.finalize()
        pyshmem.init()  # which is when it looks whether PEs share cores
    layout = ",".join(map(str, Counter(harness.HOSTS).values()))
    rows = []
    for name in args.suites:
        suite = catalog.SUITES[name]
        seconds = suite.seconds if args.seconds is None else args.seconds
        function = getattr(import_module(f"benchmarks.suites.{suite.module}"), name)
        for row in function(harness.Run(args.op, args.size, seconds)):
            rows.append(replace(row, suite=name, mpi=harness.MPI_NAME, layout=layout))
            if harness.ME == 0 and args.json:  # a job that is cut short keeps what it has
                results.save(rows, args.json)
    if harness.ME == 0 and not args.json:
        print(report.document(rows))
    pyshmem.finalize()


if __name__ == "__main__":
    main()
