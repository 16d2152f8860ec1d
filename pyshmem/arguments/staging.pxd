from libc.stdint cimport int64_t
from numpy cimport dtype as DType, ndarray

from pyshmem.job cimport TeamCore
from pyshmem.transport.view cimport View
from scoll.core.call cimport Block
from scoll.platform.reduce cimport Reducer
from scoll.checking.call_log cimport Kind

# A collective whose arguments are checked. The members must agree on count, first and second.
cdef struct Plan:
    int slot
    Py_ssize_t count
    int64_t first
    int64_t second
    Py_ssize_t nbytes
    View target
    View source
    Block *incoming
    Block *outgoing

cdef void plan(Plan *plan, int slot, ndarray target, Py_ssize_t filled, ndarray source, Py_ssize_t given, Py_ssize_t count) noexcept
cdef int run(TeamCore team, Kind kind, Plan *plan, DType dtype, Reducer reducer, object target, object source) except -1
cdef int run_strided(TeamCore team, Plan *plan, DType dtype, object arrays) except -1
cdef int op_index(object op) except -1
cdef Reducer reducer_for(int op, DType dtype)
cdef ndarray tell(TeamCore team, Kind kind, int slot, ndarray words, DType dtype, int64_t shape)
cdef ndarray lay_out(Plan *plan, ndarray counts, Py_ssize_t nbytes, bint incoming)
