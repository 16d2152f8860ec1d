cdef void copy(char *target, char *source, Py_ssize_t nbytes) noexcept nogil
cdef void deliver(char *target, char *source, Py_ssize_t nbytes, bint streaming) noexcept nogil
cdef void deliver_and_copy(
    char *far, char *far_source, char *own, char *own_source, Py_ssize_t nbytes, bint streaming
) noexcept nogil
