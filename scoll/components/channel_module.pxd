from scoll.algorithms.channel cimport Algorithm, Channel
from scoll.algorithms.table cimport Tuning
from scoll.call cimport Call
from scoll.core.group_base cimport GroupBase
from scoll.core.module cimport Module

# A call's module_phase.
cdef enum:
    CHOOSING
    RUNNING
    CONFIRMING
    AGREEING  # for the mpi component

cdef struct ChannelRunner:
    Channel channel
    Tuning tuning
    Algorithm algorithm  # of the call that is running
    int unconfirmed  # one-way calls in a row

cdef class ChannelModule(Module):
    cdef ChannelRunner runner
    cdef GroupBase group
    cdef object large_size, chosen

cdef int run_algorithm(void *runner, Call *call) noexcept nogil
