"""Show the MPI in use, the components, and each parameter's value and origin."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence

from pyshmem import config
from pyshmem.diagnostics.tables import layout
from pyshmem.errors import LaunchError
from pyshmem.launch import allocation, hostlist, launchers
from pyshmem.startup import defaults, library
from pyshmem.version import __version__
from scoll import selection


def configure(parser: argparse.ArgumentParser) -> None:
    """The command takes no options."""


def main(options: argparse.Namespace) -> int:
    settings = config.read()
    site = config.site_file()
    variables = [
        (name, os.environ[name], "environment") if name in os.environ else (name, text, site.path)
        for name, text in site.environment.items()
    ]
    defaults.apply(site.environment)  # they can choose the MPI
    _table(
        f"pyshmem {__version__}",
        [
            ("Python", f"{sys.version.split()[0]} ({sys.executable})"),
            ("MPI", _or_why_not(_library)),
            ("launcher", _or_why_not(lambda: launchers.find().path)),
            ("allocation", _or_why_not(_allocation)),
            ("site file", site.path),
        ],
    )
    components = sorted(selection.components(), key=lambda each: -settings[each.priority])
    _table(
        "\nComponents (name, priority, purpose)",
        [(c.name, settings[c.priority], (c.__doc__ or "").partition("\n")[0]) for c in components],
    )
    _table(
        "\nParameters (name, value, origin, purpose)",
        [(p.name, settings[p], settings.origin(p), p.help) for p in config.parameters()],
    )
    if variables:
        _table("\nVariables of the site file (name, value, origin)", variables)
    return 0


def _library() -> str:
    library.load()
    return f"{library.name()} ({library.path()})"


def _allocation() -> str | None:
    found = allocation.current()
    return found and f"{found.scheduler} ({hostlist.spell(found.slots)})"


def _or_why_not(describe: Callable[[], str | None]) -> str | None:
    """Show an error in place of one value, so that a broken installation still gets the rest."""
    try:
        return describe()
    except LaunchError as error:
        return f"none: {error}"


def _table(title: str, rows: Sequence[Sequence[object]]) -> None:
    print(title, layout([[_spell(value) for value in row] for row in rows]), sep="\n")


def _spell(value: object) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "-" if value in (None, "") else str(value)
