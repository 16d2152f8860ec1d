"""PEs in real podman containers, and in the namespaces that other runtimes put around them."""

import os
import re
import socket
import sys

import pytest

from scoll.platform import handover
from scoll.platform.segment import Segment
from tests import jobs, launcher

# Each PE tells how many share its memory, what it read there, and who served a new team.
SHARING = """
import os, threading, pyshmem

pyshmem.init()
from mpi4py import MPI

me = pyshmem.my_pe()
a = pyshmem.full(100_000, me + 1)
other = pyshmem.ptr(a, 1 - me)
team = pyshmem.TEAM_WORLD.split_strided(1, -1, 2)
total = pyshmem.allreduce(a.copy(), team=team)[-1]
theirs = a.copy()
MPI.COMM_WORLD.Sendrecv(a.copy(), 1 - me, 0, theirs)  # MPI itself has to work there too
assert (theirs == 2 - me).all()
seen = None if other is None else other[-1] + a[-1]
offers = [each for each in threading.enumerate() if "handover" in each.name]
os.write(1, f"<{pyshmem.TEAM_SHARED.n_pes()} {seen} {total} {offers}>".encode())
"""
PROGRAM = [sys.executable, "-c", SHARING]
SHARED, APART = ["2 3 3 []"] * 2, ["1 None 3 []"] * 2
WARNING = "cannot share memory"


hydra_only = pytest.mark.skipif(
    launcher.kind().startswith("openmpi"), reason="such a rank cannot reach Open MPI's launcher"
)


def rows_of(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return re.findall(r"<(.*?)>", result.stdout)


def unshared(*options):
    wrapper = ["unshare", *options]
    if (probe := jobs.call([*wrapper, "true"])).returncode:
        jobs.lacking(f"cannot make namespaces: {probe.stderr.strip()}")
    return jobs.on_head([*launcher.command(2), *wrapper, *PROGRAM], timeout=30, hosts=1)


@pytest.mark.parametrize(
    "options",
    [
        pytest.param("--user", marks=hydra_only),
        "--map-current-user",
        "--map-root-user --pid --fork --mount-proc",
    ],
    ids=["unmapped user", "same user, as in Apptainer", "root with its own PIDs"],
)
def test_pes_in_separate_user_namespaces_share_memory(options):
    result = unshared(*options.split())
    assert (rows_of(result), result.stderr) == (SHARED, "")


@hydra_only
@pytest.mark.parametrize(
    "options", ["--map-current-user --net", "--user --pid --fork"], ids=["network", "unknown user"]
)
def test_where_they_cannot_init_says_so_once(options):
    result = unshared(*options.split())
    assert rows_of(result) == APART
    assert result.stderr.count(WARNING) == 1 and "--network=host" in result.stderr


@pytest.mark.parametrize("pids", ["host", "private"])
def test_podman_gets_the_launchers_socket_and_variables_and_its_pes_share_memory(pids):
    options = ["--rm", "--network=host", "--ipc=host", f"--pid={pids}", "--cgroup-parent=/"]
    options += ["--env=PYTHONPATH", "--env=OPENBLAS_NUM_THREADS"]
    podman = f'podman run {" ".join(options)} -v "$TMPDIR:$TMPDIR" --rootfs "$ROOTFS" "$@"'
    wrapper = ["sh", "-c", f"exec {' '.join(jobs.PYSHMEM)} exec -- {podman}", "sh"]
    result = jobs.on_head(
        [*launcher.command(2), *wrapper, *PROGRAM], timeout=30, hosts=1, real=["podman"]
    )
    assert rows_of(result) == SHARED


@pytest.fixture
def offered():
    segment = Segment.create(4096)
    segment.offer()
    yield segment
    segment.seal()


def test_a_descriptor_goes_only_to_a_peer_with_the_token_and_only_while_on_offer(offered):
    token = offered.ticket.token
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stranger:
        stranger.connect(handover.address(token))
        stranger.send((token ^ 1).to_bytes(8))
        assert socket.recv_fds(stranger, 1, 1)[1] == []
    descriptor = handover.fetch(token)
    assert os.path.sameopenfile(descriptor, offered.descriptor)
    os.close(descriptor)
    offered.withdraw()
    with pytest.raises(ConnectionRefusedError):
        handover.fetch(token)


def test_another_user_gets_nothing_even_with_the_token(offered):
    if os.geteuid():
        jobs.lacking("only root can connect as another user")
    token = offered.ticket.token
    code = f"""
import contextlib, os, socket

for user in (0, 12345):
    os.seteuid(user)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as peer:
        peer.connect({handover.address(token)!r})
        descriptors = []
        with contextlib.suppress(ConnectionError):
            peer.send({token.to_bytes(8)!r})
            descriptors = socket.recv_fds(peer, 1, 1)[1]
        print(len(descriptors))
"""
    result = jobs.call([sys.executable, "-c", "import array\n" + code])
    assert result.stdout.split() == ["1", "0"], result.stderr
