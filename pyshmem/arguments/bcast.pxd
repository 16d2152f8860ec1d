from pyshmem.arguments.task cimport Task

cdef object bcast(Task task, object x, int root)
