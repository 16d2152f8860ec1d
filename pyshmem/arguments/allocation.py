# cython: language_level=3
"""The one collective that allocations are made of. It checks that the PEs asked for the same."""

from __future__ import annotations

from typing import Any

import numpy as np
from cython import Py_ssize_t, declare
from cython.cimports import numpy as cnp
from cython.cimports.libc.stdint import int64_t
from cython.cimports.pyshmem.arguments import staging
from cython.cimports.pyshmem.job import TeamCore
from cython.cimports.scoll.checking.call_log import Kind
from cython.cimports.scoll.core.call import REDUCE, Call
from cython.cimports.scoll.platform.reduce import Reducer

cnp.import_array()

_WORD = declare(cnp.dtype, np.dtype(np.int64))
_MAX = declare(Reducer, staging.reducer_for(staging.op_index("max"), _WORD))


def maximum(
    team: TeamCore,
    kind: Kind,
    dtype: Any,
    nbytes: int64_t,
    align: int64_t,
    layout: int64_t,
    numbers: Any,
) -> Any:
    """Return the element-wise maximum of the members' ``numbers``. They agree on all the rest."""
    words: cnp.ndarray = np.array(numbers, _WORD)
    length: Py_ssize_t = 8 * cnp.PyArray_DIM(words, 0)
    call: Call = team.router.open(kind, dtype, nbytes, align, layout)
    call.aim(REDUCE, cnp.PyArray_BYTES(words), cnp.PyArray_BYTES(words), length)
    call.dtype, call.reducer = _WORD, _MAX
    team.router.run(words, None)
    return words
