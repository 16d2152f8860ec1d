"""Show who waited for whom and who sent what, from a file that PYSHMEM_MONITOR named."""

import argparse
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from pyshmem.diagnostics import recording
from pyshmem.diagnostics.tables import layout
from pyshmem.errors import ArgumentError, ConfigError

_MOST_NAMED = 3  # ranks in the column "for whom"
_MOST_CELLS = 128  # along a side of the picture; beyond that, neighbouring ranks share a cell


class Totals:
    """The sums over a file's cycles, by ``COMM_WORLD`` rank."""

    def __init__(self, cycles: list[recording.Record]) -> None:
        self.cycles = len(cycles)
        self.hosts: dict[int, str] = {}
        self.seconds: dict[int, float] = defaultdict(float)
        self.waits: dict[int, dict[int | None, float]] = defaultdict(lambda: defaultdict(float))
        self.flow: Counter[tuple[int, int]] = Counter()  # bytes, by where they left and arrived
        self.traffic: dict[str, Counter[str]] = defaultdict(Counter)
        self.collectives: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for cycle in cycles:
            for pe in cycle["pes"]:
                self._add(pe["world_rank"], pe)

    def _add(self, rank: int, pe: recording.Record) -> None:
        self.hosts[rank] = pe["host"]
        self.seconds[rank] += pe["seconds"]
        for wait in pe["waits"]:
            self.waits[rank][wait["peer"]] += wait["seconds"]
        for entry in pe["traffic"]:
            pair = (rank, entry["peer"])
            self.flow[pair[::-1] if entry["kind"] == "get" else pair] += entry["bytes"]
            self.traffic[entry["kind"]].update(messages=entry["messages"], bytes=entry["bytes"])
        for entry in pe["collectives"]:
            figures = {name: entry[name] for name in ("calls", "bytes", "seconds")}
            self.collectives[entry["name"], entry["component"]].update(figures)

    def waits_by_pair(self) -> dict[tuple[int, int], float]:
        """Return the seconds that one rank waited for another."""
        return {
            (rank, peer): seconds
            for rank, waits in self.waits.items()
            for peer, seconds in waits.items()
            if peer is not None
        }


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument(
        "--plot", type=Path, metavar="PICTURE", help="also draw heat maps in a .png, .svg or .pdf"
    )


def main(options: argparse.Namespace) -> int:
    totals = Totals(recording.read(options.file))
    if not totals.hosts:
        raise ArgumentError(f"{options.file} has the record of no PE")
    if options.plot:
        _draw(totals, options.plot)
    counts = {"rank": len(totals.hosts), "host": len(set(totals.hosts.values()))}
    counts["init/finalize cycle"] = totals.cycles
    print(", ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts.items()))
    print(f"\nWho waited for whom (ranks of COMM_WORLD; seconds)\n{_ranks(totals)}")
    if totals.collectives:
        print(f"\nCollectives (summed over the ranks)\n{_collectives(totals)}")
    if totals.traffic:
        print(f"\nTraffic\n{_traffic(totals)}")
    return 0


def _ranks(totals: Totals) -> str:
    caused, _ = _margins(totals.waits_by_pair())
    received, sent = _margins(totals.flow)
    rows = [("rank", "host", "ran", "waited", "for whom", "held up others", "sent", "received")]
    for rank, host in sorted(totals.hosts.items()):
        waits = totals.waits[rank]
        longest = sorted(waits.items(), key=lambda wait: -wait[1])[:_MOST_NAMED]
        whom = [f"{'any' if peer is None else peer} ({s:.3f})" for peer, s in longest if s >= 5e-4]
        rows.append(
            (
                str(rank),
                host,
                f"{totals.seconds[rank]:.3f}",
                f"{sum(waits.values()):.3f}",
                ", ".join(whom) or "-",
                f"{caused[rank]:.3f}",
                _size(sent[rank]),
                _size(received[rank]),
            )
        )
    return layout(rows, right={0, 2, 3, 5, 6, 7})


def _margins(pairs: Mapping[tuple[int, int], float]) -> list[dict[int, float]]:
    """Sum by the second rank of each pair, and by the first."""
    by_second: dict[int, float] = defaultdict(float)
    by_first: dict[int, float] = defaultdict(float)
    for (first, second), amount in pairs.items():
        by_first[first] += amount
        by_second[second] += amount
    return [by_second, by_first]


def _collectives(totals: Totals) -> str:
    longest = sorted(totals.collectives.items(), key=lambda item: -item[1]["seconds"])
    rows = [
        (*key, f"{n['calls']:,}", _size(n["bytes"]), f"{n['seconds']:.3f}") for key, n in longest
    ]
    return layout([("call", "component", "calls", "sent", "seconds"), *rows], right={2, 3, 4})


def _traffic(totals: Totals) -> str:
    kinds = sorted(totals.traffic.items())
    rows = [(kind, f"{n['messages']:,}", _size(n["bytes"])) for kind, n in kinds]
    return layout([("kind", "messages", "bytes"), *rows], right={1, 2})


def _size(nbytes: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if nbytes < 999.5:
            return f"{nbytes:.3g} {unit}"
        nbytes /= 1000
    return f"{nbytes:,.2f} TB"


def _draw(totals: Totals, path: Path) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise ConfigError("--plot needs matplotlib, which the extra 'plot' installs") from None
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise ArgumentError(f"--plot {path}: the name must end in .png, .svg or .pdf")
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    _heat_map(left, totals, totals.flow, "Blues", "B")
    left.set(title="Traffic", ylabel="from rank", xlabel="to rank")
    _heat_map(right, totals, totals.waits_by_pair(), "Oranges", "s")
    right.set(title="Waiting", ylabel="rank that waited", xlabel="for rank")
    figure.savefig(path, dpi=100)


def _heat_map(
    axes: Any, totals: Totals, pairs: Mapping[tuple[int, int], float], colours: str, unit: str
) -> None:
    from matplotlib.ticker import EngFormatter, MaxNLocator

    ranks = 1 + max([*totals.hosts, *map(max, pairs)])
    share = -(-ranks // _MOST_CELLS)
    cells = np.zeros([-(-ranks // share)] * 2)
    for (row, column), amount in pairs.items():
        cells[row // share, column // share] += amount
    edge = len(cells) * share - 0.5
    image = axes.imshow(
        np.ma.masked_equal(cells, 0),  # so that a little differs from nothing
        cmap=colours,
        vmin=0,
        vmax=cells.max() or 1,
        extent=(-0.5, edge, edge, -0.5),
        interpolation="nearest",
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    label = f"sum over {share} × {share} ranks" if share > 1 else ""
    axes.figure.colorbar(image, format=EngFormatter(unit), label=label)
