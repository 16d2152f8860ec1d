from numpy cimport npy_intp

from pyshmem.core.staging cimport Collective
from pyshmem.transport.view cimport View
from scoll.platform.reduce cimport ReduceLoop

# Whose sources go into a member's result.
cpdef enum:
    OF_ALL
    UP_TO_OWN
    BEFORE_OWN

# The state of an alltoalls that goes in chunks.
cdef struct Chunking:
    View target  # as the caller gave it
    View even_target  # the same, or a dense copy if its elements are not evenly spaced
    View even_source
    char *copies[2]
    Py_ssize_t count  # of elements in a whole block
    Py_ssize_t done
    npy_intp shape[2]
    npy_intp strides[4]

cdef int plan_broadcast(Collective *collective, Py_ssize_t root, Py_ssize_t size) noexcept nogil
cdef int plan_reduce(Collective *collective, int scope, int op, ReduceLoop *loop, Py_ssize_t size) noexcept nogil
cdef int plan_collect(Collective *collective, Py_ssize_t size) noexcept nogil
cdef int plan_fcollect(Collective *collective, Py_ssize_t size) noexcept nogil
cdef int plan_alltoall(Collective *collective, Py_ssize_t size) noexcept nogil
cdef int plan_alltoalls(Collective *collective, Py_ssize_t tst, Py_ssize_t sst, Py_ssize_t size) noexcept nogil
