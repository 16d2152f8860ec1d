cimport cython
from libc.stdint cimport int64_t, uint64_t

from pyshmem.transport.local cimport Transport
from scoll.checking.call_log cimport Kind
from scoll.core.router cimport Router

# The kinds of one-sided traffic, in the order of TRAFFIC.
cpdef enum:
    PUTS
    GETS
    ATOMICS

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

@cython.final
cdef class CtxCore:
    cdef readonly TeamCore team
    cdef readonly Router router
    cdef public bint destroyed

    cpdef bint alive(self) noexcept

cdef class TeamHandle:
    cdef public TeamCore _core

cdef class CtxHandle:
    cdef public CtxCore _core

@cython.final
cdef class Job:
    cdef readonly bint running
    cdef readonly TeamCore world, shared
    cdef readonly Transport transport
    cdef readonly object heap, segment
    cdef public object teams
    cdef size_t base, size
    cdef bint counting
    cdef int64_t[:, :, ::1] traffic

    cpdef int check(self) except -1
    cpdef TeamCore team(self, object handle)
    cpdef TeamCore context(self, object handle)
    cpdef TeamCore numbering(self, object ctx, object team)
    cpdef int count(self, int kind, int pe, Py_ssize_t nbytes, Py_ssize_t messages=*) noexcept

cdef Job job
