"""Time pyshmem beside its peers, and print the figures as Markdown."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benchmarks import catalog, report, results
from benchmarks.catalog import SUITES
from benchmarks.results import Row

ROOT = Path(__file__).resolve().parent.parent


def suite_name(text: str) -> str:
    name = text.strip().lower()
    if name not in [*SUITES, "all", "none"]:
        raise argparse.ArgumentTypeError(f"{text!r} is not one of {', '.join(SUITES)}, all, none")
    return name


def interpreter(text: str) -> str:
    found = shutil.which(Path(text, "bin", "python") if Path(text).is_dir() else text)
    if found is None:
        raise argparse.ArgumentTypeError(f"{text!r} is no virtual environment or interpreter")
    return os.path.abspath(found)


def layout(text: str) -> str:
    counts = text.replace(" ", "").replace("+", ",")
    if not re.fullmatch(r"[1-9]\d*(,[1-9]\d*)*", counts) or counts == "1":
        raise argparse.ArgumentTypeError(f"{text!r}: expected two or more PEs, as in 4 or 3,1")
    return counts


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:10} {s.about}" for name, s in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", type=suite_name, default=["headline"], help="or all, or none")
    add("--env", nargs="+", type=interpreter, default=[sys.executable], help="one for each MPI")
    catalog.add_cell_options(parser)
    add("--pes", nargs="+", type=layout, help="PEs on each host, such as 4 or 3,1")
    add("--repeat", type=int, default=1, help="run each job this often, and take medians")
    add("--timeout", type=float, default=300, help="seconds after which a job is ended")
    add("--brief", action="store_true", help="print only the means and the worst cells")
    add("--out", type=Path, help="folder whose results.json, results.md and speedup.png to update")
    return parser.parse_args()


@cache
def has_shmem4py(python: str) -> bool:
    probe = "import importlib.util as u, sys; sys.exit(not u.find_spec('shmem4py'))"
    return subprocess.call([python, "-c", probe]) == 0


def plan(args: argparse.Namespace) -> Iterator[tuple[str, str, str]]:
    """List the interpreter, suite and layout of each job. ``all`` leaves out what adds nothing."""
    for name, suite in SUITES.items():
        pythons = args.env if name in args.suites else []
        if "all" in args.suites and not pythons:
            pythons = [p for p in args.env if suite.shmem4py or not has_shmem4py(p)] or args.env
            pythons = pythons[:1] if suite.any_mpi else pythons
        for python in pythons:
            for pes in args.pes or suite.layouts:
                yield python, name, pes


def run_job(python: str, name: str, pes: str, args: argparse.Namespace) -> tuple[list[Row], int]:
    """Return the rows that a job finished, and its exit status."""
    path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "rows.json")
        results.save([], file)
        command = ["timeout", "--foreground", "--kill-after=5", str(args.timeout)]
        command += [python, "-m", "benchmarks.launch", pes, name, "--json", str(file)]
        status = subprocess.call(
            command + catalog.cell_options(args),
            env=os.environ | {"PYTHONPATH": path},
            stdin=subprocess.DEVNULL,
            stdout=sys.stderr,
        )
        rows = results.load(file)
    outcome = {0: "", 124: ", TIMED OUT"}.get(status, f", FAILED with status {status}")
    if rows and rows[0].layout != pes:
        status, outcome = 1, f", FAILED: the launcher placed the PEs as {rows[0].layout}"
    seconds, mpi = time.monotonic() - began, rows[0].mpi if rows else python
    print(f"{name}, {pes} PEs, {mpi}: {len(rows)} cells, {seconds:.1f} s{outcome}", file=sys.stderr)
    return rows, status


def update(folder: Path, rows: list[Row]) -> list[Row]:
    """Replace these cells in the folder's results, and draw everything in it again."""
    folder.mkdir(parents=True, exist_ok=True)
    file = folder / "results.json"
    cells = results.grouped(results.load(file) if file.exists() else [], lambda row: row.cell)
    cells |= results.grouped(rows, lambda row: row.cell)
    rows = [row for same in cells.values() for row in same]
    results.save(rows, file)
    (folder / "results.md").write_text(report.document(rows) + "\n", encoding="utf-8")
    return rows


def main() -> int:
    args = arguments()
    rows, failed = [], False
    for job in plan(args):
        repeats = [run_job(*job, args) for _ in range(args.repeat)]
        failed |= any(status for _, status in repeats)
        new = results.merged(row for found, _ in repeats for row in found)
        rows += new
        if args.out:  # after each job, so that a sweep that is cut short keeps what it has
            update(args.out, new)
    if args.out:
        from benchmarks import plot

        stored = update(args.out, [])
        plot.draw([row for row in stored if row.suite == "headline"], args.out / "speedup.png")
        rows = stored if args.suites == ["none"] else rows
    if not rows:
        sys.exit("no cell was timed" + ("" if failed else "; check the suites and --op"))
    print(report.summary(rows) if args.brief else report.document(rows))
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
