from libc.stdint cimport int64_t, uint64_t

# `count` accesses: `op` on row index[i] of the table of member pe[i], with values[i].
# Each of these arrays has a step, which is 0 where one entry stands for all accesses.
cdef struct Batch:
    int op  # as in atomic.pxd
    int type  # of the words that a row is made of, for an atomic `op`
    Py_ssize_t count
    # The table has `length` rows of `itemsize` bytes, `step` bytes apart.
    Py_ssize_t length
    Py_ssize_t itemsize
    Py_ssize_t step
    bint sparse  # rows that no index names may be no rows at all, and must not be touched
    int64_t *index  # negative ones count from the end
    Py_ssize_t index_step  # 0 or 1
    int64_t *pe
    Py_ssize_t pe_step  # 0 or 1
    char *values
    Py_ssize_t value_step  # this and the other steps are in bytes
    char *expected  # for COMPARE_SWAP
    Py_ssize_t expected_step
    char *results  # gets what each row held, unless it is NULL
    Py_ssize_t result_step

# A place in a batch. It lives in registers, where the fields of a Batch would be read anew.
cdef struct Cursor:
    int64_t *index
    int64_t *pe
    Py_ssize_t index_step
    Py_ssize_t pe_step
    uint64_t length
    uint64_t members
    char **tables
    Py_ssize_t step

cdef Py_ssize_t first_out_of_range(Batch *batch, Py_ssize_t members) noexcept nogil
cdef bint sweep(Batch *batch, char **tables, Py_ssize_t members, bint private) noexcept nogil
cdef uint64_t identity(int op, int type) noexcept nogil
cdef void merge(Batch *batch, char *table, uint64_t *totals) noexcept nogil
cdef void add_bases(Batch *batch, char **bases, Py_ssize_t members) noexcept nogil
