cimport cython
from libc.stdint cimport uint64_t
from numpy cimport dtype as DType

from scoll.platform.reduce cimport Reducer
from scoll.checking.call_log cimport CallLog

# In the order of SLOTS.
cpdef enum:
    SYNC
    BROADCAST
    REDUCE
    SCAN
    COLLECT
    FCOLLECT
    ALLTOALL
    ALLTOALLS
    ALLTOALLV
    SLOT_COUNT

cdef struct Block:
    Py_ssize_t start
    Py_ssize_t nbytes

@cython.final
cdef class Call:
    cdef int slot, root, rank, size
    cdef bint exclusive
    cdef char *target
    cdef char *source
    cdef Py_ssize_t nbytes
    cdef Block *incoming
    cdef Block *outgoing
    cdef DType dtype
    cdef Reducer reducer
    cdef CallLog call_log

    cdef Call aim(self, int slot, char *target, char *source, Py_ssize_t nbytes)
    cdef Block arriving(self, int member) noexcept
    cdef Block leaving(self, int member) noexcept
    cdef Py_ssize_t extent(self, int members) noexcept
