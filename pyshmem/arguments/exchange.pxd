from libc.stdint cimport int64_t
from numpy cimport ndarray

from pyshmem.job cimport TeamCore

# What a value was given as, and so comes back as.
cdef enum:
    ARRAY
    NUMPY_SCALAR
    PYTHON_SCALAR
    BYTES
    STRING

cdef object bcast(TeamCore team, object x, int root)
cdef ndarray allgather(TeamCore team, ndarray source, bint inferred)
cdef tuple alltoallv(TeamCore team, ndarray source, bint inferred, object counts)
cdef ndarray array_of(object x)
cdef bint is_inferred(object x) noexcept
cdef int form_of(object x, ndarray array) noexcept
cdef object in_form(int form, ndarray array)
cdef ndarray rows_like(ndarray like, Py_ssize_t rows)
cdef int64_t shape_code(ndarray array, int first) noexcept
