from libc.stdint cimport uint64_t

from scoll.algorithms.channel cimport Channel
from scoll.call cimport Roster
from scoll.platform.mpi_library cimport Handle

cdef struct MpiLink:
    Handle comm
    bint by_pe  # the communicator is the job's, whose ranks are PE numbers
    uint64_t tags  # how many there are for calls
    int completed  # of the pending transfers

cdef int open_mpi_channel(Channel *channel, MpiLink *link, Roster *roster, object world, object comm) except -1
