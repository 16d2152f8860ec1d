cimport cython
from libc.stdint cimport int64_t
from numpy cimport ndarray

from pyshmem.transport.local cimport Transport

# An operation of its own: SET and FETCH are atomic, these are not.
cpdef enum:
    PUT = 100
    GET

@cython.final
cdef class Batch:
    cdef readonly int op, type
    cdef readonly Py_ssize_t count, itemsize, origin, step, length
    cdef readonly ndarray index, pe, value, result, members
    cdef int64_t *indices
    cdef int64_t *pes
    cdef Py_ssize_t index_step, pe_step, value_step

    cdef Py_ssize_t place(self, Py_ssize_t at) noexcept nogil
    cdef void one_by_one(self, char **starts) noexcept nogil
    cdef void combined(self, char **starts, Py_ssize_t first, Py_ssize_t pes, void *sums) noexcept nogil
