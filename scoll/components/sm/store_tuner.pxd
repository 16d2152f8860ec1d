cdef struct StoreTuner:
    bint streaming
    bint probing
    int calls
    int windows
    int patience
    double quickest
    double usual

cdef bint choice(StoreTuner *tuner) noexcept nogil
cdef void learn(StoreTuner *tuner, double cost) noexcept nogil
cdef void favour_streaming(StoreTuner *tuner) noexcept nogil
