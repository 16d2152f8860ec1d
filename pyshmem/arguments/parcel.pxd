from pyshmem.arguments.task cimport Task

cdef enum:
    FIRST_BYTES = 104  # of the contents, which go in the first call

cdef char *new_parcel(Task task, Py_ssize_t nbytes) except NULL
cdef char *contents(Task task) noexcept
cdef Py_ssize_t length(Task task) noexcept
cdef int plan_start(Task task) except -1
cdef bint plan_rest(Task task) except -1
