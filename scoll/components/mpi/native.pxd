from scoll.call cimport Call
from scoll.platform.mpi_library cimport Handle

cdef int load_handles() except -1
cdef bint takes(Call *call) noexcept nogil
cdef int run(Call *call, Handle comm) noexcept nogil
