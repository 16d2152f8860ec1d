"""The MPI library that mpi4py loads."""

import os
import sys

from pyshmem.errors import LaunchError

_PROVIDERS = "FI_PROVIDER_PATH"


def load() -> None:
    """Import ``mpi4py.MPI`` without starting MPI. If it is started, mpi4py ends it at exit."""
    if "mpi4py.MPI" in sys.modules:
        return
    import mpi4py

    providers_chosen = _PROVIDERS in os.environ
    before = mpi4py.rc.initialize
    mpi4py.rc.initialize = False
    if mpi4py.rc.finalize is None:
        mpi4py.rc.finalize = True
    try:
        from mpi4py import MPI  # noqa: F401
    except (ImportError, RuntimeError) as error:
        raise LaunchError(
            f"mpi4py finds no MPI library that it can use ({str(error).splitlines()[0]}). "
            "Load your site's MPI module, or install one: pip install mpich"
        ) from error
    finally:
        mpi4py.rc.initialize = before
    # For Intel's wheel mpi4py sets this to the folder above the one with the network providers.
    if not providers_chosen and _PROVIDERS in os.environ:
        folder = os.path.join(os.environ[_PROVIDERS], "libfabric")
        if os.path.isdir(folder):
            os.environ[_PROVIDERS] = folder


def name() -> str:
    """Name the loaded library, as in "MPICH 5.0.2"."""
    from mpi4py import MPI

    vendor, version = MPI.get_vendor()
    return f"{vendor} {'.'.join(map(str, version))}"


def path(pid: int | str = "self") -> str | None:
    """Return the file of the MPI library that a process has loaded, if it has."""
    with open(f"/proc/{pid}/maps", "rb") as maps:
        files = [os.fsdecode(line[line.index(b"/") : -1]) for line in maps if b"/libmpi" in line]
    return next((file for file in files if os.path.basename(file).startswith("libmpi")), None)


def has_symbol(symbol: str) -> bool:
    """Tell whether the loaded library, or one that it needs, defines ``symbol``."""
    import ctypes

    from mpi4py import MPI

    return hasattr(ctypes.CDLL(path() or MPI.__file__), symbol)
