"""Benchmarks of pyshmem against mpi4py and shmem4py; ``python -m benchmarks -h`` lists them."""
