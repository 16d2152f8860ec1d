"""MPI's own collectives, for the calls in which every MPI gives NumPy's answer."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scoll.core.call import SLOTS
from scoll.core.group import Group
from scoll.core.module import Module

Array = NDArray[Any]

_PIECE = 1 << 24  # bytes of a reduction at once, which bounds the scratch that MPI takes
# Left out: sums of 8 and 16 bits saturate in Open MPI, and MPIs differ on the maximum of a NaN.
_OPS: dict[Any, str] = {np.add: "SUM", np.multiply: "PROD"}
_INTEGER_OPS = {np.bitwise_and: "BAND", np.bitwise_or: "BOR", np.bitwise_xor: "BXOR", **_OPS}
_TYPES = {"i4": "UINT32_T", "u4": "UINT32_T", "i8": "UINT64_T", "u8": "UINT64_T"}
_TYPES |= {"f4": "FLOAT", "f8": "DOUBLE"}


class Native(Module):
    """The members are known to be making the same call."""

    def __init__(self, group: Group) -> None:
        self._group = group

    def takes(self, slot: int, nbytes: int) -> bool:
        """Tell whether there is a method for this slot, and MPI's counts can hold the blocks."""
        from mpi4py import MPI

        # These calls release the GIL, which is what keeps other threads out of MPI otherwise.
        safe = self._group.world.thread_level == MPI.THREAD_MULTIPLE
        return safe and hasattr(self, SLOTS[slot]) and nbytes * self._group.size < 2**31

    def broadcast(self, target: Array, source: Array, root: int) -> None:
        at_root = self._group.rank == root
        self._group.comm.Bcast((source if at_root else target).view("u1"), root)
        if at_root and target is not source:
            target.view("u1")[:] = source.view("u1")

    def reduce(self, target: Array, source: Array, ufunc: np.ufunc) -> Any:
        from mpi4py import MPI

        op = (_OPS if source.dtype.kind == "f" else _INTEGER_OPS).get(ufunc)
        datatype = _TYPES.get(source.dtype.str[1:])
        if op is None or datatype is None:
            return NotImplemented
        step, mpi_type = _PIECE // source.itemsize, getattr(MPI, datatype)
        for start in range(0, len(source), step):
            part = slice(start, start + step)
            given = MPI.IN_PLACE if target is source else (source[part], mpi_type)
            self._group.comm.Allreduce(given, (target[part], mpi_type), getattr(MPI, op))
        return None

    def fcollect(self, target: Array, source: Array) -> None:
        from mpi4py import MPI

        given = MPI.IN_PLACE if np.may_share_memory(target, source) else source.view("u1")
        self._group.comm.Allgather(given, target.view("u1"))

    def alltoall(self, target: Array, source: Array) -> None:
        self._group.comm.Alltoall(source.view("u1"), target.view("u1"))

    alltoalls = alltoall
