"""The file in which a job's traffic is kept. docs/debugging.md has the format."""

import contextlib
import fcntl
import json
import os
import time
from pathlib import Path
from typing import Any

from pyshmem.errors import ArgumentError

FORMAT = "pyshmem-monitor"
VERSION = 1

Record = dict[str, Any]

# The fields of each level. A list has any number of entries like its one.
_NUMBER = (int, float)
_PE = {
    "pe": int,
    "world_rank": int,
    "host": str,
    "seconds": _NUMBER,
    "traffic": [{"kind": str, "peer": int, "messages": int, "bytes": int}],
    "collectives": [
        {"name": str, "component": str, "calls": int, "bytes": int, "seconds": _NUMBER}
    ],
    "waits": [{"peer": (int, type(None)), "seconds": _NUMBER}],
}
_FILE = {"cycles": [{"ended": _NUMBER, "pes": [_PE]}]}


def read(path: Path) -> list[Record]:
    """Return the cycles of a file, or raise ``ArgumentError`` if it is not one of ours."""
    with path.open("rb") as file:
        try:
            return _parse(file.read() if file.peek(1).lstrip()[:1] == b"{" else b"")
        except ArgumentError as error:
            raise ArgumentError(f"{path} {error}") from None


def add_cycle(path: Path, pes: list[Record]) -> None:
    """Add to the file if this job has written it, and else replace it.

    A job's cycles may have different first PEs and may overlap, so only the file knows them all.
    Those that ended before this process began are another job's.
    """
    with path.open("a+b") as file:
        with contextlib.suppress(OSError):  # some parallel file systems are mounted without locks
            fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        cycles, began = [], _process_start()
        with contextlib.suppress(ArgumentError):
            cycles = [cycle for cycle in _parse(file.read()) if cycle["ended"] > began]
        cycles.append({"ended": time.time(), "pes": pes})
        text = json.dumps({"format": FORMAT, "version": VERSION, "cycles": cycles})
        file.truncate(0)
        file.write(f"{text}\n".encode())


def _process_start() -> float:
    """Return the Unix time at which this process began, rounded up to the kernel's tick."""
    ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19]) + 1
    age = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return time.time() - age


def _parse(data: bytes) -> list[Record]:
    try:
        content = json.loads(data) if data else None
    except (ValueError, RecursionError) as error:
        raise ArgumentError(f"is damaged, or is not JSON: {error}") from None
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise ArgumentError("is not a monitor file; set PYSHMEM_MONITOR to have a job write one")
    _check(content, {"version": int}, "")
    if content["version"] > VERSION:
        raise ArgumentError(
            f"has format version {content['version']}, and this pyshmem reads up to {VERSION}; "
            "upgrade pyshmem"
        )
    _check(content, _FILE, "")
    return content["cycles"]


def _check(value: Any, shape: Any, where: str) -> None:
    kinds = type(shape) if isinstance(shape, dict | list) else shape
    if not isinstance(value, kinds) or (isinstance(value, _NUMBER) and not 0 <= value < 2**63):
        raise ArgumentError(f"is damaged: {where[1:]} cannot be {value!r:.40}")
    if isinstance(shape, list):
        for index, entry in enumerate(value):
            _check(entry, shape[0], f"{where}[{index}]")
    elif isinstance(shape, dict):
        for name, inner in shape.items():
            if name not in value:
                raise ArgumentError(f"is damaged: {f'{where}.{name}'[1:]} is missing")
            _check(value[name], inner, f"{where}.{name}")
