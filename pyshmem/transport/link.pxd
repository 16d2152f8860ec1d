from libc.stdint cimport uint64_t

from scoll.platform.mpi_library cimport Handle

# What the sending and the serving half of a PE share.
cdef struct Link:
    Handle comm
    Handle window  # 0 unless the site has asked for one
    int me
    int pes
    int highest_tag
    char *heap
    size_t heap_size
    char *node  # the heaps of this node, one after the other
    size_t node_size
    Py_ssize_t packet_size
    Py_ssize_t credit  # bytes that one context may have on their way to one PE
    uint64_t sent  # packets
    uint64_t applied

cdef Link link

cdef void end_job(const char *problem) noexcept nogil
cdef void succeed(int code) noexcept nogil
cdef void *allocate(size_t nbytes) noexcept nogil
cdef bint completed(Handle *request) noexcept nogil
