from libc.stdint cimport uint32_t, uint64_t

ctypedef object (*Describe)(void *subject)

cdef struct Wait:
    int spins
    int peer
    bint driving  # the caller drives MPI itself
    bint patient  # what is buffered for other nodes need not leave for this wait to end
    bint steady  # the caller cannot stop halfway, so signal handlers and reports have to wait
    void *subject  # a borrowed Python object, or what `describe` makes one from
    Describe describe
    double timeout  # in seconds; negative for none
    double began
    double latest
    double busy  # when a poll last found work
    double tick
    uint64_t serial

cdef void nap(double seconds) noexcept nogil
cdef Wait begin(void *subject, int peer) noexcept nogil
cdef int pause(Wait *wait) noexcept nogil
cdef int await_word(Wait *wait, uint64_t *word, uint64_t value, uint32_t *futex) noexcept nogil
cdef void wake_sleepers(uint32_t *futex) noexcept nogil
cdef int check_signals() noexcept nogil
