from numpy cimport ndarray

from pyshmem.heap.block cimport Block

cpdef Block block_of(ndarray array, str name)
cdef bint is_symmetric(ndarray array) except -1
