from libc.stdint cimport uint64_t

from pyshmem.transport.outbox cimport Fetch, Outbox, Room

cdef enum:
    EVERY_PE = -1

cdef int reserve(Outbox *outbox, int pe, Py_ssize_t nbytes, Fetch *fetch, Room *room, bint steady) noexcept nogil
cdef int finish(Outbox *outbox, int pe, uint64_t number, bint steady) noexcept nogil
cdef bint finished(Outbox *outbox, int pe, uint64_t number) noexcept nogil
cdef uint64_t ask(Outbox *outbox, int pe) noexcept nogil
cdef int complete(Outbox *outbox, int pe) noexcept nogil
cdef int complete_all(bint unlimited_too) noexcept nogil
cdef void order(Outbox *outbox) noexcept nogil
cdef bint idle() noexcept nogil
