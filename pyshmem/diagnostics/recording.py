"""The file in which a job's traffic is kept. docs/debugging.md has the format."""

import contextlib
import fcntl
import json
import os
import re
import time
from io import BufferedRandom, BufferedReader
from pathlib import Path
from typing import Any

from pyshmem.errors import ArgumentError, ConfigError

FORMAT = "pyshmem-monitor"
VERSION = 1

_FOREIGN = "which exists and is not a monitor file; name another file, or delete it"
_OUR_START = re.compile(rb'{\s*"format":\s*"%s"' % FORMAT.encode())
_BEFORE_TEXT = b"\xef\xbb\xbf\xff\xfe\0 \t\r\n"  # byte order marks and white space

Record = dict[str, Any]

# The fields that a file must have, with their types. [X] stands for a list of any number of X.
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
            return _parse(_contents(file))
        except ArgumentError as error:
            raise ArgumentError(f"{path} {error}") from None


def locate(name: str) -> Path:
    """Return the file that a user means by ``name``, wherever the program goes later."""
    return Path(os.path.expanduser(name)).absolute()


def obstacle(name: str) -> str | None:
    """Name the file and say why a job must not record in it, or return None if it may."""
    path = locate(name)
    if not os.path.exists(path):
        usable = os.path.isdir(path.parent) and os.access(path.parent, os.W_OK)
    elif usable := os.path.isfile(path) and os.access(path, os.R_OK | os.W_OK):
        with path.open("rb") as file:
            if not _replaceable(file):
                return f"{path}, {_FOREIGN}"
    return None if usable else f"{path}; name an ordinary file in a folder that exists"


def add_cycle(path: Path, pes: list[Record]) -> None:
    """Add to the file if this job has written it, and replace it if an earlier job has.

    A job's cycles may have different first PEs and may overlap, so only the file knows them all.
    Those that ended before this process began are another job's.
    """
    with path.open("a+b") as file:
        with contextlib.suppress(OSError):  # some parallel file systems are mounted without locks
            fcntl.flock(file, fcntl.LOCK_EX)
        if not _replaceable(file):  # the program itself may have written it since init
            raise ConfigError(f"PYSHMEM_MONITOR: PE 0 cannot write {path}, {_FOREIGN}")
        cycles, began = [], _process_start()
        with contextlib.suppress(ArgumentError):
            cycles = [cycle for cycle in _parse(_contents(file)) if cycle["ended"] > began]
        cycles.append({"ended": time.time(), "pes": pes})
        text = json.dumps({"format": FORMAT, "version": VERSION, "cycles": cycles})
        file.truncate(0)
        file.write(f"{text}\n".encode())


def _contents(file: BufferedReader | BufferedRandom) -> bytes:
    """Read a file if it starts as a JSON object does. Any other may be huge, and gives b""."""
    return file.read() if file.peek(1).lstrip(_BEFORE_TEXT)[:1] == b"{" else b""


def _replaceable(file: BufferedReader | BufferedRandom) -> bool:
    """Tell whether a file is empty or a monitor file, even one cut short; then rewind it."""
    file.seek(0)
    try:
        if not file.peek(1) or _OUR_START.match(file.peek(1)):
            return True
        _parse(_contents(file))
    except ArgumentError:
        return False
    finally:
        file.seek(0)
    return True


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
