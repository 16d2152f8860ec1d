# Bytes up to which a plain memcpy or memmove is as good as `copy`.
cdef enum:
    SHORT_COPY = 2048

# Whether to stream what another core will read, and what this one will.
cdef struct Stores:
    bint far
    bint own

cdef void copy(char *target, char *source, Py_ssize_t nbytes) noexcept nogil
cdef void deliver(char *target, char *source, Py_ssize_t nbytes, bint streaming) noexcept nogil
cdef void deliver_and_fetch(
    char *target, char *source, Py_ssize_t nbytes, bint streaming, char *soon
) noexcept nogil
cdef void deliver_and_copy(
    char *far, char *far_source, char *own, char *own_source, Py_ssize_t nbytes, Stores stores
) noexcept nogil
