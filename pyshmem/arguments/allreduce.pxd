from pyshmem.arguments.task cimport Task

cdef object allreduce(Task task, object x, int op)
