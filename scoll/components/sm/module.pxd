cimport cython

from scoll.core.call cimport Call
from scoll.components.sm.store_tuner cimport StoreTuner
from scoll.components.sm.direct cimport Direct
from scoll.components.sm.ring cimport Ring
from scoll.core.module cimport Module

@cython.final
cdef class SmModule(Module):
    cdef object group, radix, stage_size
    cdef Py_ssize_t direct_size, stream_size, uncached_size, kernel_size
    cdef StoreTuner *tuners
    cdef bytearray memory
    cdef Ring ring
    cdef Direct direct

    cdef int run_large(self, Call call) except -1
    cdef int through_kernel(self, Call call) except -1
    cdef int stage(self, Call call) except -1
