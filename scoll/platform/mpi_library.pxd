# A handle is an int in some MPIs and a pointer in others. Either travels in one word.
ctypedef size_t Handle

cpdef enum:
    UNUSED_TAG = 0  # a probe for it only drives MPI
    CONTROL_TAG = 2
    FIRST_GROUP_TAG = 3
    FIRST_CALL_TAG = 4096

cdef struct Functions:
    int (*Bcast)(void *, int, Handle, int, Handle) noexcept nogil
    int (*Allreduce)(void *, void *, int, Handle, Handle, Handle) noexcept nogil
    int (*Allgather)(void *, int, Handle, void *, int, Handle, Handle) noexcept nogil
    int (*Alltoall)(void *, int, Handle, void *, int, Handle, Handle) noexcept nogil
    int (*Isend)(void *, int, Handle, int, int, Handle, Handle *) noexcept nogil
    int (*Irecv)(void *, int, Handle, int, int, Handle, Handle *) noexcept nogil
    int (*Test)(Handle *, int *, void *) noexcept nogil
    int (*Iprobe)(int, int, Handle, int *, void *) noexcept nogil
    int (*Get_count)(void *, Handle, int *) noexcept nogil
    int (*Improbe)(int, int, Handle, int *, Handle *, void *) noexcept nogil
    int (*Imrecv)(void *, int, Handle, Handle *, Handle *) noexcept nogil
    int (*Put)(void *, int, Handle, int, Py_ssize_t, int, Handle, Handle) noexcept nogil
    int (*Get)(void *, int, Handle, int, Py_ssize_t, int, Handle, Handle) noexcept nogil
    int (*Abort)(Handle, int) noexcept nogil
    int (*Error_string)(int, char *, int *) noexcept nogil
    int (*Win_flush)(int, Handle) noexcept nogil
    int (*Win_flush_local)(int, Handle) noexcept nogil

cdef Functions mpi
cdef Handle BYTE
cdef int ANY_SOURCE

cdef int check(int code) noexcept nogil
cdef int test(Handle *request) noexcept nogil
cdef void drive(Handle comm) noexcept nogil
