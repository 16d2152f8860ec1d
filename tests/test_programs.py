"""Whole programs: each way of starting, and sizes that need a job of their own."""

import sys

import pytest

from tests import hosts, jobs, launcher

WORK = """
me, n = pyshmem.my_pe(), pyshmem.n_pes()
a = pyshmem.zeros(1, int)
pyshmem.p(a, me + 1, (me + 1) % n)
pyshmem.barrier_all()
with pyshmem.TEAM_WORLD.split_strided(n - 1, -1) as team:
    assert team.comm.rank == n - 1 - me
    everyone = pyshmem.allgather(a, team).tolist()
if me == 0:
    print(everyone)
"""
STARTS = {
    "mpi4py first": f"""
from mpi4py import MPI
import pyshmem
pyshmem.init()
{WORK}
pyshmem.finalize()
assert MPI.COMM_WORLD.allreduce(1) == n
""",
    "mpi4py later, and no finalize": f"""
import sys
from pyshmem import CTX_DEFAULT, TEAM_WORLD
import pyshmem
assert "mpi4py.MPI" not in sys.modules and not pyshmem.query_initialized()
pyshmem.init()
from mpi4py import MPI
assert TEAM_WORLD.my_pe() == MPI.COMM_WORLD.rank and CTX_DEFAULT.get_team() == TEAM_WORLD
{WORK}
""",
    "mpi4py with one thread": f"""
import mpi4py
mpi4py.rc.thread_level = "single"
from mpi4py import MPI
import pyshmem
assert pyshmem.init_thread(pyshmem.THREAD_MULTIPLE) < pyshmem.THREAD_MULTIPLE
{WORK}
""",
    "session": f"""
import mpi4py
mpi4py.rc.initialize = False
from mpi4py import MPI
import pyshmem
session = MPI.Session.Init()
world = MPI.Group.Create_from_session_pset(session, "mpi://WORLD")
comm = MPI.Intracomm.Create_from_group(world.Incl([2, 0, 1]))
for _ in range(2):
    pyshmem.init(comm)
    assert pyshmem.my_pe() == comm.rank
    pyshmem.finalize()
pyshmem.init(comm)
{WORK}
pyshmem.finalize()
assert not MPI.Is_initialized()
comm.Free()
session.Finalize()
""",
}


def assert_prints(job, expected):
    assert (job.returncode, job.stdout.strip()) == (0, expected), job.stderr


@pytest.mark.parametrize("start", STARTS)
def test_ways_to_start(start):
    if start == "session" and launcher.kind() == "openmpi4":
        pytest.skip("Open MPI 4 has no sessions")
    assert_prints(jobs.script(STARTS[start], 3), "[2, 1, 3]")


def test_plain_python_is_one_pe():
    assert_prints(jobs.script(f"import pyshmem\npyshmem.init()\n{WORK}", None), "[1]")


HUGE = """
import os
import numpy as np
import pyshmem

COUNT = 2**31 + 8

def check(a, value):
    assert a[-1] == value + 1 and a[:-1].min() == a[:-1].max() == value

def fill(a, value):
    a[:], a[-1] = value, value + 1

for value, choice in enumerate(["sm,self", "mpi,self"]):
    os.environ["SCOLL"] = choice
    pyshmem.init()
    me, a = pyshmem.my_pe(), pyshmem.empty(COUNT, "u1")
    fill(a, 10 * me + value)
    if choice == "sm,self":
        pyshmem.barrier_all()
        if me == 0:
            pyshmem.put(a, a, 1)
        pyshmem.barrier_all()
        check(a, value)
        fill(a, 10 * me + value)
    pyshmem.broadcast(a, a, 1)
    check(a, 10 + value)
    fill(a, 20 + me)
    pyshmem.max_reduce(a, a)
    check(a, 21)
    del a
    pyshmem.finalize()
if me == 0:
    print("whole")
"""


def test_more_elements_than_a_c_int_counts():
    with open("/proc/meminfo") as meminfo:
        available = next(int(line.split()[1]) for line in meminfo if "MemAvailable" in line)
    if available < 8 << 20:
        pytest.skip("needs 8 GiB of free memory")
    assert_prints(jobs.script(HUGE, 2, timeout=120), "whole")


# After the first turn, a seccomp filter refuses process_vm_readv to one PE, as a container may.
KERNEL_COPIES = """
import ctypes, errno, platform, struct
import numpy as np
import pyshmem

def refuse():
    number = {"x86_64": 310, "aarch64": 270}[platform.machine()]
    steps = [(0x20, 0, 0, 0), (0x15, 0, 1, number), (6, 0, 0, 0x50000 | errno.EPERM)]
    steps.append((6, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    assert libc.prctl(38, 1, 0, 0, 0) == 0
    assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0

pyshmem.init()
me, n = pyshmem.my_pe(), pyshmem.n_pes()
counts = np.arange(n * n).reshape(n, n) * 3001
for turn in range(3):
    if turn == 1 and me == n - 1:
        refuse()
    sent = [np.arange(row.sum()) * n + pe + turn for pe, row in enumerate(counts)]
    parts = [np.split(data, row.cumsum())[me] for data, row in zip(sent, counts)]
    got, _ = pyshmem.alltoallv(sent[me], counts[me])
    np.testing.assert_array_equal(got, np.concatenate(parts))
    got = np.zeros(counts.sum(), int)
    pyshmem.collect(got, sent[me])
    np.testing.assert_array_equal(got, np.concatenate(sent))
    got = np.zeros((n, 9000), int)
    got[me] = sent[me][:9000]
    pyshmem.fcollect(got, got[me])
    np.testing.assert_array_equal(got, [data[:9000] for data in sent])
if me == 0:
    print("right")
"""


def test_a_copy_that_the_kernel_refuses_to_one_pe_is_staged():
    assert_prints(jobs.script(KERNEL_COPIES, 3, {"SCOLL_SM_KERNEL_SIZE": "64k"}), "right")


GIBIBYTE = """
import shutil
import pyshmem
assert shutil.disk_usage("/dev/shm").total == 64 << 20
pyshmem.init()
a = pyshmem.empty(1 << 30, "u1")
if pyshmem.my_pe() == 1:
    a[::4096] = 1
pyshmem.barrier_all()
if pyshmem.my_pe() == 0:
    print(pyshmem.ptr(a, 1)[::4096].sum())
"""


def test_a_small_dev_shm_holds_no_array_back():
    if reason := hosts.unavailable():
        pytest.skip(reason)
    mount = ["sh", "-ec", 'mount -t tmpfs -o size=64m tmpfs /dev/shm; exec "$@"', "sh"]
    job = jobs.on_head([*mount, *launcher.command(2), sys.executable, "-c", GIBIBYTE], hosts=1)
    assert_prints(job, str(1 << 18))
