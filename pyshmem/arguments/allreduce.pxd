from numpy cimport dtype as DType

from pyshmem.arguments.task cimport Task

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, DType dtype, object base)

cdef object allreduce(Task task, object x)
cdef bint needs_no_task(object x, object op) noexcept
cdef object allreduce_at_once(object x, object op, object team)
