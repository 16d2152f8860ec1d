from libc.stdint cimport int64_t

# What generated code calls besides the table. None of these needs the GIL.
cdef int hold_status(int status) noexcept nogil
cdef int hold_current() noexcept nogil
cdef int check(const char *rule, const char *name, const char *kind, char *data, int64_t nbytes) noexcept nogil
cdef int find_dtype(const char *pickled, int64_t nbytes, void **handle) noexcept nogil
cdef int keep(void *ctx, int64_t pe, void *meminfo) noexcept nogil
cdef int let_go() noexcept nogil
cdef int enter_loop() noexcept nogil
cdef int leave_loop() noexcept nogil
