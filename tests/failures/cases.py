"""Scripts that go wrong, and what to check about their end."""

import re
import textwrap
import time
from pathlib import Path

import pytest

from tests import jobs

PROMISE = 10  # seconds from a failure to the end of the job

PROLOGUE = """\
import os, signal, sys, threading, time
import numpy as np
import pyshmem
from pyshmem import errors
def say(*words):
    os.write(1, (" ".join(map(str, words)) + "\\n").encode())
pyshmem.init()
me, n = pyshmem.my_pe(), pyshmem.n_pes()
flag = pyshmem.zeros(1, "i8")
say("started", os.getpid(), time.monotonic())
"""


class Case:
    """A script that follows ``PROLOGUE``. ``pes`` is a number, a tuple for hosts, or None.

    What else is given by keyword is for the test to read.
    """

    def __init__(self, body, pes=2, env=None, **expected):
        self.code = PROLOGUE + textwrap.dedent(body)
        self.hosts = pes if isinstance(pes, tuple) else None
        self.n = sum(pes) if self.hosts else pes
        self.env = env
        vars(self).update(expected)

    def run(self):
        return Outcome(self, jobs.script(self.code, self.n, self.env, 90, self.hosts))


class Outcome:
    def __init__(self, case, result):
        self.case, self.result = case, result
        self.status, self.out, self.err = result.returncode, result.stdout, result.stderr
        starts = re.findall(r"started (\d+) ([\d.]+)", self.out)
        assert starts, self.err
        self.seconds = time.monotonic() - max(float(moment) for _, moment in starts)
        self.pids = [pid for pid, _ in starts]

    def show(self):
        print(f"status {self.status}\n{self.out}\n{self.err}")

    def line(self, text):
        """Return how a message names the script's one line that holds ``text``."""
        lines = enumerate(self.case.code.splitlines(), 1)
        [(number, line)] = [(number, line) for number, line in lines if text in line]
        return f"script.py:{number}: {line.strip()}"

    def frame(self, text):
        """Return how a traceback names that line."""
        return f'script.py", line {self.line(text).split(":")[1]},'

    def row(self, pes):
        """Return the cells after the first in the table's row for ``pes``."""
        rows = re.findall(rf"^  {pes}  +(.*)", self.err, re.MULTILINE)
        assert rows
        return re.split("  +", rows[0], maxsplit=2)

    def failed(self, status, *messages):
        """Check that the job ended in time, with ``status`` and ``messages``, and left nothing."""
        assert self.status == status
        for message in messages:
            assert message in self.err
        assert self.seconds < PROMISE
        assert not self._survivors()

    def succeeded(self, *messages):
        """Check that every PE printed each of ``messages``, and that nothing was reported."""
        assert self.status == 0
        assert "pyshmem:" not in self.err and "Traceback" not in self.err
        for message in messages:
            assert self.out.count(message) == (self.case.n or 1)

    def _survivors(self):
        if self.case.hosts:
            return self.result.survivors
        deadline = time.monotonic() + 2
        while (left := list(self._processes())) and time.monotonic() < deadline:
            time.sleep(0.05)
        return left

    def _processes(self):
        """Find the PEs and their death reporters. Shared memory ends with the last of them."""
        marks = [self.result.args[-1], *(f"pyshmem-death-reporter\0{pid}\0" for pid in self.pids)]
        for path in Path("/proc").glob("[0-9]*"):
            try:
                command = (path / "cmdline").read_text(errors="replace")
            except OSError:
                continue
            if any(mark in command for mark in marks):
                yield command


def runs(*only, **named):
    """Run a test once for each case, with its ``Outcome`` as the argument ``job``."""
    cases = {"job": only[0]} if only else named
    ids = [f"on_{name}" if name == "mpi" else name for name in cases]  # pytest-mpi skips "mpi"
    return pytest.mark.parametrize("job", cases.values(), ids=ids, indirect=True)
