from libc.stdint cimport int64_t

from pyshmem.core.state cimport Context

cdef int fence(Context *context) noexcept nogil
cdef int quiet(Context *context) noexcept nogil
cdef int pe_quiet(Context *context, int64_t *pes, Py_ssize_t count) noexcept nogil
cdef int release() noexcept nogil
