from libc.stdint cimport int64_t, uint64_t

from pyshmem.core.state cimport Context

# The signal that follows a put.
cdef struct Signal:
    char *word
    int op
    uint64_t value

cdef int transfer(
    Context *context, bint putting, object target, object source, int64_t pe, object size, bint blocking
) except -1
cdef int transfer_blocks(
    object ctx, bint putting, object target, object source, object pe, object tst, object sst,
    object bsize, object nblocks,
) except -1
cdef int put_value(object ctx, object target, object value, object pe) except -1
cdef object get_value(object ctx, object source, object pe)
cdef char *signal_word(object signal) except NULL
cdef int signal(object ctx, object signal, int op, object value, object pe) except -1
cdef int put_signal(
    object ctx, object target, object source, object pe, object signal, object value, object sigop,
    object size, bint blocking,
) except -1
cdef object signal_fetch(object signal)
