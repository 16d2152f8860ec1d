"""One process as the last PE of a huge job: ``python -m benchmarks.simulated 100000``.

The library runs unchanged on a communicator that only claims to be large. The other PEs act like
this one: each message that it sends comes back as its peer's. So a put lands in its own heap.
It is alone on its node. The figures leave out what MPI and the network would take in such a job.
"""

import argparse
import ctypes
import json
import os
import pickle
import time
from ctypes import c_char_p, c_int, c_size_t, c_void_p, py_object

import numpy as np
from mpi4py import MPI

import pyshmem
from benchmarks.coldstart import megabytes
from scoll import selection
from scoll.platform import mpi_library

Post = ctypes.CFUNCTYPE(c_int, c_void_p, c_int, c_size_t, c_int, c_int, c_size_t, c_void_p)
PACKET_TAG = 0  # such a message begins with the number of its sender
NO_PLUGINS = pickle.dumps(())


class Group:
    """Stands for an MPI group in which this process has the rank ``rank``."""

    def __init__(self, rank):
        self.rank = rank

    def Get_rank(self):
        return self.rank

    def Incl(self, ranks):
        return Group(ranks.index(self.rank))

    def Range_incl(self, ranges):
        ((first, _, step),) = ranges
        return Group((self.rank - first) // step)

    def Free(self):
        pass


class Job(MPI.Intracomm):
    """A communicator of one process, which answers like one of ``len(nodes)``."""

    @classmethod
    def make(cls, nodes):
        job = cls(MPI.COMM_SELF.Dup())
        job.nodes = nodes
        return job

    def Get_size(self):
        return len(self.nodes)

    def Get_rank(self):
        return len(self.nodes) - 1

    def Dup(self):
        return Job.make(self.nodes)

    def Split(self, color, key):
        return MPI.COMM_SELF.Dup()

    def Get_group(self):
        return Group(self.Get_rank())

    def Create_group(self, group, tag):
        return MPI.COMM_SELF.Dup()

    def Allgather(self, own, table):
        table[:] = self.nodes if own == self.Get_rank() else own

    def Allgatherv(self, *_):
        raise AssertionError("objects were gathered from the whole job")

    def Bcast(self, data, root):
        if isinstance(data, bytearray):
            data[:] = NO_PLUGINS
        else:
            data[...] = len(NO_PLUGINS)

    def issend(self, item, _, tag):
        return super().issend(item, 0, tag)


def reflect_messages():
    """Have compiled code send to this process and receive from it, whichever peer it names."""
    pointer_in = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)
    name_of = ctypes.PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
    capsule = mpi_library.__pyx_capi__["mpi"]
    address = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name_of(capsule))
    names = mpi_library._NAMES.split()
    table = (c_size_t * len(names)).from_address(address)

    def reflected(real):
        def post(data, count, datatype, peer, tag, comm, request):
            if tag == PACKET_TAG:
                c_int.from_address(data).value = peer
            return real(data, count, datatype, 0, tag, comm, request)

        return Post(post)

    mpi_library.load()
    posts = {name: reflected(Post(table[names.index(name)])) for name in ("Isend", "Irecv")}

    def load():
        for name, post in posts.items():
            table[names.index(name)] = ctypes.cast(post, c_void_p).value

    mpi_library.load = load


def stages(comm):
    """Do one stage after the other, and yield its name once it is over."""
    n = comm.Get_size()
    pyshmem.init(comm)
    assert (pyshmem.my_pe(), pyshmem.n_pes()) == (n - 1, n)
    yield "init"
    pyshmem.barrier_all()
    yield "first barrier"
    team = pyshmem.TEAM_WORLD.split_strided((n - 1) % 3, 3)
    assert team.translate_pe(team.my_pe(), pyshmem.TEAM_WORLD) == n - 1
    yield "split"
    assert pyshmem.allreduce(7, "max", team=team) == 7
    yield "its first reduction"
    words = pyshmem.zeros(100, np.int64)
    yield "allocation"
    with pyshmem.Lock():
        pass
    yield "lock"
    peers = np.linspace(0, n - 2, len(words)).astype(int)
    for index, pe in enumerate(peers):
        pyshmem.p(words[index : index + 1], pe, pe)
    pyshmem.quiet()
    assert (words == peers).all()
    yield "100 puts and quiet"
    pyshmem.finalize()
    yield "finalize"


def measure(pes, per_node):
    """Return each stage's milliseconds, and the MB by which memory has grown at its peak so far."""
    nodes = np.arange(pes, dtype=np.int32) // per_node * per_node
    nodes[-1] = pes - 1
    figures, resident = {}, megabytes("status", "VmRSS")
    began = time.perf_counter()
    for stage in stages(Job.make(nodes)):
        took, grown = 1e3 * (time.perf_counter() - began), megabytes("status", "VmHWM") - resident
        figures[stage] = {"ms": round(took, 2), "MB": round(grown, 1)}
        began = time.perf_counter()
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pes", type=int)
    parser.add_argument("--per-node", type=int, default=128, help="PEs on each of the other nodes")
    options = parser.parse_args()
    # The thread would need the GIL for the functions above, while it holds the transport's locks.
    os.environ["PYSHMEM_PROGRESS_THREAD"] = "0"
    reflect_messages()
    measure(200, options.per_node)  # which pays for imports, and for MPI's own first uses
    figures = measure(options.pes, options.per_node)
    assert selection.installed.cache_info().currsize == 0, "a PE other than 0 looked for plug-ins"
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
