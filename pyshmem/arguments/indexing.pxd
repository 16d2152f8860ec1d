from numpy cimport dtype as DType

cdef extern from "numpy/arrayobject.h":
    object PyArray_Scalar(void *data, DType dtype, object base)

cdef int peer_of(object pe, object ctx, object team) except -1
cdef object pointer_to(object given, int pe, str name)
cdef object remote_of(object a, int pe, object ctx)
