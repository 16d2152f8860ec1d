"""What a benchmark yields: rows of figures, and the tables and means made of them."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from statistics import geometric_mean, median
from typing import TypeVar

OURS = "pyshmem"
NEAR = 0.135  # µs; cores that share a cache answer in about 0.06, others in about 0.3

Key = TypeVar("Key")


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


def grouped(rows: Iterable[Row], key: Callable[[Row], Key]) -> dict[Key, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def merged(rows: Iterable[Row]) -> list[Row]:
    """Make one row of the rows that measure the same cell, with each side's median."""
    result = []
    for same in grouped(rows, lambda r: (r.suite, r.mpi, r.layout, r.op, r.size, r.unit)).values():
        names = dict.fromkeys(name for row in same for name in row.values)
        values = {n: median(row.values[n] for row in same if n in row.values) for n in names}
        result.append(replace(same[0], values=values))
    return result


def bytes_text(size: int) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 1)):
        if size >= scale:
            return f"{size / scale:.3g} {unit}"
    return ""


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{1 if abs(value) >= 10 else 2}f}"


def markdown(columns: dict[str, list[str]]) -> str:
    """Lay out the columns that hold anything as a table that also reads well in a terminal."""
    laid_out = []
    for title, cells in columns.items():
        if any(cells):
            width = max(3, len(title), *map(len, cells))
            rule, pad = ("-" * (width - 1) + ":", str.rjust) if laid_out else ("-", str.ljust)
            laid_out.append(
                [pad(title, width), rule.ljust(width, "-"), *(pad(c, width) for c in cells)]
            )
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*laid_out, strict=True))


def by_ratio(rows: Iterable[Row]) -> list[Row]:
    """Sort the worst cell first."""
    return sorted(rows, key=lambda row: row.ratio() or float("inf"))


def table(rows: list[Row], differences: bool = False) -> str:
    """Show every figure of the rows; with `differences`, also pyshmem's minus the best peer's."""

    def column(figure: Callable[[Row], float | None]) -> list[str]:
        return [_number(figure(row)) for row in rows]

    columns = {
        "op": [row.op for row in rows],
        "size": [bytes_text(row.size) for row in rows],
        "unit": [row.unit for row in rows],
        OURS: column(lambda row: row.values[OURS]),
    }
    for peer in _peers(rows):
        columns[peer] = [_number(row.values.get(peer)) for row in rows]
        columns[f"× {peer}"] = [_number(row.ratio(peer)) for row in rows]
    if differences:
        columns["extra"] = column(
            lambda r: r.values[OURS] - min(map(r.values.get, r.peers)) if r.peers else None
        )
    columns["× with use"] = column(lambda row: _ratio(row.with_use, row.peers))
    columns["trip"] = column(lambda row: row.trip)
    columns["copy"] = column(lambda row: row.copy)
    return markdown(columns)


def _peers(rows: list[Row]) -> list[str]:
    return list(dict.fromkeys(peer for row in rows for peer in row.peers))


def mean_ratio(rows: Iterable[Row], peer: str | None = None) -> float:
    return geometric_mean(filter(None, (row.ratio(peer) for row in rows)))


def summary(rows: list[Row]) -> str:
    """Give, for each peer, the geometric mean of the ratios of time and the worst cell."""
    lines = []
    for peer in _peers(rows):
        timed = [row for row in rows if row.unit == "µs" and row.ratio(peer)]
        if len(timed) < 2:
            continue
        worst = min(timed, key=lambda row: row.ratio(peer))
        line = f"- Against {peer}: geometric mean {mean_ratio(timed, peer):.2f}×"
        line += f" over {len(timed)} cells, worst {worst.ratio(peer):.2f}× ({worst.label})"
        places = grouped((r for r in timed if r.trip), lambda r: "near" if r.trip < NEAR else "far")
        for parts in (places, grouped(timed, lambda row: row.op.partition(":")[0])):
            if 1 < len(parts) <= len(timed) / 2:
                line += "; " + ", ".join(f"{k} {mean_ratio(v, peer):.2f}" for k, v in parts.items())
        lines.append(line)
    return "\n".join(lines)
