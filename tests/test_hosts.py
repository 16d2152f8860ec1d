"""The test hosts themselves: what the tests across hosts take for granted."""

import sys

import pytest

from tests import jobs

LAYOUT = """
import socket
from mpi4py import MPI

world = MPI.COMM_WORLD
world.Bcast(bytearray(1_000_000))
rows = world.gather(f"{socket.gethostname()}/{world.Split_type(MPI.COMM_TYPE_SHARED).size}")
if rows:
    print(*rows)
"""


@pytest.mark.parametrize(
    ("hosts", "interleave", "layout"),
    [
        ((2, 2), False, "hosta/2 hosta/2 hostb/2 hostb/2"),
        ((3, 1), True, "hosta/3 hostb/1 hosta/3 hosta/3"),
    ],
)
def test_mpi_sees_separate_nodes_and_its_bytes_cross_the_link(hosts, interleave, layout):
    result = jobs.script(LAYOUT, 4, hosts=hosts, interleave=interleave)
    assert (result.returncode, result.stdout.strip()) == (0, layout), result.stderr
    assert 1_000_000 < result.link_bytes < 4_000_000
    assert result.survivors == []


ROUND_TRIP = """
import time
from mpi4py import MPI

world, trips = MPI.COMM_WORLD, []
for _ in range(3):
    began = time.monotonic()
    world.Send(b"x", 1) if world.rank == 0 else world.Recv(bytearray(1), 0)
    world.Recv(bytearray(1), 1) if world.rank == 0 else world.Send(b"x", 0)
    trips.append(time.monotonic() - began)
if world.rank == 0:
    print(min(trips))
"""


def test_a_delay_holds_up_each_direction():
    result = jobs.script(ROUND_TRIP, 2, hosts=(1, 1), delay=10)
    assert (result.returncode, result.survivors) == (0, []), result.stderr
    assert float(result.stdout) >= 0.019


def test_a_process_left_on_a_host_is_reported():
    result = jobs.on_head(["ssh", "hostb", "hostname; sleep 77 & exit 3"])
    assert (result.returncode, result.stdout) == (3, "hostb\n")
    assert (result.survivors, result.launches) == (["sleep 77 "], ["ssh hostb"])


def test_a_job_that_does_not_end_fails_its_test():
    with pytest.raises(pytest.fail.Exception, match=r"still ran after 0\.1 s"):
        jobs.call([sys.executable, "-c", "import time; time.sleep(60)"], timeout=0.1)


@pytest.mark.parametrize(("skips", "status"), [(3, 0), (40, 1)])
def test_a_run_that_skips_a_mass_of_its_tests_fails(skips, status, tmp_path):
    (tmp_path / "test_some.py").write_text(
        "import pytest\n"
        "@pytest.mark.parametrize('i', range(100))\n"
        f"def test(i): i < {skips} and pytest.skip('no such tool')"
    )
    result = jobs.call([sys.executable, "-m", "pytest", "-p", "tests.conftest", tmp_path])
    assert result.returncode == status, result.stdout
    assert ("40 × Skipped: no such tool" in result.stdout) == bool(status)
