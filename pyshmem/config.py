"""The table of pyshmem's own parameters, and the reading of all settings."""

import os
from typing import Any

from pyshmem import sitefile
from pyshmem.errors import ConfigError
from scoll import selection
from scoll.params import Param, Settings, boolean, bounded, environment, seconds, size, suggestion

SYMMETRIC_SIZE: Param[int | None] = Param(
    "SHMEM_SYMMETRIC_SIZE",
    size,
    None,
    "bytes of heap per PE; unset, the node's memory, or 1G with a window",
)
VERSION = Param("SHMEM_VERSION", boolean, False, "print the library's version at init")
INFO = Param("SHMEM_INFO", boolean, False, "print every parameter at init")
DEBUG = Param("SHMEM_DEBUG", boolean, False, "log heaps, teams and their components to stderr")
MONITOR = Param("PYSHMEM_MONITOR", str, "", "file to which finalize writes the job's traffic")
LONG_WAIT = Param(
    "PYSHMEM_LONG_WAIT", seconds, 10.0, "seconds until a wait that cannot be judged is reported"
)
PROGRESS_THREAD = Param(
    "PYSHMEM_PROGRESS_THREAD", boolean, True, "serve other nodes while this PE computes or sleeps"
)
WINDOW = Param(
    "PYSHMEM_WINDOW", boolean, False, "put and get contiguous data by an MPI window, for RDMA"
)
BULK_PUT_SIZE = Param(
    "PYSHMEM_BULK_PUT_SIZE",
    bounded(size, 1024, 2**62),
    256 << 10,
    "bytes from which a put to another node goes straight from its array, not in packets",
)
BULK_GET_SIZE = Param(
    "PYSHMEM_BULK_GET_SIZE",
    bounded(size, 1024, 2**62),
    8 << 10,
    "bytes from which a get from another node goes straight to its array, not in packets",
)
SLOW_START = Param("PYSHMEM_SLOW_START", seconds, 30.0, "seconds until a start counts as stuck")
STOP_WAIT = Param(
    "PYSHMEM_STOP_WAIT", seconds, 300.0, "seconds that PEs get to finish after a signal to stop"
)
STANDALONE = Param(
    "PYSHMEM_STANDALONE", boolean, False, "be a job of one PE, whatever launcher started it"
)

OWN: list[Param[Any]] = [
    SYMMETRIC_SIZE,
    VERSION,
    INFO,
    DEBUG,
    MONITOR,
    LONG_WAIT,
    PROGRESS_THREAD,
    WINDOW,
    BULK_PUT_SIZE,
    BULK_GET_SIZE,
    SLOW_START,
    STOP_WAIT,
    STANDALONE,
]


def parameters() -> list[Param[Any]]:
    """List pyshmem's parameters and those of every installed component."""
    return OWN + selection.parameters()


def site_file() -> sitefile.SiteFile:
    """Read and check the site file."""
    return sitefile.read([param.name for param in parameters()])


def read() -> Settings:
    """Read and check the settings as they are now: the environment over the site file."""
    settings = Settings(environment(os.environ), site_file().parameters)
    settings.validate(parameters())
    _refuse_misspellings()
    return settings


def read_own() -> tuple[Settings, dict[str, str]]:
    """Read what the start of MPI needs, without looking for installed components.

    Return settings in which only pyshmem's own are checked, and the site file's environment.
    """
    known = [param.name for param in OWN]
    site = sitefile.read(known, complete=False)
    settings = Settings(environment(os.environ), site.parameters)
    for param in OWN:
        settings[param]
    _refuse_misspellings()
    return settings, site.environment


def _refuse_misspellings() -> None:
    known = [param.name for param in OWN]
    for name in os.environ:  # the prefix is not ours alone, so only a near miss is refused
        if (
            name.startswith("PYSHMEM_")
            and name not in known
            and (near := suggestion(name, known, 0.9))
        ):
            raise ConfigError(f"{name} (environment) is not a parameter{near}")
