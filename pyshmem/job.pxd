cimport cython
from libc.stdint cimport int64_t

from pyshmem.core.team cimport TeamState
from scoll.checking.call_log cimport Kind
from scoll.core.router cimport Router

@cython.final
cdef class TeamCore:
    cdef TeamState state
    cdef readonly Router router
    cdef readonly int rank, size
    cdef readonly bint permanent
    cdef public object num_contexts, comm

    cpdef int pe_of(self, int rank) noexcept
    cpdef int sync(self, Kind kind, int64_t count=*, int64_t first=*, int64_t second=*) except -1
    cpdef int confirm(self, Kind kind) except -1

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
