from pyshmem.core.state cimport Context
from pyshmem.transport.batch cimport Batch

cdef int run(Context *context, char *table, Batch *batch) noexcept nogil
