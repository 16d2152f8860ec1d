cdef void copy(char *target, char *source, Py_ssize_t nbytes) noexcept nogil
cdef void stream(char *target, char *source, Py_ssize_t nbytes) noexcept nogil
