from numpy cimport ndarray

from pyshmem.core.state cimport Context

cdef ndarray as_on(ndarray array, int pe, str name)
cdef tuple for_batch(Context *context, ndarray array, bint rows, ndarray indices, ndarray pes)
