"""OpenSHMEM for Python and NumPy, on any MPI. Call ``init`` first."""

# Each module lists its public names in __all__.
from pyshmem import errors as errors
from pyshmem.api.atomics import *  # noqa: F403
from pyshmem.api.batched import *  # noqa: F403
from pyshmem.api.collectives import *  # noqa: F403
from pyshmem.api.context import *  # noqa: F403
from pyshmem.api.locks import *  # noqa: F403
from pyshmem.api.memory import *  # noqa: F403
from pyshmem.api.remote import *  # noqa: F403
from pyshmem.api.rma import *  # noqa: F403
from pyshmem.api.setup import *  # noqa: F403
from pyshmem.api.signals import *  # noqa: F403
from pyshmem.api.team import *  # noqa: F403
from pyshmem.api.values import *  # noqa: F403
from pyshmem.api.waits import *  # noqa: F403
from pyshmem.constants import *  # noqa: F403
from pyshmem.job import my_pe as my_pe
from pyshmem.job import n_pes as n_pes
from pyshmem.version import __version__ as __version__
