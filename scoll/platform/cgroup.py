"""The limits that Linux's control groups, of version 1 or 2, put on this process."""

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")

# For each version: the file of the limit, the file of what is used, and the lines of memory.stat
# that count what the kernel drops when it needs room. Version 1's include subgroups only as total_.
_MEMORY = {
    1: (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
    2: ("memory.max", "memory.current", ("active_file", "inactive_file", "slab_reclaimable")),
}
# For each version: the files that hold the microseconds of CPU time allowed, and their period.
_CPU = {1: ("cpu.cfs_quota_us", "cpu.cfs_period_us"), 2: ("cpu.max",)}


def memory_room() -> Iterator[int]:
    """Yield the bytes that this process can still take under each memory limit that binds it."""
    for version, folder in groups("memory"):
        limit_file, used_file, droppable = _MEMORY[version]
        with contextlib.suppress(OSError, ValueError):  # this group has no limit
            limit, used = (int((folder / file).read_text()) for file in (limit_file, used_file))
            stat = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
            yield limit - used + sum(int(stat.get(line, 0)) for line in droppable)


def cpu_quotas() -> dict[int, float]:
    """Return how many cores' worth of time each group around this process may use.

    A group is named by its inode, which is the same for all of its processes, even in containers.
    """
    quotas = {}
    for version, folder in groups("cpu"):
        with contextlib.suppress(OSError, ValueError):  # this group has no quota
            words = " ".join((folder / file).read_text() for file in _CPU[version]).split()
            allowed, period = map(int, words)
            if allowed > 0:
                quotas[folder.stat().st_ino] = allowed / period
    return quotas


def groups(controller: str) -> Iterator[tuple[int, Path]]:
    """Yield the version and folder of this process's group and of each visible one around it."""
    names = {}
    for line in _lines("cgroup"):
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            names[1 if controllers else 2] = PurePosixPath(name)
    for line in _lines("mountinfo"):
        place, _, source = line.partition(" - ")
        kind, *_, options = source.split(" ")
        version = {"cgroup": 1, "cgroup2": 2}.get(kind, 0)
        if version not in names or (version == 1 and controller not in options.split(",")):
            continue
        # A container may have only its own part of the tree mounted, which starts at `root`.
        root, mount = map(_unescape, place.split(" ")[3:5])
        if names[version].is_relative_to(root):
            group = names[version].relative_to(root)
            yield from ((version, mount / each) for each in (group, *group.parents))


def _lines(name: str) -> list[str]:
    try:
        return os.fsdecode((_PROCESS / name).read_bytes()).split("\n")[:-1]
    except FileNotFoundError:  # a kernel without control groups
        return []


def _unescape(field: str) -> Path:
    """Undo the octal escapes with which mountinfo writes spaces and backslashes."""
    return Path(re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), field))
