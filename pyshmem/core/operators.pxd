from libc.stdint cimport uint64_t

from scoll.platform.reduce cimport ReduceLoop

# In the order of constants.OP.
cpdef enum:
    OP_AND
    OP_OR
    OP_XOR
    OP_MAX
    OP_MIN
    OP_SUM
    OP_PROD
    OP_COUNT

cdef enum:
    TYPE_COUNT = 32  # more than NumPy has of its own
    LOOP_COUNT = OP_COUNT * TYPE_COUNT

cdef ReduceLoop *loop_for(int op, int type_number, uint64_t dtype) noexcept nogil
