"""Start real MPI jobs from a test, each with a time-out."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests import hosts as namespace_hosts
from tests import launcher, services

ROOT = namespace_hosts.ROOT
PYSHMEM = [sys.executable, "-m", "pyshmem"]


def run(args, n, env=None, timeout=60, hosts=None, *, interleave=False, delay=0):
    """Run ``python *args`` on ``n`` PEs under plain ``mpiexec``; return a ``CompletedProcess``.

    ``n=None`` uses no launcher. ``hosts=(3, 1)`` puts the PEs on namespace hosts, in blocks or,
    with ``interleave``, in turn; the result then has the attributes that ``on_head`` lists.
    ``delay`` is the milliseconds that the link adds to each packet.
    """
    program = [sys.executable, *map(str, args)]
    if hosts:
        assert n == sum(hosts), f"{n} PEs do not fill hosts of {hosts}"
        return _on_hosts(hosts, program, env, timeout, interleave=interleave, delay=delay)
    # On one node Open MPI uses neither of these, but spends a second of each start probing them.
    env = {"OMPI_MCA_btl": "^ofi,uct"} | (env or {})
    return call(program if n is None else launcher.command(n) + program, env, timeout)


def script(code, n, env=None, timeout=60, hosts=None, *, interleave=False, delay=0):
    """Do as ``run`` with a string of code, which is saved as ``script.py``."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "script.py")
        path.write_text(code, encoding="utf-8")
        return run([path], n, env, timeout, hosts, interleave=interleave, delay=delay)


def on_head(command, env=None, timeout=60, hosts=2, real=()):
    """Run a command that starts its own job, beside ``hosts`` namespace hosts.

    ``real`` names services to start for it: "sshd", "slurm" or "podman".
    The result also has ``link_bytes`` (sent from host to host, without the launcher's traffic),
    ``survivors`` (command lines of what was left running) and ``launches`` ("ssh hosta", ...).
    """
    return _on_hosts((1,) * hosts, list(map(str, command)), env, timeout, on_head=True, real=real)


def lacking(reason):
    """Skip a test for which this machine lacks something. In CI, which installs it all, fail."""
    if os.environ.get("PYSHMEM_TEST_EVERYTHING"):
        pytest.fail(f"{reason}, and PYSHMEM_TEST_EVERYTHING is set", pytrace=False)
    pytest.skip(reason)


def call(command, env=None, timeout=60):
    """Run any command to its end. A value of None in ``env`` removes that variable."""
    return finish(start(command, env), timeout)


def start(command, env=None):
    """Start a command in a process group of its own, for ``finish`` to wait for."""
    return subprocess.Popen(
        list(map(str, command)),
        env=_environment(env or {}),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
        start_new_session=True,
    )


def finish(process, timeout=60):
    """Wait for a process of ``start``. After ``timeout`` seconds, end it and fail the test."""
    try:
        out, err = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired:
        out, err = _end(process)
        pytest.fail(f"{process.args} still ran after {timeout} s\n{out}\n{err}", pytrace=False)
    except BaseException:
        _end(process)
        raise
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def _end(process):
    """End a process group and return its output. TERM lets a launcher take its ranks along."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.communicate(timeout=5)
    return "", "(the output is held open by a process outside the group)"


def _environment(changes):
    env = os.environ | launcher.ALLOW_ROOT | {"OPENBLAS_NUM_THREADS": 1, "NO_COLOR": 1} | changes
    env = {name: str(value) for name, value in env.items() if value is not None}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), str(ROOT)]))
    return env


def _on_hosts(counts, program, env, timeout, **options):
    if reason := namespace_hosts.unavailable():
        lacking(reason)
    for service in [*options.get("real", ()), *["delay"] * bool(options.get("delay"))]:
        if reason := services.missing(service):
            lacking(reason)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = namespace_hosts.command(counts, program, report=report, **options)
        result = call(command, env, timeout)
        assert report.exists(), f"the hosts did not come up:\n{result.stderr}"
        vars(result).update(json.loads(report.read_text()))
    return result
