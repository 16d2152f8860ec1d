cimport cython

from scoll.core.call cimport Block, Call
from scoll.components.sm.ring cimport Ring

# What a member says before a large call. The first member's choice of store holds for all.
cdef struct Notice:
    Py_ssize_t target
    Py_ssize_t source
    bint streaming[2]

@cython.final
cdef class Direct:
    cdef Ring ring
    cdef char *base
    cdef Py_ssize_t limit
    cdef Py_ssize_t[::1] targets, sources
    cdef object memory
    cdef char *scratch
    cdef Py_ssize_t uncached_size
    cdef bint pulling

    cdef Py_ssize_t offset(self, char *data) noexcept
    cdef int survey(self, Call call, bint if_staged, bint if_direct) except -1
    cdef int run(self, Call call) except -1
    cdef char *target(self, int step) noexcept
    cdef void fan_out(self, Py_ssize_t start, char *data, Py_ssize_t nbytes) noexcept
    cdef void broadcast(self, Call call) noexcept
    cdef int reduce(self, Call call) except -1
    cdef void reduce_slice(self, Call call, Py_ssize_t stage, Block mine) noexcept
    cdef void scan(self, Call call) noexcept
    cdef void alltoall(self, Call call) noexcept
