cimport cython
from libc.stdint cimport int64_t

from pyshmem.core.state cimport Context
from pyshmem.job cimport TeamCore

@cython.final
cdef class CtxCore:
    cdef Context own
    cdef Context *context
    cdef readonly TeamCore team
    cdef object router
    cdef size_t epoch

    cpdef bint alive(self) noexcept

cdef class CtxHandle:
    cdef public CtxCore _core

cpdef CtxCore core_of(object ctx)
cdef Context *context_of(object ctx) except NULL
cdef int numbered(object ctx, object team, Context *context) except -1
cdef int settle(int status, Context *context, int64_t pe, object array) except -1
cdef int completed(int status) except -1
cpdef int order(object ctx) except -1
cpdef int complete(object ctx) except -1
cdef int pe_quiet(object pes, object ctx) except -1
cpdef int release() except -1
