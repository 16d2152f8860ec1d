cimport cython

from scoll.components.sm.direct cimport Direct
from scoll.components.sm.ring cimport Ring
from scoll.components.sm.store_tuner cimport StoreTuner
from scoll.core.group_base cimport GroupBase
from scoll.core.module cimport Module

# The module_phase of a large call.
cdef enum:
    SURVEYING
    WRITING_DIRECTLY
    PULLING_THROUGH_KERNEL
    STAGING

cdef struct SmState:
    int spins  # of a blocking call, which spare most waits the way out to the caller and back
    Py_ssize_t direct_size
    Py_ssize_t stream_size
    Py_ssize_t kernel_size
    StoreTuner *tuners  # the first member's: two for each operation and power of two
    double began  # when the survey of a timed call ended
    Direct direct
    Ring ring

@cython.final
cdef class SmModule(Module):
    cdef SmState sm
    cdef GroupBase group
    cdef object radix, stage_size, segment
