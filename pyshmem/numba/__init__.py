"""pyshmem's calls inside Numba's ``@njit``. Numba loads this through its extension entry point.

Each call is turned into a few instructions that describe its arguments, and a call of the exported
function table (core/table.pxd). An access to one word of this node needs no call (direct.py). What
depends on types is checked at compile time, and all else by the core or by Python's own checks.
"""


def register() -> None:
    """Teach Numba the calls."""
    from pyshmem.numba import collectives, onesided, prange, queries, waits  # noqa: F401
    from pyshmem.numba.declaring import refuse_the_rest

    refuse_the_rest()
