"""The programs in ``examples``, each of which checks its own answer."""

import shutil
import tomllib

import pytest

from tests import jobs

EXAMPLES = jobs.ROOT / "examples"
PROGRAMS = sorted(path for path in EXAMPLES.glob("*.py") if path.stem != "hello")

# One job runs them all, since some MPIs take longer to start than the programs do to run.
IN_TURN = f"""
import runpy

for path in {list(map(str, PROGRAMS))}:
    runpy.run_path(path, run_name="__main__")
"""

USE_COMPONENT = """
import numpy as np
import pyshmem

pyshmem.init()
me = pyshmem.my_pe()
terms = np.array([[1e100, 1, -1e100], [1, 1e100, -1e100], [1e100, -1e100, 1], [1, np.inf, 2]])
sums = pyshmem.allreduce(terms[:, me])
passed_down = pyshmem.allreduce(me + 1), pyshmem.allreduce(me + 0.5, "max")
served = pyshmem.TEAM_WORLD.components()
if me == 0:
    print(served["reduce"], served["broadcast"], *sums, *passed_down)
"""


def test_hello_greets_from_every_pe():
    job = jobs.run([EXAMPLES / "hello.py"], 4)
    assert job.returncode == 0, job.stderr
    assert sorted(job.stdout.splitlines()) == [
        f"Hello from PE {pe} of 4: PE {(pe - 1) % 4} wrote to me, and our sum is 10"
        for pe in range(4)
    ]


@pytest.mark.parametrize(
    ("n", "hosts"), [(1, None), (2, None), (3, None), (4, None), (3, (2, 1))], ids=str
)
def test_programs_get_their_answers(n, hosts):
    job = jobs.script(IN_TURN, n, hosts=hosts)
    assert job.returncode == 0, job.stderr
    reported = [line.partition(":")[0] for line in job.stdout.splitlines()]
    assert reported == [path.stem for path in PROGRAMS]
    if hosts:
        assert job.link_bytes > 1_000_000


def test_component_is_found_by_its_entry_point_and_passes_calls_down(tmp_path):
    # What pip would leave, without the network that its build needs.
    package = EXAMPLES / "component"
    project = tomllib.loads((package / "pyproject.toml").read_text())["project"]
    shutil.copy(package / "scoll_exact.py", tmp_path)
    info = tmp_path / "scoll_exact-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    ((group, points),) = project["entry-points"].items()
    lines = [f"[{group}]", *(f"{name} = {value}" for name, value in points.items())]
    (info / "entry_points.txt").write_text("\n".join(lines))

    job = jobs.script(USE_COMPONENT, 3, env={"PYTHONPATH": tmp_path})
    assert (job.returncode, job.stdout) == (0, "exact sm 1.0 1.0 1.0 inf 6 2.5\n"), job.stderr
