from numpy cimport dtype as DType

from pyshmem.job cimport TeamCore

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, DType dtype, void *base)

cdef object allreduce(TeamCore team, object x, int op)
