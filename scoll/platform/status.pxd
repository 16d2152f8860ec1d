# What a function that runs without the GIL returns. Errors are negative.
cpdef enum:
    OK = 0
    IN_PROGRESS = 1
    RAISED = -1
    TIMED_OUT = -2

cdef int hold(object error) noexcept
cdef int raise_held() except -1
cdef int checked(int status) except -1
