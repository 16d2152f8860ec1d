"""How much memory this machine, and the limits on this process, can still give."""

import mmap
import os
import resource

from scoll.platform import cgroup

_ADDRESS_SPACE = 1 << 45  # a quarter of what a process has on x86-64


def installed() -> int:
    """Return the bytes of physical memory."""
    return os.sysconf("SC_PHYS_PAGES") * mmap.PAGESIZE


def addressable() -> int:
    """Return how many bytes the shared segment with all the heaps of a node may have.

    It leaves half of ``ulimit -v`` to the program. To the kernel it is a file, so that
    ``ulimit -f`` binds it too.
    """
    return min(_limit(resource.RLIMIT_AS) // 2, _limit(resource.RLIMIT_FSIZE), _ADDRESS_SPACE)


def available() -> int:
    """Return the bytes that can still be touched without waking the out-of-memory killer."""
    with open("/proc/meminfo") as file:
        kibibytes = {words[0]: int(words[1]) for words in map(str.split, file)}
    free = 1024 * (kibibytes["MemAvailable:"] + kibibytes["SwapFree:"])
    return min([free, *cgroup.memory_room()])


def _limit(kind: int) -> int:
    limit = resource.getrlimit(kind)[0]
    return 2**63 if limit == resource.RLIM_INFINITY else limit
