# What a poll found. The outcome of several is the highest.
cpdef enum:
    IDLE
    PENDING  # work is under way, but could not move
    WORKED

# An urgent poll comes from a caller that waits for other PEs, so nothing may be held back.
ctypedef int (*Poll)(bint urgent) noexcept nogil

cdef int attached

cdef void attach(Poll poll) noexcept nogil
cdef void detach(Poll poll) noexcept nogil
cdef int poll(bint urgent) noexcept nogil
cdef void wake(double within) noexcept nogil
cdef double now() noexcept nogil
