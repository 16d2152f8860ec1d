"""Counting primes with pyshmem and mpi4py in one program.

mpi4py carries Python objects. pyshmem hands out the work: whoever is idle takes the next task from
a counter on PE 0, so there is no manager, and PE 0 works like the others.
"""

from math import isqrt

from mpi4py import MPI

import pyshmem


def count_primes(numbers: range) -> int:
    return sum(n > 1 and all(n % d for d in range(2, isqrt(n) + 1)) for n in numbers)


def main() -> None:
    comm = MPI.COMM_WORLD
    pyshmem.init(comm)  # any intracommunicator will do; its ranks become the PE numbers
    tasks = [range(n, n + 500) for n in range(0, 20_000, 500)] if comm.rank == 0 else None
    tasks = comm.bcast(tasks)

    counter = pyshmem.zeros(1, int)
    found = {}
    while (task := pyshmem.atomic_fetch_inc(counter, 0)) < len(tasks):
        found[task] = count_primes(tasks[task])

    # Every team has a communicator, and Team.from_comm goes the other way.
    reports = pyshmem.TEAM_WORLD.comm.allgather(found)
    total = pyshmem.allreduce(sum(found.values()))

    assert sorted(task for report in reports for task in report) == list(range(len(tasks)))
    assert total == 2262  # the primes under 20,000
    if comm.rank == 0:
        print(f"with_mpi4py: {total} primes; tasks on each PE: {[len(r) for r in reports]}")
    pyshmem.finalize()


if __name__ == "__main__":
    main()
