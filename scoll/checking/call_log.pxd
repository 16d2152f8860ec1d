cimport cython
from libc.stdint cimport int64_t, uint64_t
from numpy cimport dtype as DType

cpdef enum:
    DEPTH = 128
    MOST_KINDS = 48

cdef extern from "Python.h":
    void *PyEval_GetFrame()
    object PyFrame_GetCode "(PyObject *)PyFrame_GetCode"(void *frame)
    int PyFrame_GetLasti(void *frame)

cdef struct Entry:
    uint64_t hash
    int64_t count
    int64_t first
    int64_t second
    int kind
    int instruction

@cython.final
cdef class Kind:
    cdef readonly str name
    cdef readonly object arguments
    cdef readonly int index
    cdef readonly bint counted

@cython.final
cdef class CallLog:
    cdef readonly uint64_t key, hash, calls
    cdef public object owner
    cdef Entry entries[DEPTH]
    cdef list dtypes, places

    cdef int enter(self, Kind kind, DType dtype, int64_t count, int64_t first, int64_t second) except -1
    cdef int mark(self) except -1

cpdef uint64_t mix(uint64_t hash, uint64_t word) noexcept
