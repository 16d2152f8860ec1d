cimport cython
from libc.stdint cimport int64_t, uint64_t

from scoll.components.channel_module cimport ChannelModule
from scoll.platform.scratch cimport ScratchAccess

cdef struct PutLink:
    ScratchAccess *access
    char *own  # this member's scratch
    int64_t *offsets  # of each member's scratch
    uint64_t *sent  # chunks to each member so far
    uint64_t *received
    bint invited  # the sender of the first unfinished receive has been asked for a chunk
    int unfinished[2]  # the first such receive, and send

@cython.final
cdef class BasicModule(ChannelModule):
    cdef PutLink link
    cdef object tables
