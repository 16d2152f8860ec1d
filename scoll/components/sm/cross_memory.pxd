from posix.types cimport pid_t
from posix.uio cimport iovec

from scoll.call cimport Call, Part
from scoll.components.sm.ring cimport Ring

cdef extern from "<sys/uio.h>" nogil:
    Py_ssize_t process_vm_readv(pid_t, iovec *, unsigned long, iovec *, unsigned long, unsigned long)

# Where a member's data is in its own process. `home` is the address of this very struct there.
cdef struct Whereabouts:
    Py_ssize_t pid
    char *home
    char *source
    Part *outgoing

cdef int pull(Ring *ring, Call *call) noexcept nogil
