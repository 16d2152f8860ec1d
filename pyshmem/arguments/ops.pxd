from numpy cimport dtype as DType

from pyshmem.arguments.task cimport Task
from scoll.platform.reduce cimport ReduceLoop

cdef int choose(Task task, object op) except -1
cdef ReduceLoop *loop_of(Task task, DType dtype) except? NULL
cdef DType operand_dtype(Task task, DType dtype)
cdef object identity(Task task, DType dtype)
