"""The built-in components."""

from scoll.components.basic import Basic
from scoll.components.hier import Hier
from scoll.components.mpi import Mpi
from scoll.components.self import Self
from scoll.components.sm import Sm

BUILT_IN = (Self, Sm, Hier, Mpi, Basic)
