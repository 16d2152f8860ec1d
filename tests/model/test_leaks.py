"""Long use leaves memory, descriptors and communicators flat."""

import json

import pytest

from tests import jobs

# What allocators may add by themselves. A leak of one object a turn is past it.
SLACK = {"kilobytes": 600, "objects": 50, "mappings": 8}


def growth(work, n=2, env=None, hosts=None):
    """Return what grew past its slack, for each PE and kind of work."""
    # MPICH's UCX keeps a note of 150 bytes for each munmap of the process, whoever calls it.
    env = {"UCX_MEM_EVENTS": "no", **(env or {})}
    job = jobs.run(["-m", "tests.model.churn", *work.split()], n, env, 200, hosts)
    assert job.returncode == 0, job.stderr
    rows = [json.loads(line) for line in job.stdout.splitlines()]
    print(rows)
    assert len(rows) == n * len(work.split())
    return {
        (name, what) for name, grown in rows for what in grown if grown[what] > SLACK.get(what, 0)
    }


def test_a_million_collectives_5000_teams_and_500_cycles():
    assert growth("collectives=1000000 teams=5000 cycles=500") == set()


@pytest.mark.parametrize("components", ["self,mpi", "self,basic"])
def test_the_other_components(components):
    assert growth("collectives=20000 teams=500", env={"SCOLL": components}) == set()


def test_teams_leave_no_note_with_ucx():
    assert growth("teams=5000", env={"UCX_MEM_EVENTS": None}) == set()


def test_across_hosts():
    assert growth("collectives=2000 teams=100 cycles=20", 3, hosts=(2, 1)) == set()


def test_a_leak_would_be_seen():
    seen = {what for _, what in growth("leaks=300", 1)}
    assert seen >= {"kilobytes", "objects", "descriptors", "communicators"}
