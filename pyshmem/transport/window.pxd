from pyshmem.transport.outbox cimport Outbox

cdef int transfer(
    Outbox *outbox, int pe, Py_ssize_t offset, char *data, Py_ssize_t nbytes, bint putting, bint blocking
) noexcept nogil
