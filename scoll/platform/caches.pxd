# Bytes of data cache that one core can count on.
cdef struct Caches:
    Py_ssize_t first
    Py_ssize_t second
    Py_ssize_t last  # its share of the largest, which is never less than `second`

cdef Caches caches
