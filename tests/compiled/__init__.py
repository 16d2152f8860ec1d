"""pyshmem inside Numba. tests/test_numba.py runs these modules on every PE of its jobs."""
