from libc.stdint cimport int64_t, uint64_t

from pyshmem.core.scalars cimport Number
from pyshmem.core.staging cimport ElementType
from pyshmem.core.team cimport TeamState
from pyshmem.transport.view cimport View

cdef int sync_as(TeamState *team, int kind, uint64_t dtype, int64_t count, int64_t first, int64_t second, bint enabling) noexcept nogil
cdef int sync(TeamState *team) noexcept nogil
cdef int barrier_all(TeamState *world) noexcept nogil
cdef int broadcast(TeamState *team, View *target, View *source, ElementType *element, Py_ssize_t root, Py_ssize_t size) noexcept nogil
cdef int reduce(TeamState *team, View *target, View *source, ElementType *element, int scope, int op, Py_ssize_t size) noexcept nogil
cdef int collect(TeamState *team, View *target, View *source, ElementType *element, Py_ssize_t size) noexcept nogil
cdef int fcollect(TeamState *team, View *target, View *source, ElementType *element, Py_ssize_t size) noexcept nogil
cdef int alltoall(TeamState *team, View *target, View *source, ElementType *element, Py_ssize_t size) noexcept nogil
cdef int alltoalls(TeamState *team, View *target, View *source, ElementType *element, Py_ssize_t tst, Py_ssize_t sst, Py_ssize_t size) noexcept nogil
cdef int allreduce_number(TeamState *team, Number *number, int form, int op) noexcept nogil
cdef int bcast_scalar(TeamState *team, char *value, int type_number, int itemsize, int form, Py_ssize_t root) noexcept nogil
