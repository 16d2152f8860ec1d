from libc.stdint cimport int64_t
from numpy cimport ndarray

from pyshmem.arguments.task cimport Task
from pyshmem.core.staging cimport Share
from scoll.checking.call_log cimport Kind

cdef object allgather(Task task, object x)
cdef object alltoallv(Task task, object x, object counts)
cdef Share *new_shares(Task task) except NULL
cdef int plan_shares(Task task, Kind kind, int operation, Share *shares) except -1
cdef int64_t row_code(ndarray array) except? -1
cdef bint rows_alike(Task task, Share *shares, ndarray source) noexcept
