"""Repeat something many times, and print how much each PE has grown since the first tenth.

A leak shows in each third of the rest, while MPI's pools grow in rare steps. So for memory,
the third with the least growth stands for all.
"""

import ctypes
import gc
import json
import os
import re
import sys
from pathlib import Path

import numpy as np
from mpi4py import MPI

import pyshmem


class MallocInfo(ctypes.Structure):
    NAMES = "arena ordblks smblks hblks hblkhd usmblks fsmblks uordblks fordblks keepcost"
    _fields_ = tuple((name, ctypes.c_size_t) for name in NAMES.split())


def kilobytes():
    """Add malloc's blocks in use and shared pages. The resident size drifts as blocks move."""
    info = ctypes.CFUNCTYPE(MallocInfo)(("mallinfo2", ctypes.CDLL(None)))()
    shared = re.search(r"RssShmem:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return (info.uordblks + info.hblkhd) // 1024 + int(shared)


def holdings():
    gc.collect()
    sys._clear_internal_caches()  # which keep some thousand names alive
    # An MPI gives out the lowest free Fortran handle, so a leak of any moves those of new ones.
    fresh = [MPI.COMM_SELF.Dup() for _ in range(16)]
    handles = [comm.py2f() & 0xFFFFFF for comm in fresh]
    for comm in reversed(fresh):
        comm.Free()
    return {
        "kilobytes": kilobytes(),
        "objects": sys.getallocatedblocks(),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "mappings": len(Path("/proc/self/maps").read_text().splitlines()),
        "threads": len(os.listdir("/proc/self/task")),
        "communicators": max(handles),
    }


def collectives(count):
    n = pyshmem.n_pes()
    target, source, ordinary = pyshmem.zeros(4 * n), pyshmem.ones(4 * n), np.ones(8 * n)[::2]
    for turn in range(count // 10):
        pyshmem.barrier_all()
        pyshmem.broadcast(target, source, turn % n)
        pyshmem.sum_reduce(target, ordinary)
        pyshmem.sum_inscan(target, source)
        pyshmem.collect(target, source, turn % 4)
        pyshmem.fcollect(target, source, 4)
        pyshmem.alltoall(target, source)
        pyshmem.allreduce(turn)
        pyshmem.bcast(ordinary, 0)
        pyshmem.allgather(source)


def teams(count):
    for turn in range(count):
        with pyshmem.TEAM_WORLD.split_strided() as team:
            pyshmem.allreduce(turn, team=team)
            team.comm.Barrier()
            team.create_ctx()


def cycles(count):
    """Leave an array, a lock and a team for ``finalize`` to take back."""
    for turn in range(count):
        pyshmem.finalize()
        pyshmem.init()
        team = pyshmem.TEAM_WORLD.split_strided()
        team.comm.Barrier()
        pyshmem.sum_reduce(pyshmem.zeros(9999), pyshmem.full(9999, float(turn)), team=team)
        pyshmem.Lock()


def leaks(count):
    """Leak on purpose, to show that ``holdings`` sees it."""
    for _ in range(count):
        KEPT.append((MPI.COMM_SELF.Dup(), os.dup(0), pyshmem.ones(9999)))


KEPT = []

if __name__ == "__main__":
    pyshmem.init()
    for word in sys.argv[1:]:
        name, times = word.split("=")
        marks = []
        for tenths in (1, 3, 3, 3):
            globals()[name](int(times) * tenths // 10)
            marks.append(holdings())
        growth = {what: marks[-1][what] - amount for what, amount in marks[0].items()}
        growth["kilobytes"] = 3 * int(min(np.diff([mark["kilobytes"] for mark in marks])))
        os.write(1, f"{json.dumps([name, growth])}\n".encode())
