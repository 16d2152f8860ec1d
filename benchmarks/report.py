"""Rows as Markdown: a table for each job, then the means and the worst cells of all.

Where a cell's arrays are rewritten and read around each call, its figures include that use, since a
program pays for both. The call alone stands beside them.
"""

from collections.abc import Callable

from benchmarks.catalog import SUITES
from benchmarks.results import OURS, Row, bytes_text, grouped, mean_ratio, peers

WORST_CELLS = 15


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.{1 if abs(value) >= 10 else 2}f}"


def markdown(columns: dict[str, list[str]]) -> str:
    """Lay out the columns that hold anything as a table that also reads well in a terminal."""
    laid_out = []
    for title, cells in columns.items():
        if any(cells):
            width = max(3, len(title), *map(len, cells))
            numbers = all(cell[:1] in "-0123456789" for cell in cells)
            rule, pad = ("-" * (width - 1) + ":", str.rjust) if numbers else ("-", str.ljust)
            laid_out.append(
                [pad(title, width), rule.ljust(width, "-"), *(pad(c, width) for c in cells)]
            )
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*laid_out, strict=True))


def table(rows: list[Row], differences: bool = False) -> str:
    """Show every figure of the rows; with `differences`, what pyshmem adds instead of ratios."""
    alone, rows = rows, rows if differences else [row.used() for row in rows]

    def column(figure: Callable[[Row], float | None]) -> list[str]:
        return [_number(figure(row)) for row in rows]

    columns = {
        "op": [row.op for row in rows],
        "size": [bytes_text(row.size) for row in rows],
        "unit": [row.unit for row in rows],
        OURS: column(lambda row: row.values[OURS]),
    }
    for peer in peers(rows):
        columns[peer] = [_number(row.values.get(peer)) for row in rows]
        if not differences:
            columns[f"× {peer}"] = [_number(row.ratio(peer)) for row in rows]
    if differences:
        columns["extra"] = column(
            lambda r: r.values[OURS] - min(map(r.values.get, r.peers)) if r.peers else None
        )
    else:
        columns["call alone"] = [_number(r.values[OURS] if r.with_use else None) for r in alone]
        columns["× call alone"] = [_number(r.ratio() if r.with_use else None) for r in alone]
    columns["trip"] = column(lambda row: row.trip)
    columns["copy"] = column(lambda row: row.copy)
    return markdown(columns)


def _records(records: list[dict[str, str]]) -> str:
    return markdown({title: [record[title] for record in records] for title in records[0]})


def _job(row: Row) -> tuple[str, str, str]:
    return row.suite, row.layout.replace(",", "+"), row.mpi


def _timed(rows: list[Row]) -> list[Row]:
    """Keep the rows whose ratio is a speed-up."""
    return [r for r in rows if r.unit == "µs" and r.ratio() and not SUITES[r.suite].differences]


def means(rows: list[Row]) -> str:
    """Give each job's geometric mean and worst cell against each peer."""
    records = []
    for (suite, pes, mpi), job in grouped(rows, _job).items():
        for peer in peers(job):
            alone = [row for row in job if row.ratio(peer)]
            shared = [row.used() for row in alone]
            if not shared:
                continue
            worst = min(shared, key=lambda row: row.ratio(peer))
            record = {"suite": suite, "PEs": pes, "MPI": mpi, "peer": peer}
            record["mean ×"] = _number(mean_ratio(shared, peer))
            used = any(row.with_use for row in alone)
            record["call alone"] = _number(mean_ratio(alone, peer) if used else None)
            for place in ("near", "far"):
                there = [row for row in shared if row.place == place]
                record[place] = (
                    f"{_number(mean_ratio(there, peer))} ({len(there)})" if there else ""
                )
            record |= {"worst ×": _number(worst.ratio(peer)), "at": worst.label}
            records.append(record)
    return _records(records)


def worst_cells(rows: list[Row]) -> str:
    """List the cells with the lowest ratio to their best peer, with use or as a call alone."""
    records = []
    for alone in sorted(rows, key=lambda row: min(row.ratio(), row.used().ratio()))[:WORST_CELLS]:
        row = alone.used()
        best = min(row.peers, key=row.values.get)
        record = dict(zip(("suite", "PEs", "MPI"), _job(row), strict=True))
        record |= {"cell": row.label, "cores": row.place, "µs": _number(row.values[OURS])}
        record |= {"best peer": best, "×": _number(row.ratio())}
        records.append(record | {"call alone": _number(alone.ratio() if row.with_use else None)})
    return _records(records)


def summary(rows: list[Row]) -> str:
    timed = _timed(rows)
    if not timed:
        return ""
    return f"## Geometric means\n\n{means(timed)}\n\n## Worst cells\n\n{worst_cells(timed)}"


def _family(row: Row) -> str:
    name, *words = row.op.split(":")
    return f"{name}:fixed" if "fixed" in words else name


def _by_op(rows: list[Row]) -> str:
    """Give the mean of each op against each peer, where ops have several cells."""
    ops = grouped(_timed(rows), _family)
    if not 1 < len(ops) <= len(rows) / 3:
        return ""
    columns = {"op": list(ops)}
    for peer in peers(rows):
        columns[f"mean × {peer}"] = [
            _number(mean_ratio(map(Row.used, same), peer)) for same in ops.values()
        ]
        if any(row.with_use for row in rows):
            columns[f"call alone × {peer}"] = [
                _number(mean_ratio(same, peer)) for same in ops.values()
            ]
    return markdown(columns)


def document(rows: list[Row]) -> str:
    parts = []
    for (suite, pes, mpi), job in grouped(rows, _job).items():
        parts += [f"## {suite}: {SUITES[suite].about} ({pes} PEs, {mpi})"]
        parts += [table(job, SUITES[suite].differences), _by_op(job)]
    if len(rows) > 1:
        parts.append(summary(rows))
    return "\n\n".join(filter(None, parts))
