"""Host lists as people and schedulers write them, and the placing of PEs on them."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pyshmem.errors import LaunchError

MAX_HOSTS = 10_000
MAX_PES = 1_000_000
_MAX_FILE = 16 * 2**20

# A name never starts with "-", and holds nothing that a remote shell would act on.
_NAME = re.compile(r"\w[\w.@-]{0,252}", re.ASCII)
_WORD = re.compile(r"(?:\[[^\[\]]*\]|[^\s,;])+")
_FORMS = "write a, a:4, a slots=4 or a[01-08]:4"


class Hosts(NamedTuple):
    """The slots of each host, in order. They are a limit only if the list ``counted`` them."""

    slots: dict[str, int]
    origin: str
    counted: bool


def count(text: str, origin: str) -> int:
    """Parse a number of PEs or slots."""
    if not re.fullmatch(r"\s*[0-9]{1,7}\s*", text) or not 1 <= int(text) <= MAX_PES:
        raise LaunchError(f"{origin}: {text!r} is not a whole number from 1 to {MAX_PES}")
    return int(text)


def read(path: str) -> Hosts:
    """Read a host file of MPICH, Open MPI or a scheduler."""
    try:
        with open(os.path.expanduser(path), encoding="utf-8-sig") as file:
            text = file.read(_MAX_FILE + 1)
    except OSError as error:
        raise LaunchError(f"cannot read the host file {path}: {error.strerror}") from None
    except UnicodeError:
        raise LaunchError(f"the host file {path} is not UTF-8 text") from None
    if len(text) > _MAX_FILE:
        raise LaunchError(f"the host file {path} is larger than {_MAX_FILE // 2**20} MiB")
    return parse(text, path)


def parse(text: str, origin: str) -> Hosts:
    """Parse hosts, each with or without a count. The slots of one that is repeated add up."""
    slots: Counter[str] = Counter()
    spelling: dict[str, str] = {}  # DNS ignores case, but Slurm does not
    counted = False
    mentions = 0
    lines = text.splitlines()
    for number, line in enumerate(lines, 1):
        where = f"{origin}, line {number}" if len(lines) > 1 else origin
        for pattern, given in _entries(line, where):
            counted |= given is not None
            for name in expand(pattern, where):
                slots[spelling.setdefault(name.lower(), name)] += given or 1
                mentions += 1
            if len(slots) > MAX_HOSTS or mentions > MAX_PES:
                raise LaunchError(f"{origin} has over {MAX_HOSTS} hosts or {MAX_PES} entries")
    if not slots:
        raise LaunchError(f"{origin} names no host")
    return Hosts(dict(slots), origin, counted)


def _entries(line: str, where: str) -> list[tuple[str, int | None]]:
    """Split a line into patterns of names, each with its count if it has one."""
    line = re.sub(r" ?([:=]) ?", r"\1", " ".join(line.partition("#")[0].split()))
    entries: list[tuple[str, int | None]] = []
    for word in _WORD.findall(line):
        if re.match(r"max[-_]slots=", word, re.IGNORECASE):
            continue
        if alone := re.fullmatch(r"slots=(.*)|([0-9.]+)", word, re.IGNORECASE):
            if word.count(".") == 3:  # an address
                entries.append((word, None))
                continue
            if not entries or entries[-1][1] is not None:
                raise LaunchError(f"{where}: the count {word!r} has no host of its own; {_FORMS}")
            entries[-1] = (entries[-1][0], count(alone[2] or alone[1], where))
        else:
            pattern, colon, given = word.partition(":")
            entries.append((pattern, count(given, f"{where}: {word}") if colon else None))
    return entries


def expand(pattern: str, origin: str) -> list[str]:
    """List the names of a pattern such as ``rack[1-2]n[01-03,07]``."""
    names = [""]
    for position, part in enumerate(re.split(r"\[([^\[\]]*)\]", pattern)):
        ends: list[str] = []
        for end in _numbers(part, origin) if position % 2 else [part]:
            ends.append(end)
            if len(names) * len(ends) > MAX_HOSTS:
                raise LaunchError(f"{origin}: {pattern} is over {MAX_HOSTS} hosts")
        names = [name + end for name in names for end in ends]
        if names[-1] and not _NAME.fullmatch(names[-1]):
            break
    if not all(map(_NAME.fullmatch, names)):
        raise LaunchError(f"{origin}: {pattern[:80]!r} is not a host name; {_FORMS}")
    return names


def _numbers(ranges: str, origin: str) -> Iterator[str]:
    for piece in ranges.split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", piece.replace(" ", ""))
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise LaunchError(f"{origin}: [{ranges}] is not a range such as [01-08,12]")
        for number in range(int(match[1]), int(match[2] or match[1]) + 1):
            yield str(number).zfill(len(match[1]))


def place(hosts: Hosts, size: int | None) -> dict[str, int]:
    """Give each host its number of PEs: slots fill in order, and uncounted ones again and again."""
    total = sum(hosts.slots.values())
    size = size or total
    if hosts.counted and size > total:
        raise LaunchError(
            f"{size} PEs do not fit the {total} slots of {hosts.origin}; "
            "ask for fewer, or give more slots with --hosts NAME:COUNT,..."
        )
    rounds, rest = divmod(size, total)
    places = {}
    for name, slots in hosts.slots.items():
        extra = min(slots, rest)
        rest -= extra
        if rounds or extra:
            places[name] = rounds * slots + extra
    return places


def spell(slots: Mapping[str, int]) -> str:
    """Write hosts as every launcher takes them: ``a:4,b:2``."""
    return ",".join(f"{name}:{number}" for name, number in slots.items())
