from pyshmem.arguments.task cimport Task

cdef object redistribute(Task task, object target, object source, object split, object join)
