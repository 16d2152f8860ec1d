from numpy cimport dtype as DType, ndarray

from pyshmem.job cimport TeamCore

cdef extern from "Python.h":
    Py_ssize_t clipped "PyNumber_AsSsize_t"(object number, void *error) except? -1

cpdef ndarray readable(object array, str name)
cpdef ndarray writable(object array, str name)
cpdef ndarray values(object given, str name)
cdef object field_runs(DType dtype)
cpdef object parts(ndarray array)
cdef int same_dtype(ndarray target, ndarray source) except -1
cpdef int movable(object dtype) except -1
cpdef Py_ssize_t whole(object number, str name) except? -1
cpdef Py_ssize_t at_least(Py_ssize_t least, object number, str name) except -1
cpdef int member(TeamCore team, object pe, str name=*) except -1
cdef Py_ssize_t amount(object size, Py_ssize_t available, str name) except -1
cdef int holds(Py_ssize_t room, Py_ssize_t needed, str name) except -1
cdef int named(dict table, object key, str name) except -1
cdef Py_ssize_t size_of(ndarray array) noexcept
cdef Py_ssize_t blocks_in(ndarray array, Py_ssize_t stride, Py_ssize_t block) noexcept
cdef ndarray single(ndarray array, str name)
