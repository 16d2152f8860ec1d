from libc.stdint cimport uint64_t

cdef struct Wait:
    int spins
    int peer
    bint driving  # the caller drives MPI itself
    void *subject
    double timeout
    double began
    double latest
    double tick
    uint64_t serial

cdef double now() noexcept nogil
cdef void nap(double seconds) noexcept nogil
cdef Wait begin(object subject, int peer) noexcept
cdef int pause(Wait *wait) except -1
