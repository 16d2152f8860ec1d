# cython: language_level=3
"""Drawing tickets from a counter on PE 0 without the GIL, through pyshmem's function table.

Compile it with ``cythonize -i tickets.py``, and run ``python -c "import tickets; tickets.main()"``.
"""

import cython
import numpy as np
from cython import NULL, address, cast, p_char, pointer, size_t
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.core.table import TABLE_VERSION, Table
from cython.cimports.pyshmem.transport.atomic import ADD, INT64

import pyshmem

shmem = cython.declare(
    pointer[Table], cast(pointer[Table], cast(size_t, pyshmem.function_table(TABLE_VERSION)))
)


def draw(counter: int64_t[::1], tickets: int64_t[::1], pe: int64_t) -> None:
    word: p_char = cast(p_char, address(counter[0]))
    status: cython.int = 0
    at: cython.Py_ssize_t
    with cython.nogil:
        for at in range(tickets.shape[0]):
            old: p_char = cast(p_char, address(tickets[at]))
            status = shmem.atomic(NULL, word, ADD, INT64, 1, 0, old, True, pe)
            if status < 0:
                break
        else:
            status = shmem.barrier_all()
    shmem.raise_for(status)


def main() -> None:
    pyshmem.init()
    counter, tickets = pyshmem.zeros(1, np.int64), np.empty(100, np.int64)
    draw(counter, tickets, 0)
    drawn = np.sort(pyshmem.allgather(tickets))
    np.testing.assert_array_equal(drawn, np.arange(100 * pyshmem.n_pes()))
    if pyshmem.my_pe() == 0:
        print(f"tickets: each of {len(drawn)} was drawn once")
    pyshmem.finalize()
