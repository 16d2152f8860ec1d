# The interface for compiled code; docs/numba.md describes it. It depends on no other declarations.
# Entries are only ever appended, and each such release raises TABLE_VERSION.

from libc.stdint cimport int64_t, uint64_t

cdef enum:
    TABLE_VERSION = 1

# An array, as NumPy describes one. Strides count bytes.
cdef struct Array:
    char *data
    int64_t ndim
    Py_ssize_t *shape
    Py_ssize_t *strides

# What a wait or a test is for. The fields are as in Condition, in conditions.pxd.
cdef struct Watch:
    const char *call
    int64_t mode
    int64_t outcomes
    uint64_t value
    uint64_t *values
    char *skipped
    int64_t *found
    int64_t count
    uint64_t seen

# Leave to access aligned words of one allocation without a call, as long as `changes[0]` is
# `changes_seen`. A PE's copy of `word` is at `heaps[pe] + (word - own_heap)`.
cdef struct Grant:
    char *start
    size_t nbytes  # 0 if nothing is granted
    void *ctx
    size_t pes
    char **heaps  # NULL for a PE of another node
    char *own_heap
    uint64_t *changes
    uint64_t changes_seen

ctypedef int (*PutWord)(void *ctx, char *target, uint64_t bits, size_t size, int64_t pe) noexcept nogil
ctypedef int (*GetWord)(void *ctx, char *source, uint64_t *bits, size_t size, int64_t pe) noexcept nogil
ctypedef int (*GetWordNbi)(void *ctx, char *target, char *source, size_t size, int64_t pe) noexcept nogil
ctypedef int (*Atomic)(void *ctx, char *target, int op, int type, uint64_t value, uint64_t cond, char *old, bint blocking, int64_t pe) noexcept nogil

cdef struct Table:
    int64_t version

    # These need the GIL.
    int (*raise_for)(int status) except -1
    int (*ctx_of)(object ctx, void **handle) except -1
    int (*team_of)(object team, void **handle) except -1
    int (*lock_of)(object lock, void **handle) except -1
    int (*dtype_of)(object dtype, void **handle) except -1

    int (*my_pe)(void *team) noexcept nogil
    int (*n_pes)(void *team) noexcept nogil

    PutWord put_word
    GetWord get_word
    GetWordNbi get_word_nbi
    Atomic atomic
    int (*grant)(void *ctx, char *word, Grant *grant) noexcept nogil
    int (*transfer)(void *ctx, bint putting, Array *target, Array *source, void *dtype, int64_t size, bint blocking, int64_t pe) noexcept nogil
    int (*transfer_blocks)(void *ctx, bint putting, Array *target, Array *source, void *dtype, int64_t tst, int64_t sst, int64_t bsize, int64_t nblocks, int64_t pe) noexcept nogil
    int (*put_signal)(void *ctx, Array *target, Array *source, void *dtype, int64_t size, char *signal, int op, uint64_t value, bint blocking, int64_t pe) noexcept nogil
    int (*signal)(void *ctx, char *signal, int op, uint64_t value, int64_t pe) noexcept nogil
    int (*signal_fetch)(char *signal, uint64_t *value) noexcept nogil

    int (*wait)(Array *ivars, void *dtype, Watch *watch, double timeout) noexcept nogil
    int (*test)(Array *ivars, void *dtype, Watch *watch) noexcept nogil
    int (*set_lock)(void *lock, double timeout) noexcept nogil
    int (*test_lock)(void *lock) noexcept nogil
    int (*clear_lock)(void *lock) noexcept nogil
    int (*fence)(void *ctx) noexcept nogil
    int (*quiet)(void *ctx) noexcept nogil
    int (*pe_quiet)(void *ctx, int64_t *pes, int64_t count) noexcept nogil

    int (*barrier_all)() noexcept nogil
    int (*sync)(void *team) noexcept nogil
    int (*broadcast)(void *team, Array *target, Array *source, void *dtype, int64_t size, int64_t root) noexcept nogil
    int (*reduce)(void *team, Array *target, Array *source, void *dtype, int64_t size, int scope, int op) noexcept nogil
    int (*collect)(void *team, Array *target, Array *source, void *dtype, int64_t size) noexcept nogil
    int (*fcollect)(void *team, Array *target, Array *source, void *dtype, int64_t size) noexcept nogil
    int (*alltoall)(void *team, Array *target, Array *source, void *dtype, int64_t size) noexcept nogil
    int (*alltoalls)(void *team, Array *target, Array *source, void *dtype, int64_t size, int64_t tst, int64_t sst) noexcept nogil
    int (*allreduce)(void *team, char *number, void *dtype, int op) noexcept nogil
    int (*bcast)(void *team, char *number, void *dtype, int64_t root) noexcept nogil

cdef Table table
