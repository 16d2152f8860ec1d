from posix.types cimport pid_t
from posix.uio cimport iovec

from scoll.core.call cimport Block, Call
from scoll.components.sm.ring cimport Ring

cdef extern from "<sys/uio.h>" nogil:
    Py_ssize_t process_vm_readv(pid_t, iovec *, unsigned long, iovec *, unsigned long, unsigned long)

# Addresses in a member's own process. `home` is that of the card itself.
cdef struct Card:
    Py_ssize_t pid
    char *home
    char *source
    Block *outgoing

cdef int pull(Ring ring, Call call) except -1
