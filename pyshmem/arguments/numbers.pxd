from libc.stdint cimport uint64_t
from numpy cimport dtype as DType

cpdef int word_type(DType dtype, bint floats) except -1
cdef int plain_type(DType dtype) noexcept
cdef uint64_t to_bits(object value, int type, str name) except? 0xDEAD
cdef object from_bits(uint64_t bits, int type)
cpdef object exactly(object value, object dtype, str name)
