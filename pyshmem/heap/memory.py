"""How much memory this machine, and this process's control group, can still give."""

import mmap
import os
import resource
from collections.abc import Iterator

_ADDRESS_SPACE = 1 << 45  # a quarter of what a process has on x86-64

# For each version of control groups: its mount, and the files of the limit and of what is used.
_GROUP_FILES = {
    "": ("/sys/fs/cgroup", "memory.max", "memory.current", "file"),
    "memory": ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "cache"),
}


def installed() -> int:
    """Return the bytes of physical memory."""
    return os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE


def addressable() -> int:
    """Return how many bytes of addresses the heaps of a node may take in each process."""
    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return _ADDRESS_SPACE if limit == resource.RLIM_INFINITY else min(limit // 2, _ADDRESS_SPACE)


def available() -> int:
    """Return the bytes that can still be touched without waking the out-of-memory killer."""
    info = _table("/proc/meminfo")
    return min([1024 * (info["MemAvailable:"] + info["SwapFree:"]), *_room_in_groups()])


def _room_in_groups() -> Iterator[int]:
    for line in _read("/proc/self/cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers not in _GROUP_FILES:
            continue
        mount, limit_file, used_file, cached = _GROUP_FILES[controllers]
        parts = name.rstrip("/").split("/")
        for depth in range(len(parts)):  # any enclosing group may have the limit
            folder = mount + "/".join(parts[: depth + 1])
            try:
                limit, used = (int(_read(f"{folder}/{file}")) for file in (limit_file, used_file))
                stat = _table(f"{folder}/memory.stat")
            except (OSError, ValueError):  # not mounted here, or without a limit
                continue
            yield limit - used + stat.get(cached, 0) - stat.get("shmem", 0)


def _table(path: str) -> dict[str, int]:
    return {words[0]: int(words[1]) for words in map(str.split, _read(path).splitlines())}


def _read(path: str) -> str:
    with open(path) as file:
        return file.read()
