from pyshmem.arguments.task cimport Task

cdef object exchange(Task task, object items, object pe)
