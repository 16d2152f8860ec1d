cimport cython
from libc.stdint cimport int64_t, uint64_t

from scoll.algorithms.channel cimport Channel, Transfer
from scoll.platform.scratch cimport ScratchAccess

@cython.final
cdef class PutChannel(Channel):
    cdef object port
    cdef ScratchAccess *access
    cdef char *own
    cdef int64_t[::1] offsets
    cdef uint64_t[::1] sent, received
    cdef bint invited

    cdef uint64_t signal(self, uint64_t count) noexcept
    cdef int try_send(self, Transfer *transfer) except -1
    cdef int try_receive(self, Transfer *transfer) except -1
