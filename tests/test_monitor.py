"""PYSHMEM_MONITOR: the counts of known programs."""

import json

import pytest

from tests import jobs

# PE p is rank n - 1 - p of COMM_WORLD, and the team has the PEs 2 and 0, in that order.
KNOWN = """
import time
import numpy as np, pyshmem
from mpi4py import MPI
pyshmem.init(MPI.COMM_WORLD.Split(0, -MPI.COMM_WORLD.rank))
me = pyshmem.my_pe()
a, b, signal = pyshmem.zeros(60), pyshmem.zeros(60), pyshmem.new_signal()
team = pyshmem.TEAM_WORLD.split_strided(2, -2, 2)
if me == 0:
    ctx = team.create_ctx()
    pyshmem.put(a[:10], b[:10], 1)
    pyshmem.put_nbi(a[:3], b[:3], 0, ctx=ctx)
    pyshmem.iput(a, b, 0, 2, 3, 5, ctx=ctx)
    pyshmem.put_signal(a[:2], b[:2], 0, signal, 1, pyshmem.SIGNAL_ADD, ctx=ctx)
    pyshmem.get(b[:7], a[:7], 1, ctx=ctx)
    pyshmem.atomic_add_at(a, [0, 1, 2], 1.0, [0, 0, 1], team=team)
if me == 1:
    pyshmem.remote(a, 2)[20:24] = 1
    pyshmem.g(a[:1], 0)
    pyshmem.get_at(a, [1, 2], 0)
    pyshmem.atomic_fetch_add(a[:1], 1, 2)
pyshmem.pcontrol(0)
pyshmem.put(a, b, 0)
pyshmem.sum_reduce(a, b)
pyshmem.pcontrol(1)
for _ in range(3):
    pyshmem.sum_reduce(a, b, 4)
pyshmem.start(pyshmem.collect, a, b, me).wait()
pyshmem.sum_exscan(a, b, 5)
pyshmem.start(pyshmem.bcast, np.zeros(100, "u1"), 1)
if team:
    pyshmem.broadcast(a, b, 0, 6, team)
    pyshmem.alltoall(a, b, 7, team)
time.sleep(0.5 * (me == 0))
pyshmem.barrier_all()
"""
# Messages and bytes, by the PE that called, the kind, and the other PE.
TRAFFIC = {
    (0, "put", 1): (1, 80),
    (0, "put", 2): (3, 24 + 40 + 16),
    (0, "get", 0): (1, 56),
    (0, "atomic", 2): (2, 8 + 16),
    (0, "atomic", 0): (1, 8),
    (1, "put", 2): (1, 32),
    (1, "get", 0): (2, 8 + 16),
    (1, "atomic", 2): (1, 8),
    (0, "collective", 1): (4, 96 + 40),
    (0, "collective", 2): (5, 96 + 40 + 56),
    (1, "collective", 0): (5, 96 + 8 + 100),
    (1, "collective", 2): (6, 96 + 8 + 40 + 100),
    (2, "collective", 0): (6, 96 + 16 + 48 + 56),
    (2, "collective", 1): (4, 96 + 16),
}
# Calls, and the bytes that PEs 0, 1 and 2 send. None is for a PE that does not call.
CALLS = {
    "reduce": (3, [192, 192, 192]),
    "collect": (1, [0, 16, 32]),
    "sum_exscan": (1, [80, 40, 0]),
    "bcast": (1, [0, 200, 0]),
    "broadcast": (1, [0, None, 48]),
    "alltoall": (1, [56, None, 56]),
    "barrier_all": (1, [0, 0, 0]),
}


def record(code, n, file, env=None, hosts=None):
    job = jobs.script(code, n, {"PYSHMEM_MONITOR": file, **(env or {})}, hosts=hosts)
    assert job.returncode == 0, job.stderr
    content = json.loads(file.read_text())
    assert (content["format"], content["version"]) == ("pyshmem-monitor", 1)
    return content["cycles"]


@pytest.mark.parametrize(
    ("allowed", "hosts", "components"),
    [("", None, {"sm"}), ("basic", None, {"basic"}), ("", (2, 1), {"hier", "mpi"})],
    ids=["sm", "basic", "across hosts"],
)
def test_counts_are_exact_and_by_world_rank(tmp_path, allowed, hosts, components):
    [cycle] = record(KNOWN, 3, tmp_path / "a b.json", {"SCOLL": allowed}, hosts)
    pes = cycle["pes"]
    assert [(pe["pe"], pe["world_rank"]) for pe in pes] == [(0, 2), (1, 1), (2, 0)]
    assert {
        (pe["pe"], entry["kind"], 2 - entry["peer"]): (entry["messages"], entry["bytes"])
        for pe in pes
        for entry in pe["traffic"]
    } == TRAFFIC
    for number, pe in enumerate(pes):
        counted = sorted((each["name"], each["calls"], each["bytes"]) for each in pe["collectives"])
        expected = [(name, calls, sent[number]) for name, (calls, sent) in sorted(CALLS.items())]
        assert counted == [row for row in expected if row[2] is not None]
    assert {each["component"] for pe in pes for each in pe["collectives"]} == components
    # PE 0, which is rank 2, came half a second late to the barrier.
    assert max(w["seconds"] for pe in pes for w in pe["waits"] if w["peer"] == 2) > 0.25
    [barrier] = [each for each in pes[1]["collectives"] if each["name"] == "barrier_all"]
    assert 0.25 < barrier["seconds"] < pes[1]["seconds"]


def test_an_alltoalls_in_pieces_counts_as_one_call(tmp_path):
    code = """
import numpy as np, pyshmem
pyshmem.init()
pyshmem.alltoalls(np.zeros(400_000), np.zeros(200_000), 2, 1)
"""
    [cycle] = record(code, 2, tmp_path / "traffic.json")
    for pe in cycle["pes"]:
        [counted] = pe["collectives"]
        assert (counted["name"], counted["calls"], counted["bytes"]) == ("alltoalls", 1, 800_000)


CYCLES = """
import pyshmem
from mpi4py import MPI
world = MPI.COMM_WORLD
for syncs, comm in enumerate([world, world.Split(0, -world.rank), MPI.COMM_SELF], 1):
    pyshmem.init(comm)
    for _ in range(syncs):
        pyshmem.sync_all()
    pyshmem.finalize()
    world.Barrier()
"""


def test_a_job_keeps_all_its_cycles_and_replaces_those_of_the_last_job(tmp_path):
    file = tmp_path / "traffic.json"
    file.write_text('{"format": "pyshmem-monitor", "version": 1, "cycles": [{"en')  # cut short
    for _ in range(2):
        cycles = record(CYCLES, 2, file)
        seen = [
            [(pe["collectives"][0]["calls"], pe["world_rank"]) for pe in c["pes"]] for c in cycles
        ]
        assert sorted(seen) == [[(1, 0), (1, 1)], [(2, 1), (2, 0)], [(3, 0)], [(3, 1)]]
    report = jobs.call([*jobs.PYSHMEM, "report", file])
    assert "2 ranks, 1 host, 4 init/finalize cycles" in report.stdout


def test_a_file_that_cannot_be_written_is_refused_at_init(tmp_path):
    code = f"""
import os, pyshmem
for path in {[str(tmp_path), str(tmp_path / "no" / "file"), "/dev/null", "~nobody-here/file"]}:
    os.environ["PYSHMEM_MONITOR"] = path
    try:
        pyshmem.init()
    except pyshmem.errors.ConfigError as error:
        os.write(1, f"{{error}}\\n".encode())
"""
    job = jobs.script(code, 2)
    assert job.returncode == 0, job.stderr
    assert job.stdout.count("PYSHMEM_MONITOR: PE 0 cannot write /") == 8


FOREIGN = [b"import pyshmem\n", b'{"format": "other"}', b"{", b"\n", b"\x93NUMPY"]


def test_a_file_of_another_kind_is_refused_at_init_and_kept(tmp_path):
    for number, data in enumerate(FOREIGN):
        (tmp_path / str(number)).write_bytes(data)
    code = f"""
import os, pyshmem
for number in range({len(FOREIGN)}):
    os.environ["PYSHMEM_MONITOR"] = f"{tmp_path}/{{number}}"
    try:
        pyshmem.init()
    except pyshmem.errors.ConfigError as error:
        os.write(1, f"{{error}}\\n".encode())
"""
    job = jobs.script(code, 2)
    assert job.stdout.count("PE 0 cannot write") == 2 * len(FOREIGN), job.stderr
    assert job.stdout.count("is not a monitor file") == len(FOREIGN)
    assert [(tmp_path / str(n)).read_bytes() for n in range(len(FOREIGN))] == FOREIGN


def test_run_refuses_to_record_in_a_script(tmp_path):
    victim = tmp_path / "victim.py"
    victim.write_text("print('ran')")
    job = jobs.call([*jobs.PYSHMEM, "run", "--monitor", victim, victim])
    assert (job.returncode, job.stdout, victim.read_text()) == (2, "", "print('ran')")
    assert "--monitor" in job.stderr and "is not a monitor file" in job.stderr


def test_a_file_that_the_program_wrote_meanwhile_is_kept(tmp_path):
    file = tmp_path / "out.json"
    code = f"import pyshmem; pyshmem.init(); print(42, file=open('{file}', 'w'), flush=True)"
    job = jobs.script(code, None, {"PYSHMEM_MONITOR": file})
    assert job.returncode != 0 and "is not a monitor file" in job.stderr
    assert file.read_text() == "42\n"


@pytest.mark.parametrize(("allowed", "component"), [("", "sm"), ("mpi,self", "mpi")])
def test_grid_calls_count_what_each_pe_sends(tmp_path, allowed, component):
    code = """
import pyshmem
pyshmem.init()
me = pyshmem.my_pe()
source, target = pyshmem.zeros((3, 6))[: 1 + me], pyshmem.zeros((6, 2))
pyshmem.redistribute(target, source, 1, 0)
halo = pyshmem.Halo(pyshmem.zeros((3, 7), "i4"), (3, 1), periodic=[False, True])
halo.exchange()
pyshmem.start(halo.exchange).wait()
"""
    [cycle] = record(code, 3, tmp_path / "grids.json", {"SCOLL": allowed})
    for pe, neighbours in zip(cycle["pes"], [[1], [0, 2], [1]], strict=True):
        piece, others = 16 * (1 + pe["pe"]), {0, 1, 2} - {pe["pe"]}
        assert {c["name"]: (c["component"], c["calls"], c["bytes"]) for c in pe["collectives"]} == {
            "redistribute": (component, 1, 2 * piece),
            "Halo.exchange": (component, 2, 40 * len(neighbours)),
        }
        sent = {entry["peer"]: entry["bytes"] for entry in pe["traffic"]}
        assert sent == {other: piece + 40 * (other in neighbours) for other in others}


@pytest.mark.parametrize("rows", [1, 1000], ids=["in the first message", "long"])
def test_a_collective_on_values_counts_once_with_the_traffic_that_it_means(tmp_path, rows):
    code = f"""
import numpy as np, pyshmem
pyshmem.init()
x = np.zeros(3 * {rows})
pyshmem.gather(x, 1), pyshmem.scatter(x, 1), pyshmem.exchange(x, 0), pyshmem.argmin(x)
pyshmem.reduce_to(x, 2), pyshmem.reduce_scatter(x), pyshmem.scan(x, np.subtract)
pyshmem.argmax(x.tolist())
"""
    [cycle] = record(code, 3, tmp_path / "values.json")
    thirds = {"gather": [3, 0, 3], "scatter": [0, 2, 0], "exchange": [0, 3, 3], "scan": [6, 3, 0]}
    thirds |= {"reduce_to": [3, 3, 0], "reduce_scatter": [2] * 3}
    thirds |= {"argmin": [6] * 3, "argmax": [6] * 3}
    for number, pe in enumerate(cycle["pes"]):
        counted = {each["name"]: (each["calls"], each["bytes"]) for each in pe["collectives"]}
        assert counted == {name: (1, 8 * rows * sent[number]) for name, sent in thirds.items()}
