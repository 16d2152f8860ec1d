from libc.stdint cimport int64_t, uint64_t

from pyshmem.core.distribution cimport Distribution
from pyshmem.core.state cimport Bounds, Context
from pyshmem.transport.records cimport Destination
from pyshmem.transport.view cimport View

# Some PE's copy of a symmetric address.
cdef struct Place:
    char *near  # where this process sees it, or NULL if the PE is on another node
    Destination far

cdef int job_pe(Context *context, int64_t pe) noexcept nogil
cdef int check_range(char *start, size_t nbytes, const char *name) noexcept nogil
cdef int check_view(View *view, const char *name) noexcept nogil
cdef int check_word(char *word, size_t size, const char *name) noexcept nogil
cdef Distribution *distribution_at(char *data) noexcept nogil
cdef int check_range_on(int pe, char *start, size_t nbytes, const char *name) noexcept nogil
cdef int check_view_on(int pe, View *view, const char *name) noexcept nogil
cdef void find(Context *context, int pe, char *data, Place *place) noexcept nogil
cdef void note(int kind, int pe, Py_ssize_t nbytes) noexcept nogil
cdef Bounds *plain_block(Context *context, char *word) noexcept nogil
cdef uint64_t load_word(char *word, size_t size) noexcept nogil
cdef int put_word(Context *context, char *target, uint64_t bits, size_t size, int64_t pe) noexcept nogil
cdef int get_word(Context *context, char *source, uint64_t *bits, size_t size, int64_t pe) noexcept nogil
cdef int get_word_nbi(Context *context, char *target, char *source, size_t size, int64_t pe) noexcept nogil
cdef int atomic(
    Context *context, char *target, int op, int type, uint64_t value, uint64_t expected,
    char *old, bint blocking, int64_t pe,
) noexcept nogil
cdef int update(
    Place *place, int op, int type, uint64_t value, uint64_t expected, char *old, int manner
) noexcept nogil
