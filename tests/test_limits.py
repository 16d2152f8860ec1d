"""Limits on a process: ``ulimit``, control groups, and what a build of Python may lack."""

import os
import re
import time

import pytest

from scoll.platform import cgroup
from tests import jobs

UNDER_ULIMIT = """
import resource
import pyshmem
from mpi4py import MPI  # which has files of its own

resource.setrlimit(resource.RLIMIT_FSIZE, ({limit}, {limit}))
pyshmem.init()
a = pyshmem.full(1 << 20, pyshmem.my_pe())
print(f"got {{pyshmem.g(a[-1:], 2)}};")
"""


@pytest.mark.parametrize("limit", [10_000_000 * 1024, 200_000_001])
def test_the_default_heap_fits_a_limit_on_file_size(limit):
    job = jobs.script(UNDER_ULIMIT.format(limit=limit), 3)
    assert (job.returncode, job.stdout.count("got 2;")) == (0, 3), job.stderr


def test_a_heap_that_cannot_fit_it_names_the_limit():
    job = jobs.script(UNDER_ULIMIT.format(limit=200_000_000), 3, {"SHMEM_SYMMETRIC_SIZE": "1G"})
    assert job.returncode != 0
    assert "HeapError" in job.stderr and "ulimit -f allows 200,000,000 bytes" in job.stderr


def test_the_source_uses_nothing_that_conda_forges_pythons_lack():
    """They are built against an old C library, whatever the one that they run with."""
    lacking = re.compile(
        r"\b(os\.(memfd_create|MFD_|pidfd_open|P_PIDFD|copy_file_range|RWF_)"
        r"|signal\.pidfd_send_signal|mmap\.MADV_FREE|fcntl\.F_\w*SEAL|select\.EPOLLEXCLUSIVE)"
    )
    files = [path for top in ("pyshmem", "scoll") for path in (jobs.ROOT / top).rglob("*.py")]
    assert files
    assert [path for path in files if lacking.search(path.read_text())] == []


@pytest.fixture
def groups(tmp_path, monkeypatch):
    """Lay out the kernel's files for a process in one group of one mounted tree."""

    def make(membership, kind, root, files):
        (tmp_path / "cgroup").write_text(f"7:pids:/other\n{membership}\n")
        (tmp_path / "mountinfo").write_text(
            "1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
            f"2 1 0:2 {root} {tmp_path}/the\\040tree rw shared:9 - {kind}\n"
        )
        for name, text in files.items():
            path = tmp_path / "the tree" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
        monkeypatch.setattr(cgroup, "_PROCESS", tmp_path)

    return make


# The job's tasks are in subgroups, whose page cache shows only in the lines that start with total_.
VERSION_1 = {
    "memory.limit_in_bytes": 1000,
    "memory.usage_in_bytes": 990,
    "memory.stat": "cache 0\nshmem 0\nactive_file 0\ninactive_file 0\ntotal_cache 900\n"
    "total_shmem 200\ntotal_active_file 300\ntotal_inactive_file 400",
}
VERSION_2 = {
    "memory.max": 1000,
    "memory.current": 990,
    "memory.stat": "file 850\nshmem 200\nactive_file 250\ninactive_file 400\nslab_reclaimable 50",
    "step/memory.max": "max",
    "step/memory.current": 990,
}


@pytest.mark.parametrize("root", ["/", "/job"], ids=["on a host", "in a container"])
@pytest.mark.parametrize(
    ("membership", "kind", "files"),
    [
        ("4:memory:/job/step", "cgroup cgroup rw,memory", VERSION_1),
        ("4:hugetlb,memory:/job/step", "cgroup cgroup rw,hugetlb,memory", VERSION_1),
        ("0::/job/step", "cgroup2 cgroup2 rw", VERSION_2),
    ],
)
def test_page_cache_counts_as_room_under_a_parents_limit(groups, membership, kind, files, root):
    folder = "job/" if root == "/" else ""
    groups(membership, kind, root, {folder + name: text for name, text in files.items()})
    assert list(cgroup.memory_room()) == [710]


@pytest.mark.parametrize(
    ("membership", "kind", "files"),
    [
        (
            "2:cpu,cpuacct:/job/step",
            "cgroup cgroup rw,cpu,cpuacct",
            {"job/cpu.cfs_quota_us": 150_000, "job/cpu.cfs_period_us": 100_000}
            | {"job/step/cpu.cfs_quota_us": -1, "job/step/cpu.cfs_period_us": 100_000},
        ),
        (
            "0::/job/step",
            "cgroup2 cgroup2 rw",
            {"job/cpu.max": "150000 100000", "job/step/cpu.max": "max 100000"},
        ),
    ],
)
def test_a_cpu_quota_is_found_on_a_parent(groups, membership, kind, files):
    groups(membership, kind, "/", files)
    assert list(cgroup.cpu_quotas().values()) == [1.5]


# PE 1 is a little late for each barrier, and PE 0 tells how much of that time it ran.
WAITING = """
import os, sys, time

with open(sys.argv[1], "w") as members:
    members.write(str(os.getpid()))
import pyshmem

pyshmem.init()
began = time.process_time(), time.monotonic()
for _ in range(20):
    time.sleep(0.02 * pyshmem.my_pe())
    pyshmem.barrier_all()
if pyshmem.my_pe() == 0:
    print((time.process_time() - began[0]) / (time.monotonic() - began[1]))
"""


@pytest.fixture
def one_cores_worth():
    """Make a control group, inside this process's own, that may use the time of one core."""
    version, own = next(cgroup.groups("cpu"), (0, None))
    if not own or not os.access(own, os.W_OK):
        pytest.skip("this process may not make control groups")
    group = own / f"pyshmem-test-{os.getpid()}"
    group.mkdir()
    try:
        quota = group / ("cpu.cfs_quota_us" if version == 1 else "cpu.max")
        if not quota.exists():
            pytest.skip("a new control group gets no CPU controller here")
        quota.write_text("100000")
        yield group
    finally:
        deadline = time.monotonic() + 10  # for the job's last helpers to end
        while (group / "cgroup.procs").read_text() and time.monotonic() < deadline:
            time.sleep(0.02)
        group.rmdir()


def test_pes_that_share_a_cpu_quota_do_not_spend_it_on_waiting(one_cores_worth):
    job = jobs.run(["-c", WAITING, one_cores_worth / "cgroup.procs"], 2)
    assert job.returncode == 0, job.stderr
    assert float(job.stdout) < 0.5  # spinning takes all of it; a loaded machine only lowers this
