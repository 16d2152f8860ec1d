"""The collectives by which PEs start, before there is any group. They block inside MPI.

mpi4py's own calls for Python objects need ``COMM_SELF``, which an MPI session lacks.
"""

from __future__ import annotations

import pickle
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from mpi4py import MPI


def least(comm: MPI.Intracomm, *numbers: int) -> list[int]:
    """Return the smallest value that any rank gave, for each of some 64-bit numbers."""
    from mpi4py import MPI

    found = np.empty(len(numbers), np.int64)
    comm.Allreduce(np.array(numbers, np.int64), found, MPI.MIN)
    return [int(number) for number in found]


def first_with(comm: MPI.Intracomm, condition: object) -> int | None:
    """Return the lowest rank that gave something true, if any did."""
    (rank,) = least(comm, comm.Get_rank() if condition else comm.Get_size())
    return rank if rank < comm.Get_size() else None


def table(comm: MPI.Intracomm, number: int) -> NDArray[np.int32]:
    """Return every rank's number, in four bytes each."""
    numbers = np.empty(comm.Get_size(), np.int32)
    comm.Allgather(np.array(number, np.int32), numbers)
    return numbers


def broadcast(comm: MPI.Intracomm, item: Any, root: int) -> Any:
    """Return the root's item."""
    own = pickle.dumps(item) if comm.Get_rank() == root else b""
    length = np.array(len(own), np.int64)
    comm.Bcast(length, root)
    data = bytearray(own.ljust(int(length)))
    comm.Bcast(data, root)
    return pickle.loads(data)


def allgather(comm: MPI.Intracomm, item: Any) -> list[Any]:
    """Return every rank's item. That is too dear for a whole job: use it within a machine."""
    own = pickle.dumps(item)
    lengths = table(comm, len(own))
    joined = np.empty(lengths.sum(), np.uint8)
    comm.Allgatherv(own, (joined, lengths.tolist()))
    return [pickle.loads(part.data) for part in np.split(joined, lengths.cumsum()[:-1])]
