from libc.stdint cimport int64_t, uint64_t

from pyshmem.core.staging cimport ElementType
from pyshmem.core.state cimport Context
from pyshmem.core.table cimport Array, Grant, Watch
from pyshmem.core.team cimport TeamState

# What the handle of a dtype points to.
cdef struct Element:
    ElementType type
    Py_ssize_t size
    char kind  # NumPy's

cdef TeamState *world  # what a NULL team stands for
# What the handles of CTX_INVALID and of a destroyed team's context point to. Both have no PEs.
cdef Context invalid_context, dead_context

cdef int grant(void *ctx, char *word, Grant *grant) noexcept nogil
cdef int my_pe(void *team) noexcept nogil
cdef int n_pes(void *team) noexcept nogil
cdef int transfer(void *ctx, bint putting, Array *target, Array *source, void *dtype, int64_t size, bint blocking, int64_t pe) noexcept nogil
cdef int transfer_blocks(void *ctx, bint putting, Array *target, Array *source, void *dtype, int64_t tst, int64_t sst, int64_t bsize, int64_t nblocks, int64_t pe) noexcept nogil
cdef int put_signal(void *ctx, Array *target, Array *source, void *dtype, int64_t size, char *signal, int op, uint64_t value, bint blocking, int64_t pe) noexcept nogil
cdef int signal(void *ctx, char *signal, int op, uint64_t value, int64_t pe) noexcept nogil
cdef int signal_fetch(char *signal, uint64_t *value) noexcept nogil
cdef int wait(Array *ivars, void *dtype, Watch *watch, double timeout) noexcept nogil
cdef int test(Array *ivars, void *dtype, Watch *watch) noexcept nogil
cdef int set_lock(void *words, double timeout) noexcept nogil
cdef int test_lock(void *words) noexcept nogil
cdef int clear_lock(void *words) noexcept nogil
cdef int fence(void *ctx) noexcept nogil
cdef int quiet(void *ctx) noexcept nogil
cdef int pe_quiet(void *ctx, int64_t *pes, int64_t count) noexcept nogil
cdef int barrier_all() noexcept nogil
cdef int sync(void *team) noexcept nogil
cdef int broadcast(void *team, Array *target, Array *source, void *dtype, int64_t size, int64_t root) noexcept nogil
cdef int reduce(void *team, Array *target, Array *source, void *dtype, int64_t size, int scope, int op) noexcept nogil
cdef int collect(void *team, Array *target, Array *source, void *dtype, int64_t size) noexcept nogil
cdef int fcollect(void *team, Array *target, Array *source, void *dtype, int64_t size) noexcept nogil
cdef int alltoall(void *team, Array *target, Array *source, void *dtype, int64_t size) noexcept nogil
cdef int alltoalls(void *team, Array *target, Array *source, void *dtype, int64_t size, int64_t tst, int64_t sst) noexcept nogil
cdef int allreduce(void *team, char *number, void *dtype, int op) noexcept nogil
cdef int bcast(void *team, char *number, void *dtype, int64_t root) noexcept nogil
