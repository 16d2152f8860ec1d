cimport cython

from scoll.call cimport Call
from scoll.components.sm.direct cimport Direct
from scoll.components.sm.ring cimport Ring
from scoll.module cimport Module

@cython.final
cdef class SmModule(Module):
    cdef object group, radix, stage_size, stream_size
    cdef Py_ssize_t direct_size
    cdef Ring ring
    cdef Direct direct
