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

# What a member tells another ahead of a collective whose blocks differ in size.
cdef struct Share:
    int64_t rows  # that it sends
    int64_t most  # in a collect, the room in its target; in an alltoallv, its most rows for anyone
    int64_t code  # a hash of the dtype and shape of a row

cdef void plan(Plan *plan, int slot, ndarray target, Py_ssize_t filled, ndarray source, Py_ssize_t given, Py_ssize_t count) noexcept
cdef int run(TeamCore team, Kind kind, Plan *plan, DType dtype, Reducer reducer, object target, object source) except -1
cdef int run_strided(TeamCore team, Plan *plan, DType dtype, object arrays) except -1
cdef int op_index(object op) except -1
cdef Reducer reducer_for(int op, DType dtype)
cdef object ufunc_of(int op)
cdef ndarray new_shares(Py_ssize_t members)
cdef Share *shares_in(ndarray shares) noexcept
cdef ndarray tell(TeamCore team, Kind kind, int slot, ndarray told, DType dtype)
cdef ndarray share_with_all(TeamCore team, Kind kind, DType dtype, int64_t rows, int64_t most, int64_t code)
cdef Py_ssize_t total_of(ndarray shares) noexcept
cdef int collect_rows(TeamCore team, Kind kind, ndarray target, ndarray source, ndarray shares, Py_ssize_t width) except -1
cdef ndarray lay_out(Plan *plan, ndarray shares, Py_ssize_t nbytes, bint incoming)
