from numpy cimport ndarray

cdef int transfer(bint putting, object target, object source, int pe, object size, bint blocking) except -1
