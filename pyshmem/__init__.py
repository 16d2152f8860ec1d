"""OpenSHMEM for Python and NumPy, on any MPI. Call ``init`` first."""

import typing as _typing

from pyshmem import errors as errors
from pyshmem.api.atomics import *  # noqa: F403
from pyshmem.api.batched import *  # noqa: F403
from pyshmem.api.collectives import *  # noqa: F403
from pyshmem.api.context import *  # noqa: F403
from pyshmem.api.grids import *  # noqa: F403
from pyshmem.api.locks import *  # noqa: F403
from pyshmem.api.memory import *  # noqa: F403
from pyshmem.api.objects import *  # noqa: F403
from pyshmem.api.reductions import *  # noqa: F403
from pyshmem.api.remote import *  # noqa: F403
from pyshmem.api.requests import *  # noqa: F403
from pyshmem.api.rma import *  # noqa: F403
from pyshmem.api.setup import *  # noqa: F403
from pyshmem.api.signals import *  # noqa: F403
from pyshmem.api.table import *  # noqa: F403
from pyshmem.api.team import *  # noqa: F403
from pyshmem.api.values import *  # noqa: F403
from pyshmem.api.waits import *  # noqa: F403
from pyshmem.constants import *  # noqa: F403
from pyshmem.job import my_pe as my_pe
from pyshmem.job import n_pes as n_pes
from pyshmem.version import __version__ as __version__

if not _typing.TYPE_CHECKING:  # a type checker reads the lists of the modules above
    __all__ = ["errors"] + [
        name
        for name, value in globals().items()
        if not name.startswith("_") and not isinstance(value, type(errors))
    ]
