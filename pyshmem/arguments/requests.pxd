from pyshmem.arguments.task cimport StartedTask

cdef object start(type kind, object function, tuple args, dict kwargs)
cdef object test(StartedTask started)
cdef object wait(StartedTask started, object timeout)
