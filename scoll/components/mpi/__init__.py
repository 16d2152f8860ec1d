"""The component that runs on the group's own communicator."""

from scoll.components.mpi.module import MpiModule
from scoll.core.component import Component
from scoll.core.group import Group
from scoll.params import Param, Settings, size

LARGE_SIZE = Param(
    "SCOLL_MPI_LARGE_SIZE", size, 128 << 10, "bytes in a block from which bandwidth counts most"
)
NATIVE_SIZE = Param(
    "SCOLL_MPI_NATIVE_SIZE", size, 8 << 20, "bytes in a block from which MPI's collectives run"
)


class Mpi(Component):
    """MPI on the group's communicator: messages for small blocks, its collectives for large."""

    name = "mpi"
    default_priority = 77
    default_np = 2
    params = (LARGE_SIZE, NATIVE_SIZE)

    def query(self, group: Group, settings: Settings) -> MpiModule:
        return MpiModule(group, settings[LARGE_SIZE], settings[NATIVE_SIZE])
