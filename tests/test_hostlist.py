"""Host lists, allocations, and the placing of PEs."""

import os

import pytest

from pyshmem.errors import LaunchError
from pyshmem.launch import allocation, hostlist


@pytest.mark.parametrize(
    "text",
    [
        "n01:2,n02:2,big:1",
        " n01 : 2 , n02:2;  big ,",
        "n[01-02]:2 big",
        "n[01, 02] slots=2\nbig",
        "n01 2 n02 2 big 1",
        "n01\nn02\nN01\nn02\nbig\n",
        "\ufeff# rack 1\r\n\r\nn01\tSlots = 2 max_slots=8  # new\r\nn02\xa0slots=2\r\nbig\r\n\r\n",
    ],
)
def test_every_way_to_write_the_hosts_gives_the_same(text, tmp_path):
    (tmp_path / "hosts").write_bytes(text.encode())
    slots = hostlist.read(str(tmp_path / "hosts")).slots
    assert hostlist.spell(slots) == "n01:2,n02:2,big:1"


def test_addresses_and_several_ranges_in_a_name():
    slots = hostlist.parse("10.0.0.1 10.0.0.2 3,r[1-2]n[9-10].lab", "--hosts").slots
    assert slots == {"10.0.0.1": 1, "10.0.0.2": 3} | {
        f"{name}.lab": 1 for name in ("r1n9", "r1n10", "r2n9", "r2n10")
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# none\n", "names no host"),
        ("a\nb:x", "line 2: b:x: 'x' is not a whole number"),
        ("a:0", "'0' is not a whole number"),
        ("a 2.5", "'2.5' is not a whole number"),
        ("a slots=", "'' is not a whole number"),
        ("4 a", "the count '4' has no host"),
        ("a:2 slots=3", "has no host of its own"),
        (":2", "is not a host name"),
        ("a cpus=2", "'cpus=2' is not a host name"),
        ("-oProxyCommand", "is not a host name"),
        ("a$(id)", "is not a host name"),
        ("n[1-3", "is not a host name"),
        ("n[3-1]", "is not a range"),
        ("n[1-999999999]", "over 10000 hosts"),
        ("n[1-999][1-999]", "over 10000 hosts"),
        ("a[1-9999] b[1-9999]", "over 10000 hosts"),
    ],
)
def test_a_bad_list_is_refused_with_its_cause(text, message):
    with pytest.raises(LaunchError, match=message):
        hostlist.parse(text, "hosts")


def test_a_file_that_is_not_a_host_file_is_refused(tmp_path):
    (tmp_path / "hosts").write_text("a", encoding="utf-16")
    with pytest.raises(LaunchError, match="is not UTF-8 text"):
        hostlist.read(str(tmp_path / "hosts"))
    with pytest.raises(LaunchError, match="larger than 16 MiB"):
        hostlist.read("/dev/zero")


@pytest.mark.parametrize(
    ("text", "size", "places"),
    [
        ("a:4,b:2", None, "a:4,b:2"),
        ("a:4,b:2", 5, "a:4,b:1"),
        ("a:4,b:2", 3, "a:3"),
        ("a,b", None, "a:1,b:1"),
        ("a,b", 5, "a:3,b:2"),
        ("a,a,b", 6, "a:4,b:2"),
    ],
)
def test_placing(text, size, places):
    assert hostlist.spell(hostlist.place(hostlist.parse(text, "--hosts"), size)) == places


@pytest.mark.parametrize(
    ("env", "scheduler"),
    [
        ({"LSB_MCPU_HOSTS": "n1 1 n2 2 n1 1 ", "LSB_HOSTS": "other"}, "LSF"),
        ({"LSB_DJOB_HOSTFILE": "hosts"}, "LSF"),
        ({"LSB_HOSTS": "n1 n1 n2 n2"}, "LSF"),
        ({"SLURM_JOB_NODELIST": "n[1-2]", "SLURM_TASKS_PER_NODE": "2(x2)"}, "Slurm"),
        (
            {
                "SLURM_JOB_NODELIST": "n[1-8]",
                "SLURM_STEP_NODELIST": "n1,n2",
                "SLURM_TASKS_PER_NODE": "2,2",
            },
            "Slurm",
        ),
    ],
)
def test_allocations(env, scheduler, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "hosts").write_text("n1\nn1\nn2\nn2\n")
    monkeypatch.setattr(os, "environ", env)
    assert allocation.current() == (scheduler, {"n1": 2, "n2": 2})


@pytest.mark.parametrize("tasks", ["", "2(x3)", "two"])
def test_slurm_counts_that_do_not_fit_the_nodes_are_refused(tasks, monkeypatch):
    monkeypatch.setattr(os, "environ", {"SLURM_JOB_NODELIST": "a,b", "SLURM_TASKS_PER_NODE": tasks})
    with pytest.raises(LaunchError, match="SLURM_TASKS_PER_NODE="):
        allocation.current()
