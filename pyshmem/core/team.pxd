from libc.stdint cimport uint64_t

from scoll.call cimport Roster
from scoll.core.router cimport RouterState

# What the core knows of a team.
cdef struct TeamState:
    RouterState *router  # NULL unless the team is alive
    Roster roster
    bint active_set
    void *owner  # the TeamCore, borrowed
    uint64_t words[3]  # the buffer of the collective on scalars that is running
