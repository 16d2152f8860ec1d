"""The settings that MPI needs before it starts. The user's own always win."""

import os
from collections.abc import Mapping


def apply(variables: Mapping[str, str]) -> None:
    """Put into the environment those of ``variables`` that it lacks."""
    for name, value in variables.items():
        os.environ.setdefault(name, value)


def for_job(spans_nodes: bool | None) -> dict[str, str]:
    """Return the variables for a job. ``spans_nodes`` is None where it is unknown."""
    # Probing the network cards can hang MPI_Init.
    wanted = {"PSM3_DEVICES": "self,shm"} if spans_nodes is False else {}
    return {name: os.environ.get(name, value) for name, value in wanted.items()}
