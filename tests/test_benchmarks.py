"""The benchmarks run, and their sums are right. Nothing here asserts a speed."""

import sys
from dataclasses import replace

import pytest

from benchmarks import catalog, report, results
from benchmarks.catalog import SUITES
from benchmarks.results import OURS, Row
from tests import jobs

COMMAND = [sys.executable, "-m", "benchmarks"]
QUICK = ["--size", "4k", "--seconds", "0"]

WRONG_ANSWER = """
import pyshmem

pyshmem.init()
from benchmarks.harness import Side, compare, nothing

sides = {"pyshmem": Side(nothing, answer=lambda: 1), "peer": Side(nothing, answer=lambda: 2)}
compare("sum", 8, sides, 0)
"""


def row(size, ours, theirs, trip):
    return Row("reduce", size, {OURS: ours, "mpi4py": theirs}, trip=trip, suite="headline")


def cells_of(line):
    return [cell.strip() for cell in line.strip("|").split("|")]


def test_summary_gives_geometric_means_near_and_far_and_the_worst_cell():
    rows = [row(8, 1, 8, 0.06), row(8, 1, 2, 0.3), row(72_000, 4, 1, 0.3)]
    title, _, line = report.means(rows).splitlines()
    assert dict(zip(cells_of(title), cells_of(line), strict=True)) == {
        "suite": "headline",
        "peer": "mpi4py",
        "mean ×": "1.00",  # of 4 and 1/4: the cell that was timed twice counts once
        "near": "8.00 (1)",
        "far": "0.71 (2)",
        "worst ×": "0.25",
        "at": "reduce 72 kB",
    }


def test_the_headline_figures_include_the_use_of_the_arrays():
    cell = replace(row(8, 1, 8, None), with_use={OURS: 7, "mpi4py": 14})
    for text, with_use, alone in [
        (report.means([cell]), "mean ×", "call alone"),
        (report.table([cell]), "× mpi4py", "× call alone"),
        (report.worst_cells([cell]), "×", "call alone"),
    ]:
        title, _, line = text.splitlines()
        figures = dict(zip(cells_of(title), cells_of(line), strict=True))
        assert (figures[with_use], figures[alone]) == ("2.00", "8.00")


def test_repeats_keep_the_median_run_of_each_place():
    near = [row(8, 1, theirs, 0.06) for theirs in (9, 2, 3)]
    far = row(8, 1, 1, 0.3)
    assert results.merged([*near, far]) == [near[2], far]


@pytest.mark.parametrize(("text", "count"), [("24", 24), (" 72 kB", 72_000), ("1.1M", 1_100_000)])
def test_sizes_are_read_as_the_tables_write_them(text, count):
    assert catalog.byte_count(text) == count


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["headlines"], "'headlines' is not one of headline,"),
        (["--size", "0"], "--size"),
        (["--pes", "1"], "two or more PEs"),
        (["--env", "no-such-python"], "no virtual environment or interpreter"),
    ],
)
def test_bad_options_are_refused(words, message):
    result = jobs.call([*COMMAND, *words])
    assert result.returncode == 2
    assert message in result.stderr


def test_sides_with_different_answers_are_not_timed():
    job = jobs.script(WRONG_ANSWER, None)
    assert job.returncode != 0
    assert "the answer of peer differs" in job.stderr


def test_every_suite_on_one_host_runs(tmp_path):
    names = [name for name, suite in SUITES.items() if "," not in suite.layouts[0]]
    file = tmp_path / "rows.json"
    job = jobs.run(["-m", "benchmarks.coldstart", *names, *QUICK, "--json", file], 2, timeout=120)
    assert job.returncode == 0, job.stderr
    assert list(results.grouped(results.load(file), lambda row: row.suite)) == names


def test_every_suite_across_hosts_runs(tmp_path):
    names = [name for name, suite in SUITES.items() if "," in suite.layouts[0]]
    file = tmp_path / "rows.json"
    words = [
        "-m",
        "benchmarks.job",
        *names,
        *QUICK,
        "--op",
        "put",
        "fcollect",
        "own*",
        "histogram",
        "--json",
        file,
    ]
    job = jobs.run(words, 2, hosts=(1, 1))
    assert job.returncode == 0, job.stderr
    rows = results.load(file)
    assert list(results.grouped(rows, lambda row: row.suite)) == names
    (sent,) = (row for row in rows if row.unit == "kB")
    assert min(sent.values.values()) > 7  # of the 8 kB that must cross, less the barriers' noise


def test_the_command_updates_its_tables_and_plot(tmp_path):
    earlier = row(72_000, 1, 2, None)
    results.save([earlier], tmp_path / "results.json")
    result = jobs.call([*COMMAND, " Headline", "--op", "fcollect", *QUICK, "--out", tmp_path])
    assert result.returncode == 0, result.stderr
    kept, new = results.load(tmp_path / "results.json")
    assert (kept, new.label, new.layout) == (earlier, "fcollect 4 kB", "2")
    assert "| fcollect | 4 kB |" in result.stdout
    assert "reduce 72 kB" in (tmp_path / "results.md").read_text(encoding="utf-8")
    assert (tmp_path / "speedup.png").read_bytes().startswith(b"\x89PNG")
