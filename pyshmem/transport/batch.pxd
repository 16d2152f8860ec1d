cimport cython
from libc.stdint cimport int64_t, uint64_t
from numpy cimport ndarray

from pyshmem.transport.local cimport Transport

# Operations beside those of atomic.pxd.
cpdef enum:
    PUT = 100
    GET

# A place in a batch. It lives in registers, where the attributes of a Batch would be read anew.
cdef struct Cursor:
    int64_t *index
    int64_t *pe
    Py_ssize_t index_step, pe_step
    uint64_t length, size
    char **starts
    Py_ssize_t step

@cython.final
cdef class Batch:
    cdef readonly int op, type
    cdef readonly Py_ssize_t count, itemsize, origin, step, length
    cdef readonly ndarray index, pe, value, result, members
    cdef int64_t *indices
    cdef int64_t *pes
    cdef char *values
    cdef char *results
    cdef Py_ssize_t index_step, pe_step, value_step, size
    cdef uint64_t unchanged

    cpdef bint in_range(self) noexcept
    cdef inline Cursor cursor(self, char **starts, Py_ssize_t step) noexcept nogil
    cdef bint sweep(self, char **starts, bint private) noexcept nogil
    cdef inline bint summing(self) noexcept nogil
    cdef bint sweep_blocks(self, Cursor cursor, bint private) noexcept nogil
    cdef uint64_t change(self, char *word, char *value, bint private) noexcept nogil
    cdef void update(self, char *start, uint64_t *row) noexcept nogil
    cdef void add_bases(self, char **rows) noexcept nogil
