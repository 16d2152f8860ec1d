cimport cython

from scoll.algorithms.channel cimport Algorithm
from scoll.call cimport OPERATION_COUNT, Call

# Each operation's algorithm for small blocks and for large ones, or NULL if it has none.
cdef struct Tuning:
    Algorithm small[<int>OPERATION_COUNT]
    Algorithm large[<int>OPERATION_COUNT]
    Py_ssize_t large_size

@cython.final
cdef class NamedAlgorithm:
    cdef Algorithm function

cdef int tune(Tuning *tuning, Py_ssize_t large_size, object chosen) except -1
cdef Algorithm choose(Tuning *tuning, Call *call) noexcept nogil
