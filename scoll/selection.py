"""Finding components and choosing among them."""

import contextlib
import functools
import importlib
import operator
import os
import re
import sys
from typing import Any

from scoll.components import BUILT_IN
from scoll.core import bootstrap
from scoll.core.component import Component
from scoll.core.group import Group
from scoll.core.router import Router
from scoll.errors import ConfigError
from scoll.params import Param, Settings, suggestion

_GROUP = "scoll.components"


Plugins = tuple[tuple[str, str], ...]  # entry points: a name, and module:attribute

_of_job: Plugins | None = None


def share_plugins(comm: Any) -> None:
    """Use the plug-ins that rank 0 has installed. This is collective.

    To look for them reads every package's folder, which all PEs must not do to one file server.
    """
    global _of_job
    _of_job = bootstrap.broadcast(comm, installed() if comm.Get_rank() == 0 else None, 0)


def components() -> tuple[Component, ...]:
    """Return the built-in components, then those that other packages have installed."""
    return _load(installed() if _of_job is None else _of_job)


@functools.cache
def _load(plugins: Plugins) -> tuple[Component, ...]:
    found: dict[str, Component] = {kind.name: kind() for kind in BUILT_IN}
    for name, target in plugins:
        try:
            module, _, attribute = target.partition(":")
            component = operator.attrgetter(attribute)(importlib.import_module(module))()
            if not isinstance(component, Component):
                raise TypeError("it is not a subclass of scoll.Component")
            if not re.fullmatch(r"[a-z][a-z0-9_]*", component.name) or component.name in found:
                raise ValueError(f"the name {component.name!r} is taken, or not a lower-case word")
        except Exception as error:
            raise ConfigError(
                f"the component {name} ({target}) cannot be loaded: {error}. "
                "Repair or uninstall its package"
            ) from error
        found[component.name] = component
    return tuple(found.values())


@functools.cache
def installed() -> Plugins:
    """List the plug-ins. Importing ``importlib.metadata`` would double pyshmem's start-up cost."""
    if not any(map(_mentions_plugins, sys.path)):
        return ()
    from importlib.metadata import entry_points

    points = entry_points(group=_GROUP)
    return tuple(sorted((point.name, f"{point.module}:{point.attr}") for point in points))


def _mentions_plugins(folder: str) -> bool:
    names = os.listdir(folder or ".") if os.access(os.path.join(folder, "."), os.R_OK) else []
    for name in names:
        if name.endswith("-info"):
            path = os.path.join(folder, name, "entry_points.txt")
            with contextlib.suppress(OSError), open(path, "rb") as file:
                if _GROUP.encode() in file.read():
                    return True
    return False


def _names(text: str) -> str:
    """Parse a list of components into the one spelling of what it allows."""
    known = [component.name for component in components()]
    text = text.lower().strip("'\"")
    excluding = text.startswith("^")
    names = [name.removeprefix("^") if excluding else name for name in re.findall(r"[^\s,]+", text)]
    for name in filter(None, names):
        if name.startswith("^"):
            raise ValueError("list either the components to use, or after one ^ those to leave out")
        if name not in known:
            raise ValueError(f"{name} is none of {', '.join(known)}{suggestion(name, known)}")
    allowed = [name for name in known if (name in names) != excluding]
    if not allowed:
        raise ValueError("this leaves no component")
    return ",".join(allowed)


COMPONENTS = Param("SCOLL", _names, "", "components to use (mpi,basic) or to leave out (^sm)")


def parameters() -> list[Param[Any]]:
    """List the parameters of the framework and of every component."""
    return [COMPONENTS, *(param for component in components() for param in component.parameters())]


class Selector:
    """The components that some settings allow, best first."""

    def __init__(self, settings: Settings) -> None:
        allowed = settings[COMPONENTS].split(",")
        self._settings = settings
        self._ranking = [
            (index, component, settings[component.np])
            for index, component in enumerate(components())
            if settings[component.enable] and (allowed == [""] or component.name in allowed)
        ]
        self._ranking.sort(key=lambda entry: -settings[entry[1].priority])
        # Whatever was chosen, a lone member can always serve itself.
        self._ranking.append((0, components()[0], 1))

    def route(self, group: Group) -> Router:
        """Make the router that takes the calls of ``group`` to these components."""
        return Router(group, self._ranking, self._settings)
