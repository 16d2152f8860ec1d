cdef char *signal_word(object signal) except NULL
