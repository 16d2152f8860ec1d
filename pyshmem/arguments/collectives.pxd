from libc.stdint cimport int64_t
from numpy cimport dtype as DType, ndarray

from pyshmem.job cimport TeamCore
from scoll.checking.call_log cimport Kind

cpdef int op_index(object op) except -1
cdef object barrier_all()
cdef object sync(object team)
cdef object fill(int operation, object target, object source, object first, object second, object size, object team)
cpdef object maximum(TeamCore team, Kind kind, DType dtype, int64_t count, int64_t first, int64_t second, object numbers)
