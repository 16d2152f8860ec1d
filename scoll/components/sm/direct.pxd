cimport cython

from scoll.call cimport Call
from scoll.components.sm.ring cimport Ring

@cython.final
cdef class Direct:
    cdef Ring ring
    cdef char *base
    cdef Py_ssize_t limit, stream_size
    cdef Py_ssize_t[::1] targets, sources
    cdef object memory
    cdef char *scratch
    cdef bint streaming

    cdef Py_ssize_t offset(self, char *data) noexcept
    cdef int run(self, Call call) except -1
    cdef void push(self, int member, Py_ssize_t start, char *data, Py_ssize_t nbytes) noexcept
    cdef void fan_out(self, Py_ssize_t start, char *data, Py_ssize_t nbytes) noexcept
    cdef void broadcast(self, Call call) noexcept
    cdef void reduce(self, Call call) noexcept
    cdef void scan(self, Call call) noexcept
    cdef void alltoall(self, Call call) noexcept
