from numpy cimport ndarray

from pyshmem.core.lock cimport LockWords

cdef class LockHandle:
    cdef readonly ndarray words

cdef LockWords *words_of(object lock) except NULL
cdef int take(object lock, object timeout) except -1
cdef bint is_busy(object lock) except -1
cdef int give_back(object lock) except -1
