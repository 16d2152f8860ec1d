from libc.stdint cimport int64_t, uint64_t

from pyshmem.core.state cimport Context
from pyshmem.transport.view cimport View

cdef int transfer(
    Context *context, bint putting, View *target, View *source, Py_ssize_t size, bint blocking,
    int64_t pe,
) noexcept nogil
cdef int transfer_blocks(
    Context *context, bint putting, View *target, View *source, Py_ssize_t tst, Py_ssize_t sst,
    Py_ssize_t bsize, Py_ssize_t nblocks, int64_t pe,
) noexcept nogil
cdef int check_signal(Context *context, char *word, int64_t pe) noexcept nogil
cdef int signal(Context *context, char *word, int op, uint64_t value, int64_t pe) noexcept nogil
cdef int put_signal(
    Context *context, View *target, View *source, Py_ssize_t size, char *word, int op,
    uint64_t value, bint blocking, int64_t pe,
) noexcept nogil
cdef int signal_fetch(char *word, uint64_t *value) noexcept nogil
