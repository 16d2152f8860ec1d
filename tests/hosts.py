"""Several hosts on one machine: namespaces on a private bridge, with no route out.

    python -m tests.hosts 2,2 -- python script.py

starts four ranks with plain ``mpiexec``, two on ``hosta`` and two on ``hostb``. Each host has its
own name, network, IPC, ``/dev/shm`` and ``TMPDIR``, and all share the other files. The launcher
runs on one more host, ``head``, where stand-ins for ``ssh`` and ``blaunch`` come first on PATH.
Whatever still runs when the command ends is reported, then ends with the namespaces.

``--delay`` slows the link, and ``--with`` adds a real ``sshd``, Slurm or podman; both need root.
"""

import argparse
import functools
import json
import os
import signal
import socket
import string
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests import launcher, services
from tests.services import PATH

ROOT = Path(__file__).resolve().parent.parent
NAMES = [f"host{letter}" for letter in string.ascii_lowercase]
SUBNET = "10.77.0"
UNSHARE = ["unshare", "--net", "--mount", "--uts", "--ipc"]
SANDBOX = [
    *UNSHARE,
    *(["--user", "--map-root-user"] if os.geteuid() else []),
    *["--cgroup", "--pid", "--fork", "--kill-child", "--mount-proc"],
]
NO_IPV6 = "f=/proc/sys/net/ipv6/conf/default/disable_ipv6; [ ! -w $f ] || echo 1 >$f"

HEAD = f"""
{NO_IPV6}
mount -t sysfs sysfs /sys
mount --bind "$1/hosts" /etc/hosts
[ -z "$2" ] || mount -t tmpfs -o mode=755 tmpfs /run
ip link set lo up
ip link add bridge0 type bridge
ip address add {SUBNET}.254/24 dev bridge0
ip link set bridge0 up
"""

# The process that runs this holds the host's namespaces until its standard input closes.
HOST = f"""
{NO_IPV6}
hostname "$1"
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /dev/shm
ip link set lo up
ip link add eth0 type veth peer name "$1" netns 1
ip address add "$2/24" dev eth0
ip link set eth0 up
nsenter --target 1 --net ip link set "$1" master bridge0 up
echo ready
read -r _
"""

# As the real ones do, blaunch passes the environment on and ssh does not. Neither passes
# on a descriptor above 2, such as the listening socket that Hydra leaks.
AGENT = """#!/bin/bash
while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1
shift
echo "${{0##*/}} $host" >>{folder}/launches
[ -d "{folder}/$host" ] || {{ echo "${{0##*/}}: no host named $host" >&2; exit 255; }}
for fd in /proc/$$/fd/*; do fd=${{fd##*/}}; ((fd > 2 && fd < 255)) && exec {{fd}}>&-; done
exec nsenter --target "$(cat "{folder}/$host/pid")" --net --mount --uts --ipc \\
    env {environment} TMPDIR="{folder}/$host" sh -c "$*"
"""
AGENTS = {"blaunch": "", "ssh": '-i HOME="$HOME" PATH={folder}/bin:/usr/bin:/bin'}


@functools.cache
def unavailable():
    """Say why this machine cannot make hosts, or return None if it can."""
    probe = subprocess.run(
        command((1,), ["true"], on_head=True),
        env=os.environ | {"PYTHONPATH": str(ROOT)},
        capture_output=True,
        text=True,
        timeout=30,
    )
    return f"cannot make namespace hosts: {probe.stderr.strip()}" if probe.returncode else None


def command(counts, program, *, interleave=False, on_head=False, report=None, delay=0, real=()):
    """Return the command line of this module that runs ``program`` on new hosts."""
    return [
        *[sys.executable, "-m", "tests.hosts", ",".join(map(str, counts))],
        *(["--interleave"] if interleave else []),
        *(["--on-head"] if on_head else []),
        *(["--report", str(report)] if report else []),
        *(["--delay", str(delay)] if delay else []),
        *(f"--with={service}" for service in real),
        *["--", *program],
    ]


def sent_bytes():
    """Inside a job, return how many bytes the caller's host has put on the link so far."""
    return _counters()["eth0"][1]


def sent_segments():
    """Likewise, return how many TCP segments with data it has sent, on loopback too."""
    names, counts = _read("/proc/net/netstat").splitlines()[:2]
    return int(counts.split()[names.split().index("TCPOrigDataSent")])


def _counters():
    """Map each interface of this host to its received and sent bytes."""
    rows = [line.replace(":", " ").split() for line in _read("/proc/net/dev").splitlines()[2:]]
    return {row[0]: (int(row[1]), int(row[9])) for row in rows}


def _read(path):
    return Path(path).read_text(errors="replace")


def _places(counts, interleave):
    """Name the host of each rank."""
    slots = [(turn, name) for name, n in zip(NAMES, counts, strict=False) for turn in range(n)]
    return [name for _, name in (sorted(slots) if interleave else slots)]


def _make_hosts(folder, names, own_run_folder):
    """Make the bridge, the hosts and the agents. Return the processes that hold the hosts."""
    addresses = {name: f"{SUBNET}.{number}" for number, name in enumerate(names, 1)}
    table = {"localhost": "127.0.0.1", "head": f"{SUBNET}.254"} | addresses
    (folder / "hosts").write_text("".join(f"{ip} {name}\n" for name, ip in table.items()))
    (folder / "launches").touch()
    socket.sethostname("head")
    arguments = [folder, "yes" if own_run_folder else ""]
    subprocess.run(["sh", "-ec", HEAD, "head", *arguments], env={"PATH": PATH}, check=True)
    holders = {
        name: subprocess.Popen(
            [*UNSHARE, "sh", "-ec", HOST, "host", name, address],
            env={"PATH": PATH},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        for name, address in addresses.items()
    }
    for name, holder in holders.items():
        if not holder.stdout.readline():
            sys.exit(f"could not set up {name}")
        (folder / name).mkdir()
        (folder / name / "pid").write_text(str(holder.pid))
    (folder / "bin").mkdir()
    for name, environment in AGENTS.items():
        agent = folder / "bin" / name
        agent.write_text(AGENT.format(folder=folder, environment=environment.format(folder=folder)))
        agent.chmod(0o755)
    return list(holders.values())


def _processes():
    return {name for name in os.listdir("/proc") if name.isdigit()}


def _survivors(before):
    """Return the command lines of what the job left running, after giving it 2 s to end."""
    deadline = time.monotonic() + 2
    while True:
        pids = sorted(_processes() - before)
        try:
            alive = [pid for pid in pids if "(zombie)" not in _read(f"/proc/{pid}/status")]
            lines = [_read(f"/proc/{pid}/cmdline").replace("\0", " ") for pid in alive]
        except OSError:  # one of them has just ended
            continue
        if not lines or time.monotonic() > deadline:
            return lines
        time.sleep(0.02)


def _run_inside(options):
    """Be process 1 of the sandbox: make the hosts, run the program, and report."""
    folder = Path(options.inside)
    names = NAMES[: len(options.counts)]
    _holders = _make_hosts(folder, names, bool(options.real))  # the hosts last as long as these
    env = {"PATH": f"{folder}/bin:{os.environ['PATH']}", "TMPDIR": str(folder)}
    if options.delay:
        services.delay(folder, names, options.delay)
    for service in options.real:
        env |= getattr(services, service)(folder, names)
    before = _processes()
    program = options.program
    if not options.on_head:
        places = _places(options.counts, options.interleave)
        program = launcher.command(len(places), places, str(folder / "bin" / "blaunch")) + program
    job = subprocess.Popen(program, env=os.environ | launcher.ALLOW_ROOT | env)
    while (ended := os.wait())[0] != job.pid:  # process 1 also inherits every orphan
        pass
    counters = _counters()
    between = sum(counters[name][0] for name in names) - counters["bridge0"][0]
    report = {
        "link_bytes": between,
        "survivors": _survivors(before),
        "launches": _read(folder / "launches").splitlines(),
    }
    if options.report:
        Path(options.report).write_text(json.dumps(report))
    elif not options.on_head:
        print(f"{between} bytes crossed the link", file=sys.stderr)
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.hosts",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "counts", type=lambda text: [int(n) for n in text.split(",")], help="ranks on each host"
    )
    parser.add_argument("--interleave", action="store_true", help="deal ranks to hosts in turn")
    parser.add_argument("--on-head", action="store_true", help="run the program once, on head")
    parser.add_argument("--report", help="file for the link's bytes, survivors and launches")
    parser.add_argument(
        "--delay", type=float, default=0, metavar="MS", help="added to each packet, host to host"
    )
    parser.add_argument(
        "--with", dest="real", action="append", default=[], choices=["sshd", "slurm", "podman"]
    )
    parser.add_argument("--inside", help=argparse.SUPPRESS)
    parser.add_argument("program", nargs="+")
    options = parser.parse_args()
    if options.inside:
        return _run_inside(options)
    for service in options.real + ["delay"] * bool(options.delay):
        if reason := services.missing(service):
            parser.error(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # either one kills the sandbox
    with tempfile.TemporaryDirectory(prefix="hosts-") as folder:
        inside = [sys.executable, "-m", "tests.hosts", "--inside", folder, *sys.argv[1:]]
        return subprocess.call(SANDBOX + inside)


if __name__ == "__main__":
    sys.exit(main())
