"""``pyshmem report``. The sample is version 1's record of the known program in test_monitor."""

import json
import re
import sys
from pathlib import Path

import pytest

from pyshmem.cli import main
from pyshmem.diagnostics import recording
from tests import jobs

SAMPLE = Path(__file__).with_name("monitor-v1.json")


def report(capsys, *arguments):
    status = main(["report", *map(str, arguments)])
    out, err = capsys.readouterr()
    return status, [re.split(r"  +", line.strip()) for line in out.splitlines()], err


def changed(folder, change):
    content = json.loads(SAMPLE.read_text())
    change(content)
    (folder / "changed.json").write_text(json.dumps(content))
    return folder / "changed.json"


def first_pe(content):
    return content["cycles"][0]["pes"][0]


def test_a_file_of_version_1_stays_readable(capsys):
    status, rows, _ = report(capsys, SAMPLE)
    assert status == 0
    assert rows[0] == ["3 ranks, 2 hosts, 1 init/finalize cycle"]
    # Rank 1 made two gets from rank 2, whose bytes count as sent by rank 2.
    assert rows[5:7] == [
        ["1", "hosta", "0.530", "0.504", "2 (0.500), 0 (0.004)", "0.503", "488 B", "352 B"],
        ["2", "hostb", "0.530", "0.004", "0 (0.002), 1 (0.001)", "0.500", "600 B", "484 B"],
    ]
    assert ["reduce", "hier", "9", "576 B", "0.000"] in rows
    assert ["put", "5", "192 B"] in rows


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_is_read_and_may_be_replaced(capsys, tmp_path, encoding):
    text = json.dumps(json.loads(SAMPLE.read_text()), indent=2, sort_keys=True)
    (tmp_path / "saved").write_text(f"\n{text}", encoding=encoding, newline="\r\n")
    assert report(capsys, tmp_path / "saved") == report(capsys, SAMPLE)
    assert recording.obstacle(str(tmp_path / "saved")) is None


@pytest.mark.parametrize(("encoding", "shown"), [("utf-8", "é"), ("ascii", r"\xe9")])
def test_names_reach_the_terminal_as_text(tmp_path, encoding, shown):
    def rename(content):
        pe, name = first_pe(content), "é\x1b[2J\ud800\n\x9b"
        pe["host"] = pe["traffic"][0]["kind"] = name
        pe["collectives"][0].update(name=name, component=name)

    file = changed(tmp_path, rename)
    result = jobs.call([*jobs.PYSHMEM, "report", file], {"PYTHONIOENCODING": encoding})
    assert result.stdout.count(shown + r"\x1b[2J\ud800\n\x9b") == 4, result.stderr


def test_cycles_add_up_and_unknown_fields_are_passed_over(capsys, tmp_path):
    file = changed(tmp_path, lambda content: content.update(cycles=content["cycles"] * 2, new=1))
    _, rows, _ = report(capsys, file)
    assert ["put", "10", "384 B"] in rows and ["barrier_all", "hier", "6", "0 B", "2.006"] in rows


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.update(version=2, cycles=0), "version 2, and this pyshmem reads up to 1"),
        (lambda c: c.update(version="1"), "version cannot be '1'"),
        (lambda c: c.update(format="other"), "is not a monitor file"),
        (lambda c: c.update(cycles=[]), "has the record of no PE"),
        (lambda c: first_pe(c).pop("waits"), "cycles[0].pes[0].waits is missing"),
        (lambda c: first_pe(c).update(world_rank=-1), "world_rank cannot be -1"),
        (lambda c: first_pe(c).update(seconds=float("nan")), "seconds cannot be nan"),
        (lambda c: first_pe(c)["traffic"].insert(0, None), "traffic[0] cannot be None"),
    ],
)
def test_a_newer_or_damaged_file_is_refused(capsys, tmp_path, change, message):
    status, rows, err = report(capsys, changed(tmp_path, change))
    assert (status, rows) == (2, [])
    assert "changed.json" in err and message in err


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is not a monitor file"),
        (b"\x89PNG\r\n", "is not a monitor file"),
        (b"[1, 2]", "is not a monitor file"),
        (SAMPLE.read_bytes()[:500], "is damaged, or is not JSON"),
        (b'{"a":' * 100_000, "is damaged, or is not JSON"),
        (None, "No such file"),
    ],
    ids=["empty", "picture", "other JSON", "cut short", "deep", "missing"],
)
def test_another_file_is_refused(capsys, tmp_path, data, message):
    if data is not None:
        (tmp_path / "file").write_bytes(data)
    status, _, err = report(capsys, tmp_path / "file")
    assert status == 2 and message in err


@pytest.fixture
def drawn(monkeypatch):
    """The cells of each heat map that gets drawn."""
    from matplotlib.axes import Axes

    maps, imshow = [], Axes.imshow

    def spy(axes, cells, **options):
        maps.append(cells.filled(0))
        return imshow(axes, cells, **options)

    monkeypatch.setattr(Axes, "imshow", spy)
    return maps


def test_the_picture_has_the_bytes_and_waits_of_each_pair(capsys, tmp_path, drawn):
    assert report(capsys, SAMPLE, "--plot", tmp_path / "map.PNG")[0] == 0
    assert (tmp_path / "map.PNG").read_bytes().startswith(b"\x89PNG")
    traffic, waits = drawn
    assert traffic.tolist() == [[0, 112, 216], [284, 0, 204], [296, 240, 64]]
    assert waits.round(1).tolist() == [[0, 0.5, 0], [0, 0, 0.5], [0, 0, 0]]


def test_the_picture_of_a_large_job_has_few_cells_and_loses_nothing(capsys, tmp_path, drawn):
    file = changed(tmp_path, lambda content: first_pe(content).update(world_rank=999_999))
    assert report(capsys, file, "--plot", tmp_path / "map.svg")[0] == 0
    assert drawn[0].shape == (128, 128) and drawn[0].sum() == 1416


def test_a_picture_that_cannot_be_made(capsys, tmp_path, monkeypatch):
    status, _, err = report(capsys, SAMPLE, "--plot", tmp_path / "map")
    assert status == 2 and "must end in .png, .svg or .pdf" in err
    status, _, err = report(capsys, SAMPLE, "--plot", tmp_path / "no" / "map.png")
    assert status == 2 and "No such file" in err
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    status, _, err = report(capsys, SAMPLE, "--plot", tmp_path / "map.png")
    assert status == 2 and "needs matplotlib" in err
