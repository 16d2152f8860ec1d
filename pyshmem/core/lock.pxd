from libc.stdint cimport uint64_t

# Each PE's copy of a lock: one line of the symmetric heap, which starts as zeros but for `home`.
cdef struct LockWords:
    uint64_t home  # the PE whose `tail` counts
    uint64_t tail  # 1 + the last PE in the queue, or 0
    uint64_t next  # 1 + the PE behind this one, or 0
    uint64_t turn
    uint64_t thread  # the one that has this PE's place in the queue, or 0
    uint64_t held

cdef int set_lock(LockWords *lock, double timeout) noexcept nogil
cdef int test_lock(LockWords *lock) noexcept nogil
cdef int clear_lock(LockWords *lock) noexcept nogil
