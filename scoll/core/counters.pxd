cimport cython
from libc.stdint cimport int64_t

from scoll.core.call cimport Call

@cython.final
cdef class Counters:
    cdef int64_t[:, :, ::1] _calls
    cdef double[:, ::1] _seconds
    cdef int64_t[:, ::1] _pairs
    cdef readonly object calls, seconds, pairs

    cdef void record(self, int kind, int component, double seconds, Call call, int *pes) noexcept
