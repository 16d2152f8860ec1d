# Modes beside those of core/conditions.pxd: one element has to compare, and VALUE also returns it.
cdef enum:
    ONE = 10
    VALUE

cdef object poll(const char *call, int mode, object ivars, object cmp, object value, bint vector, object status, object timeout)
cpdef double seconds(object timeout) except? -2
