from libc.stdint cimport uint64_t

# What an access does to a word.
cpdef enum:
    FETCH
    SET
    ADD
    AND
    OR
    XOR
    MIN
    MAX
    COMPARE_SWAP
    # Only in batches:
    PUT
    GET

# The types of word. Bit 0 says that it has 64 bits.
cpdef enum:
    UINT32
    UINT64
    INT32
    INT64
    FLOAT32
    FLOAT64

cdef union Word:
    uint64_t bits
    double float64
    float float32

cdef uint64_t combine(int op, int type, uint64_t old, uint64_t value) noexcept nogil
cdef uint64_t apply(int op, int type, char *word, uint64_t value, uint64_t expected) noexcept nogil
