from libc.stdint cimport int64_t
from numpy cimport ndarray

from pyshmem.arguments.task cimport Task

cdef object reduce(Task task, object x)
cdef object reduce_scatter(Task task, object x, object counts)
cdef object reduce_array(Task task, ndarray source)
cdef object plan_reduction(Task task, ndarray source)
cdef object exactly_reduced(int op, object operands)
cdef int64_t shape_code(ndarray array) noexcept
