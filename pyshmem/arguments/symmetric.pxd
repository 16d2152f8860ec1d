from numpy cimport ndarray

from pyshmem.heap.block cimport Block

cpdef Block block_of(ndarray array, str name)
cdef bint is_on(ndarray array, int pe) except -1
