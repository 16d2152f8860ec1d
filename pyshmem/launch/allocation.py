"""The hosts that LSF or Slurm has granted."""

import os
import re
from typing import Literal, NamedTuple

from pyshmem.errors import LaunchError
from pyshmem.launch import hostlist

Scheduler = Literal["LSF", "Slurm"]


class Allocation(NamedTuple):
    """A scheduler, and the slots that it has granted on each host."""

    scheduler: Scheduler
    slots: dict[str, int]


def current() -> Allocation | None:
    """Return the allocation that this process is in, if it is in one."""
    if slots := _lsf():
        return Allocation("LSF", slots)
    if os.environ.get("SLURM_JOB_NODELIST"):
        return Allocation("Slurm", _slurm())
    return None


def _lsf() -> dict[str, int] | None:
    for name in ("LSB_MCPU_HOSTS", "LSB_DJOB_HOSTFILE", "LSB_HOSTS"):
        if text := os.environ.get(name, "").strip():
            hosts = hostlist.read(text) if name.endswith("FILE") else hostlist.parse(text, name)
            return hosts.slots
    return None


def _slurm() -> dict[str, int]:
    name = "SLURM_TASKS_PER_NODE"
    text = os.environ.get(name, "")
    tasks: list[int] = []
    for run in text.split(","):
        match = re.fullmatch(r"([0-9]+)(?:\(x([0-9]{1,5})\))?", run)
        if not match:
            raise LaunchError(f"{name}={text!r} is not a list such as 4(x2),1")
        tasks += [hostlist.count(match[1], name)] * int(match[2] or 1)
    # At the shell of "srun --pty" the counts are those of the step, which may have fewer nodes.
    for nodelist in ("SLURM_JOB_NODELIST", "SLURM_STEP_NODELIST"):
        if nodes := os.environ.get(nodelist):
            names = hostlist.parse(nodes, nodelist).slots
            if len(names) == len(tasks):
                return dict(zip(names, tasks, strict=True))
    raise LaunchError(f"{name}={text} does not have one count for each of SLURM_JOB_NODELIST")
