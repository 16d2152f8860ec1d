"""The settings that each MPI needs before it starts. The user's own always win."""

import os
import re
from collections.abc import Mapping

THREAD_LEVEL = "MPI4PY_RC_THREAD_LEVEL"
_OSC = "OMPI_MCA_osc"


def apply(variables: Mapping[str, str]) -> None:
    """Put into the environment those of ``variables`` that it lacks."""
    for name, value in variables.items():
        os.environ.setdefault(name, value)


def for_loaded_mpi(spans_nodes: bool | None) -> dict[str, str]:
    """Return the variables for a job on the MPI that mpi4py has loaded."""
    from mpi4py import MPI

    return for_mpi(*MPI.get_vendor(), spans_nodes)


def for_mpi(vendor: str, version: tuple[int, ...], spans_nodes: bool | None) -> dict[str, str]:
    """Return the variables for a job on this MPI. ``spans_nodes`` is None where it is unknown."""
    wanted = {}
    if spans_nodes is False:
        wanted["PSM3_DEVICES"] = "self,shm"  # probing the network cards can hang MPI_Init
    elif vendor == "Open MPI":
        # Version 5 prints a UCX error for each window. Of version 4's one-sided components only
        # pt2pt works on every network, and it refuses THREAD_MULTIPLE.
        osc = _users_osc() or ("^ucx" if version >= (5,) else "sm,pt2pt")
        wanted[_OSC] = osc
        if version < (5,) and ("pt2pt" in osc) != osc.startswith("^"):
            wanted[THREAD_LEVEL] = "serialized"
    return {name: os.environ.get(name, value) for name, value in wanted.items()}


def _users_osc() -> str | None:
    """Return the user's choice, from the environment or from the file that a variable overrides."""
    if _OSC in os.environ:
        return os.environ[_OSC]
    try:
        with open(os.path.expanduser("~/.openmpi/mca-params.conf"), errors="replace") as file:
            choices = re.findall(r"^\s*osc\s*=[ \t]*(\S+)", file.read(), re.MULTILINE)
    except OSError:
        return None
    return choices[-1] if choices else None
