cimport cython
from numpy cimport PyUFuncGenericFunction, npy_intp

@cython.final
cdef class Reducer:
    cdef PyUFuncGenericFunction loop
    cdef void *data
    cdef bint padded, halves
    cdef readonly Py_ssize_t itemsize
    cdef readonly object ufunc

    cdef void apply(self, char *out, char *left, char *right, Py_ssize_t nbytes) noexcept
    cdef void apply_halves(self, char *out, char *left, char *right, Py_ssize_t nbytes) noexcept
    cdef void run(self, char *out, char *left, char *right, npy_intp count, npy_intp step) noexcept
