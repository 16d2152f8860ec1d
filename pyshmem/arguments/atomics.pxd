# An operation beside those of transport/atomic.pxd: an addition that takes no value.
cdef enum:
    INC = 99

# Where the old value goes, if not into an array.
cdef object DROPPED, RETURNED

cdef int operation(object op) except -1
cdef object atomic(int op, object fetch, object target, object value, object cond, object pe, object ctx)
