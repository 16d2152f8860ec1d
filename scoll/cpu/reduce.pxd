cimport cython
from numpy cimport PyUFuncGenericFunction

@cython.final
cdef class Reducer:
    cdef PyUFuncGenericFunction loop
    cdef void *data
    cdef bint padded
    cdef readonly Py_ssize_t itemsize
    cdef readonly object ufunc

    cdef void apply(self, char *out, char *left, char *right, Py_ssize_t nbytes) noexcept
