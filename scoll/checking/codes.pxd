from libc.stdint cimport int64_t, uint64_t
from numpy cimport dtype as DType

cpdef uint64_t mix(uint64_t hash, uint64_t word) noexcept nogil
cpdef uint64_t hash_of_call(uint64_t before, int kind, uint64_t dtype, int64_t count, int64_t first, int64_t second) noexcept nogil
cpdef uint64_t dtype_code(DType dtype) except? 1
cpdef object dtype_of(uint64_t code)
