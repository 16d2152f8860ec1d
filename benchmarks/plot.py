"""The picture of the headline suite: speed-up over each peer by size, with the arrays' use."""

from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.results import Row, bytes_text, grouped, mean_ratio

STYLES = [("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#8c6bb1", "D"), ("#555555", "v")]


def draw(rows: list[Row], path: Path) -> None:
    rows = [row.used() for row in rows]
    ops = list(dict.fromkeys(row.op for row in rows if row.size))
    if not ops:
        return
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    panels = figure.subplots(1, len(ops), sharex=True, sharey=True, squeeze=False)[0]
    jobs = grouped(rows, lambda row: (row.mpi, row.layout))
    for number, ((mpi, layout), job) in enumerate(sorted(jobs.items())):
        peer = "shmem4py" if "shmem4py" in job[0].values else "mpi4py"
        colour, marker = STYLES[number % len(STYLES)]
        label = f"{peer} on {mpi}\nmean {mean_ratio(job, peer):.1f}× at {layout} PEs"
        for panel, op in zip(panels, ops, strict=True):
            cells = grouped((row for row in job if row.op == op), lambda row: row.size)
            sizes = sorted(cells)
            ratios = [mean_ratio(cells[size], peer) for size in sizes]
            panel.plot(sizes, ratios, color=colour, marker=marker, markersize=3.5, label=label)
    for panel, op in zip(panels, ops, strict=True):
        panel.set(
            title=op.replace(":fixed", ", fixed root"),
            xscale="log",
            yscale="log",
            xlabel="block size",
        )
        panel.axhline(1, color="black", linewidth=1)
        panel.grid(color="0.9")
        panel.minorticks_off()
        panel.spines[["top", "right"]].set_visible(False)
        panel.xaxis.set_major_formatter(lambda size, _: bytes_text(size))
    first = panels[0]
    low, high = first.get_ylim()
    ticks = [tick for tick in (0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200) if low <= tick <= high]
    first.set_yticks(ticks, [f"{tick}×" for tick in ticks])
    first.set_xticks([10, 1e3, 1e5, 1e7])
    first.set_ylabel("peer's time / pyshmem's time,\nwith writing and reading the arrays")
    legend = first.get_legend_handles_labels()
    figure.legend(*legend, loc="outside lower center", ncols=4, frameon=False, fontsize=9)
    figure.savefig(path, dpi=130)
