cimport cython
from libc.stdint cimport int64_t, uint64_t

from scoll.checking.call_log cimport Kind
from scoll.core.router cimport Router

@cython.final
cdef class TeamCore:
    cdef readonly Router router
    cdef readonly int rank, size
    cdef readonly object members
    cdef int[::1] pes
    cdef uint64_t header[2]  # the buffer of collectives on scalars
    cdef readonly bint permanent
    cdef public bint active_set
    cdef public object num_contexts, comm

cdef class TeamHandle:
    cdef public TeamCore _core

@cython.final
cdef class Job:
    cdef readonly TeamCore world, shared
    cdef readonly object heap, segment
    cdef public object teams
    cdef size_t shared_start, shared_size  # the heaps of this node

    cpdef int check(self) except -1
    cpdef TeamCore team(self, object handle)

cdef Job job
