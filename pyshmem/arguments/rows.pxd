from libc.stdint cimport int64_t
from numpy cimport ndarray

from pyshmem.arguments.task cimport Continuation, Task

cdef object gather(Task task, object x)
cdef object alltoallv(Task task, object x, object counts)
cdef object swap_rows(Task task, ndarray source, int64_t *counts, Continuation reader)
