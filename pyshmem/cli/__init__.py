"""The ``pyshmem`` command.

A command is a module with ``configure(parser)`` and ``main(options)``, whose docstring is its help.
"""

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence

from pyshmem.cli import exec, info, report, run
from pyshmem.errors import ShmemError
from pyshmem.version import __version__

COMMANDS = {
    "run": run,
    "exec": exec,
    "info": info,
    "report": report,
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its status, which is 2 if it is refused."""
    parser = argparse.ArgumentParser(prog="pyshmem", description="OpenSHMEM for Python and NumPy.")
    parser.add_argument("--version", action="version", version=f"pyshmem {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        text = module.__doc__ or ""
        summary = text.partition("\n")[0]
        module.configure(
            commands.add_parser(name, help=summary, description=text, allow_abbrev=False)
        )
    options = parser.parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper) and options.command in ("info", "report"):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that its encoding lacks
    try:
        return COMMANDS[options.command].main(options)
    except BrokenPipeError:  # as in "pyshmem info | head": end as quietly as SIGPIPE would
        os._exit(128 + signal.SIGPIPE)
    except (ShmemError, OSError) as error:
        print(f"pyshmem {options.command}: {error}", file=sys.stderr)
        return 2
