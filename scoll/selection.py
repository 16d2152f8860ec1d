"""Finding components and choosing among them."""

from typing import Any

from scoll.params import Param

COMPONENTS = Param("SCOLL", str, "", "components to use (mpi,basic) or to leave out (^sm)")


def parameters() -> list[Param[Any]]:
    """List the framework's parameters."""
    return [COMPONENTS]
