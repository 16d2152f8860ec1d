"""Real services for the test hosts: a slow link, ``sshd``, Slurm and podman.

``tests/hosts.py`` calls these inside its sandbox, so each daemon listens only on the private
bridge, keeps its files in the sandbox's folder, and ends with the namespaces.
"""

import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

PATH = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])

# The programs that each service needs, and Debian's packages that have them.
NEEDS = {
    "delay": (["vde_switch", "wirefilter"], "vde-switch vde-wirefilter"),
    "sshd": (["sshd", "ssh", "ssh-keygen"], "openssh-server openssh-client"),
    "slurm": (["slurmctld", "slurmd", "srun"], "slurmctld slurmd slurm-client"),
    "podman": (["podman", "runc"], "podman runc"),
}

# Cut a host's cable from the bridge, and splice in two tap devices for wirefilter to join.
SPLICE = """
for tap in "$1-a" "$1-b"; do ip tuntap add "$tap" mode tap; ip link set "$tap" up; done
ip link add "$1-br" up type bridge
ip link set "$1" master "$1-br"
ip link set "$1-a" master "$1-br"
ip link set "$1-b" master bridge0
"""

SSHD = """
HostKey {folder}/.ssh/host
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
KbdInteractiveAuthentication no
"""

SLURM = """
ClusterName=test
SlurmctldHost=head
AuthType=auth/none
CredType=cred/none
MpiDefault=pmi2
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
MailProg=/bin/true
StateSaveLocation={folder}/slurm-state
TmpFS={folder}/%n
SlurmdSpoolDir={folder}/%n/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n/slurmd.pid
NodeName={nodes} CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""

CONTAINERS = """
[containers]
cgroups = "no-conmon"
default_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]
pids_limit = 0
volumes = {volumes}
[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "none"
[network]
network_config_dir = "{folder}/networks"
"""
STORAGE = '[storage]\ndriver = "vfs"\ngraphroot = "{folder}/store"\nrunroot = "/run/containers"\n'


def missing(service):
    """Say why this machine cannot run a service, or return None if it can."""
    programs, packages = NEEDS[service]
    if absent := [name for name in programs if not shutil.which(name, path=PATH)]:
        return f"{absent[0]} is not installed (in Debian: {packages})"
    return f"the test hosts' {service} needs root" if os.geteuid() else None


def delay(folder, names, milliseconds):
    """Make a packet take that much longer from one host to another."""
    for name in names:
        _run("sh", "-ec", SPLICE, "splice", name)
        hub = folder / name / "hub"
        _daemon(folder, "vde_switch", "--hub", "--nostdin", "--tap", f"{name}-a", "--sock", hub)
        _await(folder, (hub / "ctl").exists)
        # A packet passes two filters, the sender's and the receiver's.
        _daemon(folder, "wirefilter", "-v", f"{hub}:tap://{name}-b", "-d", milliseconds / 2)
        carrier = Path(f"/sys/class/net/{name}-b/operstate")
        _await(folder, lambda carrier=carrier: carrier.read_text() == "up\n")
    return {}


def sshd(folder, names):
    """Start ``sshd`` on each host, and have the real ``ssh`` log in there with a new key."""
    # Both programs find the home folder in /etc/passwd, and must not use the real one.
    accounts = {"passwd": f"root:*:0:0::{folder}:/bin/sh\nsshd:*:99:99::/:/bin/false\n"}
    for name, text in (accounts | {"shadow": "root:*:::::::\n"}).items():
        (folder / name).write_text(text)
        _run("mount", "--bind", folder / name, f"/etc/{name}")
        for host in names:
            _run(*_enter(folder, host), "mount", "--bind", folder / name, f"/etc/{name}")
    keys = folder / ".ssh"
    keys.mkdir()
    for key in ("host", "id_ed25519"):
        _run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / key)
    shutil.copy(keys / "id_ed25519.pub", keys / "authorized_keys")
    (keys / "known_hosts").write_text(f"{','.join(names)} {(keys / 'host.pub').read_text()}")
    (keys / "config").write_text("BatchMode yes\nKexAlgorithms curve25519-sha256\n")
    (keys / "sshd").write_text(SSHD.format(folder=folder))
    (folder / "bin" / "ssh").unlink()
    Path("/run/sshd").mkdir()
    for name in names:
        program = [shutil.which("sshd", path=PATH), "-D", "-e", "-f", keys / "sshd"]
        _daemon(folder, *_enter(folder, name), *program, "-o", f"SetEnv TMPDIR={folder / name}")
    _await(folder, lambda: all(_listens(name, 22) for name in names))
    return {}


def slurm(folder, names):
    """Start a cluster whose controller is ``head``, with four CPUs on each host."""
    env = {"SLURM_CONF": str(folder / "slurm.conf")}
    (folder / "slurm.conf").write_text(SLURM.format(folder=folder, nodes=",".join(names)))
    (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")  # which makes no group unasked
    _daemon(folder, "slurmctld", "-D", env=env)
    _await(folder, lambda: _listens("head", 6817))
    for name in names:
        (folder / name / "spool").mkdir()
        _daemon(folder, *_enter(folder, name), "slurmd", "-D", env=env)
    idle = ["sinfo", "--noheader", "--Node", "--format=%T"]
    _await(folder, lambda: _run(*idle, env=env).split() == ["idle"] * len(names))
    return env


def podman(folder, names):
    """Set podman up to run ``--rootfs "$ROOTFS"``, which shows this machine's Python and MPI."""
    _run("mount", "-t", "cgroup2", "cgroup2", "/sys/fs/cgroup")
    _run("mount", "-t", "tmpfs", "tmpfs", "/var/lib")
    rootfs = folder / "rootfs"
    rootfs.mkdir()
    shown = {"/usr", sys.prefix, sys.base_prefix, str(Path(__file__).resolve().parent.parent)}
    for top in map(Path, ("/bin", "/lib", "/lib64")):
        if top.is_symlink():
            (rootfs / top.name).symlink_to(top.readlink())
        elif top.exists():
            shown.add(str(top))
    volumes = [f"{path}:{path}:ro" for path in sorted(shown)]
    (folder / "containers.conf").write_text(CONTAINERS.format(folder=folder, volumes=volumes))
    (folder / "storage.conf").write_text(STORAGE.format(folder=folder))
    env = {
        "CONTAINERS_CONF": str(folder / "containers.conf"),
        "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
        "ROOTFS": str(rootfs),
    }
    _run("podman", "ps", env=env)  # its first use makes its files, which ranks would race to do
    return env


_daemons = []


def _daemon(folder, *command, env=None):
    with open(folder / "daemons.log", "a") as log:
        _daemons.append(
            subprocess.Popen(
                list(map(str, command)),
                env={"PATH": PATH} | (env or {}),
                stdin=subprocess.PIPE,  # wirefilter ends when its input does
                stdout=log,
                stderr=log,
            )
        )


def _run(*command, env=None):
    words = list(map(str, command))
    return subprocess.check_output(words, env={"PATH": PATH} | (env or {}), text=True, timeout=30)


def _enter(folder, name):
    pid = (folder / name / "pid").read_text()
    return ["nsenter", "--target", pid, "--net", "--mount", "--uts", "--ipc"]


def _listens(name, port):
    with socket.socket() as probe:
        return not probe.connect_ex((name, port))


def _await(folder, condition):
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline or any(each.poll() is not None for each in _daemons):
            sys.exit(f"a service did not start:\n{(folder / 'daemons.log').read_text()}")
        time.sleep(0.02)
