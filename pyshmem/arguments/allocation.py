# cython: language_level=3
"""The two collectives of an allocation. Both check that the PEs asked for the same."""

from __future__ import annotations

from typing import Any

import numpy as np
from cython import NULL, Py_ssize_t, declare, p_char
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments import staging
from cython.cimports.pyshmem.job import job
from cython.cimports.scoll.checking.call_log import Kind
from cython.cimports.scoll.core.call import REDUCE, SYNC, Call
from cython.cimports.scoll.platform.reduce import Reducer

from pyshmem import call_kinds

cnp.import_array()

_ALLOCATE = declare(Kind, call_kinds.ALLOCATE)
_WORD = declare(cnp.dtype, np.dtype(np.uint64))
_AND = declare(Reducer, staging.reducer_for(staging.op_index("and"), _WORD))


def agree(
    bits: Any, length: Py_ssize_t, dtype: Any, nbytes: int64_t, align: int64_t, layout: int64_t
) -> int:
    """Return the AND of every PE's ``bits``, which fit in ``length`` bytes of whole words."""
    words = bytearray(bits.to_bytes(length, "little"))
    data: p_char = words
    call: Call = job.world.router.open(_ALLOCATE, dtype, nbytes, align, layout)
    call.aim(REDUCE, data, data, length)
    call.dtype, call.reducer = _WORD, _AND
    job.world.router.run(words, None)
    return int.from_bytes(words, "little")


def settle(dtype: Any, nbytes: int64_t, align: int64_t, layout: int64_t) -> None:
    """Wait until the array is ready on every PE."""
    job.world.router.open(_ALLOCATE, dtype, nbytes, align, layout).aim(SYNC, NULL, NULL, 0)
    job.world.router.run(None, None)
