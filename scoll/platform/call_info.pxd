from numpy cimport npy_intp

# What the capsule of numpy.ufunc._resolve_dtypes_and_context points to, as NumPy documents it.
cdef struct CallInfo:
    int (*function)(void *context, char **arrays, npy_intp *count, npy_intp *steps, void *data) noexcept nogil
    void *context
    void *data
    char needs_gil
