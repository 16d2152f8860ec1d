cdef char *allocate(Py_ssize_t nbytes) noexcept nogil
