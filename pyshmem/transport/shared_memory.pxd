from pyshmem.transport.view cimport View

cdef void move_bytes(char *target, char *source, Py_ssize_t nbytes) noexcept nogil
cdef bint move_view(View *target, View *source) noexcept nogil
