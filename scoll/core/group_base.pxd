from libc.stdint cimport uint64_t

from scoll.algorithms.channel cimport Algorithm, Channel
from scoll.algorithms.mpi_channel cimport MpiLink
from scoll.call cimport Call, Roster
from scoll.checking.call_log cimport CallLog

cdef class GroupBase:
    cdef Roster roster
    cdef Channel channel
    cdef MpiLink link
    cdef readonly object world, pes
    cdef readonly CallLog call_log
    cdef object table, rows
    cdef uint64_t bounds[4]

    cdef int complete(self, Call *call, Algorithm algorithm) except -1
