from pyshmem.arguments.task cimport Task

cdef object start(object kind, object function, tuple args, dict kwargs)
cdef object test(Task task)
cdef object wait(Task task, object timeout)
