cdef struct Chooser:
    bint streaming
    bint probing
    int calls
    int windows
    int patience
    double quickest
    double usual

cdef bint choice(Chooser *chooser) noexcept
cdef void learn(Chooser *chooser, double cost) noexcept
cdef void favour_streaming(Chooser *chooser) noexcept
