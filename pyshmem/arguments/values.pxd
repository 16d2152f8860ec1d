from libc.stdint cimport int64_t
from numpy cimport dtype as DType, ndarray

from scoll.call cimport Part

cdef ndarray array_of(object x, str name=*)
cdef bint is_inferred(object x) noexcept
cdef int form_of(object x, ndarray array) noexcept
cdef object in_form(int form, ndarray array)
cdef ndarray rows_like(ndarray like, Py_ssize_t rows)
cdef int64_t shape_code(ndarray array, int first) noexcept
cdef bint is_plain(DType dtype) noexcept
cdef Py_ssize_t rows_in(ndarray array) noexcept
cdef Py_ssize_t width_of(ndarray array) noexcept
cdef Py_ssize_t row_bytes(ndarray array) noexcept
cdef ndarray checked_counts(object counts, int members, Py_ssize_t rows)
cdef Part share_of(int64_t *counts, Py_ssize_t rows, int members, int member) noexcept
cdef Py_ssize_t share_out(Part *parts, int64_t *counts, Py_ssize_t rows, int members, Py_ssize_t size) noexcept
