"""Faults of MPI libraries' windows. No setting cures them here, as MPI may be running already."""

from typing import Any, NamedTuple


class Quirks(NamedTuple):
    """What the window has to work around."""

    # Open MPI's osc/rdma. Its compare-and-swap skips the lock under which its other atomics read
    # and write back. Over TCP it gets 64-bit AND, OR and XOR, and unsigned MIN and MAX, wrong. It
    # sends a message for each piece of a datatype.
    rdma: bool
    # Open MPI 4's osc/pt2pt. A local flush can hang after gets, and a call with a datatype corrupts
    # memory unless it fits one 8 kB message.
    pt2pt: bool


def find(world: Any) -> Quirks:
    """Tell which faults this job's MPI has. osc/pt2pt refuses ``THREAD_MULTIPLE``."""
    from mpi4py import MPI

    vendor, version = MPI.get_vendor()
    pt2pt = vendor == "Open MPI" and version < (5,) and world.thread_level < MPI.THREAD_MULTIPLE
    return Quirks(rdma=vendor == "Open MPI" and not pt2pt, pt2pt=pt2pt)
