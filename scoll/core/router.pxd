cimport cython
from libc.stdint cimport int64_t
from numpy cimport dtype as DType

from scoll.core.call cimport Call
from scoll.checking.call_log cimport Kind, CallLog
from scoll.core.module cimport Module
from scoll.core.counters cimport Counters

@cython.final
cdef class Offer:
    cdef readonly str component
    cdef readonly int index
    cdef readonly Module module
    cdef bint enabled

@cython.final
cdef class Router:
    cdef readonly object group
    cdef readonly CallLog call_log
    cdef readonly int rank, size
    cdef int[::1] members
    cdef list chains, enabled
    cdef Call call
    cdef Kind kind
    cdef bint busy
    cdef int component
    cdef double seconds
    cdef readonly object failure

    cdef Call open(self, Kind kind, DType dtype, int64_t count, int64_t first, int64_t second)
    cdef int run(self, object target, object source) except -1
    cdef void recount(self, Kind kind, Py_ssize_t nbytes) noexcept
    cdef Offer dispatch(self)
    cdef int enable(self, Offer offer) except -1
    cpdef int sync(self, Kind kind, int64_t count=*, int64_t first=*, int64_t second=*) except -1
