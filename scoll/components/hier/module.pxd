from scoll.core.call cimport Block, Call
from scoll.core.module cimport Module

cdef class HierModule(Module):
    cdef Module inside, between
    cdef Call local, remote
    cdef int node
    cdef object scratch
    cdef bint in_runs
    cdef int[:, ::1] ranks
    cdef int[::1] node_of, place_of
    cdef Py_ssize_t[:, ::1] blocks

    cdef int spread(self, char *target, char *source, Py_ssize_t nbytes, int root) except -1
    cdef int broadcast(self, Call call) except -1
    cdef int reduce(self, Call call) except -1
    cdef int scan(self, Call call, Py_ssize_t start, Py_ssize_t nbytes) except -1
    cdef int collect(self, Call call) except -1
    cdef int swap(self, Call call, int layer) except -1
