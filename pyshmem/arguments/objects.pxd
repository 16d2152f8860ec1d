from pyshmem.arguments.task cimport Task

cdef object bcast(Task task, object obj)
cdef object gather(Task task, object obj)
