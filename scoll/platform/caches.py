# cython: language_level=3
"""The sizes of the processor's caches, from which the thresholds of copies and collectives follow.

Some thresholds decide how many steps a collective takes. So all PEs of a job ``assume`` the same
sizes: the smallest that any of them has measured.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from scoll.params import size

if TYPE_CHECKING:
    from cython.cimports.scoll.platform.caches import caches

TYPICAL = (32 << 10, 512 << 10, 16 << 20)  # where Linux does not tell, as in some virtual machines
_UNIT = 8 << 10  # so that an eighth of any size is still a whole number of lines and elements


def measure(cpus: str = "/sys/devices/system/cpu") -> tuple[int, int, int]:
    """Return a core's bytes of the first, the second and the last level, as Linux lists them."""
    found = {}
    for folder in Path(cpus, f"cpu{min(os.sched_getaffinity(0))}", "cache").glob("index*"):
        try:
            kind, level, nbytes, sharers = [
                (folder / name).read_text().strip()
                for name in ("type", "level", "size", "shared_cpu_map")
            ]
        except OSError:  # Linux leaves out what the firmware does not say
            continue
        if kind != "Instruction" and size(nbytes):
            found[int(level)] = size(nbytes), int(sharers.replace(",", ""), 16).bit_count() or 1
    if 1 not in found or 2 not in found:
        return TYPICAL
    threads = found[1][1]  # of one core
    first, second, last = [
        max(_UNIT, found[level][0] * threads // found[level][1] // _UNIT * _UNIT)
        for level in (1, 2, max(found))
    ]
    return first, max(first, second), max(first, second, last)


def assume(first: int, second: int, last: int) -> None:
    """Set the sizes, while no collective is running."""
    caches.first, caches.second, caches.last = first, second, last


assume(*TYPICAL)
