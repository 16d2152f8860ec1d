"""The settings that MPI needs before it starts. The user's own always win."""

import os
from collections.abc import Collection, Mapping


def apply(variables: Mapping[str, str]) -> None:
    """Put into the environment those of ``variables`` that it lacks."""
    for name, value in variables.items():
        os.environ.setdefault(name, value)


def for_job(spans_nodes: bool | None) -> dict[str, str]:
    """Return the variables for a job. ``spans_nodes`` is None where it is unknown."""
    # Probing the network cards can hang MPI_Init.
    wanted = {"PSM3_DEVICES": "self,shm"} if spans_nodes is False else {}
    return {name: os.environ.get(name, value) for name, value in wanted.items()}


def for_container(namespaces: Collection[str]) -> dict[str, str]:
    """Return the variables for a rank that has its own "user" or "pid" namespace.

    The MPIs reach a neighbour's memory by its process ID. From here that is refused, or names
    another process.
    """
    if not namespaces:
        return {}
    wanted = {"MPIR_CVAR_CH4_CMA_ENABLE": "0", "UCX_POSIX_USE_PROC_LINK": "n"}
    if "pid" in namespaces:  # Open MPI takes a segment for its own if the creator has the same ID
        wanted["OMPI_MCA_btl"] = "^sm,vader"
    return wanted
