from scoll.platform.mpi_library cimport Handle

# An answer that MPI is sending. Its bytes follow this struct, unless they are the heap's own.
cdef struct Reply:
    Reply *next
    Handle request

cdef void start() noexcept nogil
cdef int poll() noexcept nogil
cdef bint idle() noexcept nogil
cdef void stop() noexcept nogil
