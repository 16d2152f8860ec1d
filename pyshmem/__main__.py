"""``python -m pyshmem``: the same as the ``pyshmem`` command."""

import sys

from pyshmem.cli import main

sys.exit(main())
