from libc.stdint cimport int64_t

from pyshmem.core.staging cimport Collective

# What a value was given as, and so comes back as.
cpdef enum:
    ARRAY
    NUMPY_SCALAR
    PYTHON_SCALAR
    BYTES
    STRING

# A member's operand of an allreduce, and afterwards the result.
cdef struct Number:
    int type_number  # NumPy's
    char kind  # the dtype's
    int itemsize
    bint oversized  # an integer that `whole` cannot hold
    int64_t whole  # for a bool or an integer
    double real  # for a float, and with the next, a complex number
    double imag

cdef void plan_words(Collective *collective, int operation, Py_ssize_t nbytes) noexcept nogil
cdef bint rides_along(int op) noexcept nogil
cdef int plan_number(Collective *collective, Number *number, int op) noexcept nogil
cdef bint numbers_alike(Collective *collective, Number *number, int op) noexcept nogil
cdef bint take_number(Collective *collective, Number *number, int op) noexcept nogil
cdef int64_t header_word(bint as_text, int form, int type_number, int ndim) noexcept nogil
cdef void plan_header(Collective *collective, int root) noexcept nogil
cdef void count_scalar_bcast(Collective *collective, Py_ssize_t itemsize) noexcept nogil
