from libc.stdint cimport int64_t

# One packet while it is applied.
cdef struct Serving:
    char *records  # those still to do, up to `end`
    char *end
    Py_ssize_t asked  # the header's `reply`
    char *reply  # where the next part of it goes
    Py_ssize_t room  # and the bytes left there
    int64_t *indices  # room for the indices of a batch: one for every 4 bytes of a packet
    # If the last record was a bulk one, one of these is its place in the heap.
    char *bulk_put
    char *bulk_get
    Py_ssize_t bulk_size

cdef bint apply_records(Serving *serving) noexcept nogil
