cdef int peer_of(object pe, object ctx, object team) except -1
cdef object pointer_to(object given, int pe, str name)
cdef object remote_of(object a, int pe, object ctx)
