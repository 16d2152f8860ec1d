from libc.stdint cimport uint64_t

# How compiled components reach the scratch memory of other PEs. Offsets count from a PE's `base`.
cdef struct ScratchAccess:
    char *base
    # Copy bytes to `offset` on a PE, then set the 64-bit word at `signal` there. This never waits:
    # it returns OK, an error, or IN_PROGRESS when it has done nothing and must be called again.
    int (*put_signal)(
        int pe, Py_ssize_t offset, char *data, Py_ssize_t nbytes, Py_ssize_t signal, uint64_t value
    ) noexcept nogil
