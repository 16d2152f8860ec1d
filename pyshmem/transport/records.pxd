from libc.stdint cimport uint64_t

from pyshmem.transport.batch cimport Batch
from pyshmem.transport.outbox cimport Outbox
from pyshmem.transport.view cimport View

# A place in the heap of a PE of another node, and the outbox that leads there.
cdef struct Destination:
    Outbox *outbox
    int pe
    Py_ssize_t offset

# How long an access keeps its caller.
cdef enum:
    BUFFERED  # not at all
    SENT  # until it has left
    BLOCKING  # until the caller's memory is free, or filled
    STEADY  # as BLOCKING, and no signal handler can cut it short

cdef int put_bytes(Destination *to, char *data, Py_ssize_t nbytes) noexcept nogil
cdef int put_word(Destination *to, uint64_t bits, Py_ssize_t size) noexcept nogil
cdef int get_word_nbi(Destination *of, char *target, Py_ssize_t size) noexcept nogil
cdef int update(Destination *to, int op, int type, uint64_t value) noexcept nogil
cdef int put(Destination *to, View *target, View *source, bint blocking) noexcept nogil
cdef int get(Destination *of, View *target, View *source, bint blocking) noexcept nogil
cdef int get_in_packets(Destination *of, View *target, View *source, bint blocking) noexcept nogil
cdef int atomic(
    Destination *to, int op, int type, uint64_t value, uint64_t expected, char *old, int manner
) noexcept nogil
cdef int batch(Destination *to, Batch *batch) noexcept nogil
