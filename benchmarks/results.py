"""What a benchmark yields: rows of figures, and their file."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import geometric_mean

OURS = "pyshmem"
NEAR = 0.27  # µs; from Python, cores that share a cache answer in about 0.13, others in about 0.47


@dataclass
class Row:
    """One cell: the same work done by pyshmem and by each peer. Smaller values are better."""

    op: str
    size: int
    values: dict[str, float]
    unit: str = "µs"
    with_use: dict[str, float] = field(default_factory=dict)  # rewriting and reading included
    trip: float | None = None  # µs for a flag to go to the other core and back
    copy: float | None = None  # µs for a local copy of as many bytes as the target holds
    suite: str = ""
    mpi: str = ""
    layout: str = ""  # PEs on each host, such as "2" or "3,1"

    @property
    def peers(self) -> list[str]:
        return [name for name in self.values if name != OURS]

    def ratio(self, peer: str | None = None) -> float | None:
        """How many times better pyshmem is than `peer`, or than the best of the peers."""
        return _ratio(self.values, [peer] if peer else self.peers)

    def used(self) -> Row:
        """Give the same cell with the rewriting and reading on the clock, where it has any."""
        return replace(self, values=self.with_use or self.values)

    @property
    def place(self) -> str:
        """Where the two cores were, if that is known."""
        return "" if self.trip is None else "near" if self.trip < NEAR else "far"

    @property
    def cell(self) -> tuple[str | int, ...]:
        return self.suite, self.mpi, self.layout, self.op, self.size, self.unit

    @property
    def label(self) -> str:
        return f"{self.op} {bytes_text(self.size)}".strip()


def _ratio(values: dict[str, float], peers: list[str]) -> float | None:
    best = min((values[peer] for peer in peers if peer in values), default=0)
    return best / values[OURS] if best > 0 and values[OURS] > 0 else None


def save(rows: Iterable[Row], path: Path) -> None:
    lines = (json.dumps(asdict(row), ensure_ascii=False) for row in rows)
    path.write_text("[\n" + ",\n".join(lines) + "\n]\n", encoding="utf-8")


def load(path: Path) -> list[Row]:
    return [Row(**fields) for fields in json.loads(path.read_text(encoding="utf-8"))]


def grouped[Item, Key](items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def middle(rows: list[Row]) -> Row:
    """Pick the row with the median ratio, so that its figures come from one run."""
    ordered = sorted(rows, key=lambda row: row.used().ratio() or -row.values[OURS])
    return ordered[(len(rows) - 1) // 2]


def merged(rows: Iterable[Row]) -> list[Row]:
    """Keep one of the rows that measure the same cell; one for near and one for far cores."""
    cells = grouped(rows, lambda row: row.cell).values()
    return [middle(same) for cell in cells for same in grouped(cell, lambda r: r.place).values()]


def mean_ratio(rows: Iterable[Row], peer: str) -> float | None:
    """Give the geometric mean over the cells. One that was timed near and far counts once."""
    cells = grouped((row for row in rows if row.ratio(peer)), lambda row: row.cell).values()
    ratios = [geometric_mean(row.ratio(peer) for row in same) for same in cells]
    return geometric_mean(ratios) if ratios else None


def peers(rows: Iterable[Row]) -> list[str]:
    return list(dict.fromkeys(peer for row in rows for peer in row.peers))


def bytes_text(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 1)):
        if size >= scale:
            return f"{size / scale:.3g} {unit}"
    return ""
