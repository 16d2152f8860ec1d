from pyshmem.job cimport TeamCore

cdef extern from "Python.h":
    Py_ssize_t clipped "PyNumber_AsSsize_t"(object number, void *error) except? -1

cpdef Py_ssize_t whole(object number, str name) except? -1
cpdef Py_ssize_t at_least(Py_ssize_t least, object number, str name) except -1
cpdef int member(TeamCore team, object pe, str name=*) except -1
cdef int named(dict table, object key, str name) except -1
