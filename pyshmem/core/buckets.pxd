from libc.stdint cimport int32_t, int64_t

from pyshmem.core.state cimport Context
from pyshmem.transport.batch cimport Batch

# Part of a batch, sorted by member.
cdef struct Buckets:
    Batch sorted
    int32_t *ends  # by member: where its accesses end
    int32_t *places  # by access: where it went
    bint last  # no chunk follows

cdef int run(Context *context, char *table, Batch *batch) noexcept nogil
cdef int complete(Context *context, int status, char *results, Py_ssize_t nbytes) noexcept nogil
