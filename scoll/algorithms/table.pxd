cimport cython

from scoll.core.call cimport Call
from scoll.algorithms.channel cimport Channel
from scoll.core.module cimport Module

ctypedef int (*Function)(Channel, Call) except -1

@cython.final
cdef class Algorithm:
    cdef Function function

cdef class ChannelModule(Module):
    cdef public Channel channel
    cdef list small, large
    cdef Py_ssize_t large_size
    cdef int unconfirmed

    cdef int confirm(self, Call call) except -1
