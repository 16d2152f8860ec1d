cimport cython

from scoll.algorithms.table cimport ChannelModule
from scoll.core.call cimport Call
from scoll.core.module cimport Module

@cython.final
cdef class MpiModule(ChannelModule):
    cdef object group
    cdef Module native
    cdef Py_ssize_t native_size
