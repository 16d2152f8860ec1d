cimport cython
from numpy cimport npy_intp

# The inner loop of a ufunc: operands and result, their length, their steps, and data of its own.
ctypedef void (*InnerLoop)(char **, npy_intp *, npy_intp *, void *) noexcept nogil

cdef struct ReduceLoop:
    InnerLoop function
    void *data
    Py_ssize_t itemsize
    size_t alignment
    char kind  # the dtype's
    bint padded  # x87's long double, of which six bytes mean nothing
    bint halves  # float16, which `function` takes as float32
    void *ufunc  # borrowed

@cython.final
cdef class Reducer:
    cdef ReduceLoop loop
    cdef readonly object ufunc

cdef void combine(ReduceLoop *loop, char *out, char *left, char *right, Py_ssize_t nbytes) noexcept nogil
