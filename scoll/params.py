"""Parameters: declared once, and read from layers of text such as the environment."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from scoll.errors import ConfigError

_MCA_PREFIX = "OMPI_MCA_"
_TRUE = ("1", "true", "yes", "on")
_FALSE = ("0", "false", "no", "off")


class Param[T]:
    """One setting.

    ``name`` is its environment variable. ``parse`` turns text into a value, or raises a
    ``ValueError`` that says what it expects.
    """

    def __init__(self, name: str, parse: Callable[[str], T], default: T, help: str) -> None:
        self.name = name
        self.parse = parse
        self.default = default
        self.help = help


class Entry(NamedTuple):
    """The text given for a parameter, and where it was given."""

    text: str
    origin: str


class Settings:
    """The values of parameters at one moment. Of the layers that set one, the first wins."""

    def __init__(self, *layers: Mapping[str, Entry]) -> None:
        self._entries = {
            name: entry
            for layer in reversed(layers)
            for name, entry in layer.items()
            if entry.text.strip()
        }

    def __getitem__[T](self, param: Param[T]) -> T:
        entry = self._entries.get(param.name)
        if entry is None:
            return param.default
        try:
            return param.parse(entry.text.strip())
        except ValueError as error:
            raise ConfigError(f"{param.name}={entry.text!r} ({entry.origin}): {error}") from None

    def origin(self, param: Param[Any]) -> str:
        """Say where the value of ``param`` comes from."""
        entry = self._entries.get(param.name)
        return "default" if entry is None else entry.origin

    def validate(self, params: Sequence[Param[Any]]) -> None:
        """Refuse a malformed value of any of ``params``, and a ``SCOLL_`` name outside them."""
        known = [param.name for param in params]
        for name, entry in self._entries.items():
            # Open MPI's own scoll has parameters that this one lacks.
            if name.startswith("SCOLL_") and name not in known and _MCA_PREFIX not in entry.origin:
                raise ConfigError(
                    f"{name} ({entry.origin}) is not a parameter{suggestion(name, known)}"
                )
        for param in params:
            self[param]


def environment(environ: Mapping[str, str]) -> dict[str, Entry]:
    """Make the layer of an environment, in which our spelling wins over Open MPI's."""
    layer = {
        name.removeprefix(_MCA_PREFIX).upper(): Entry(text, f"environment, {name}")
        for name, text in environ.items()
        if name.startswith(_MCA_PREFIX + "scoll")
    }
    return layer | {
        name: Entry(text, "environment") for name, text in environ.items() if text.strip()
    }


def suggestion(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    """Return the end of a message that offers the nearest known word, if one is near."""
    import difflib  # only errors pay for the import

    near = difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f"; did you mean {near[0]}?" if near else ""


def boolean(text: str) -> bool:
    """Parse a switch."""
    if text.lower() not in _TRUE + _FALSE:
        raise ValueError(f"expected one of {', '.join(_TRUE + _FALSE)}")
    return text.lower() in _TRUE


def integer(text: str) -> int:
    """Parse a whole number."""
    if not re.fullmatch(r"[+-]?[0-9]{1,18}", text):
        raise ValueError("expected a whole number")
    return int(text)


def seconds(text: str) -> float:
    """Parse a positive length of time."""
    if not re.fullmatch(r"[0-9]*\.?[0-9]+", text) or float(text) == 0:
        raise ValueError("expected a positive number of seconds, such as 10 or 0.5")
    return float(text)


def size(text: str) -> int:
    """Parse a number of bytes as OpenSHMEM does: a number, then k, m, g or t, then any letters."""
    match = re.fullmatch(
        r"([0-9]{1,19}\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,2})?\s*(?:([kmgt])[a-z]*|b|bytes)?",
        text.lower(),
    )
    if match is None:
        raise ValueError("expected a size such as 4096, 512k, 3.5M or 2G")
    number, exponent, suffix = match.groups("")
    scale = 1024 ** ("kmgt".index(suffix) + 1) if suffix else 1
    nbytes = math.ceil(float(number + exponent) * scale)
    if nbytes >= 2**62:
        raise ValueError("expected a size under 2**62 bytes")
    return nbytes


def bounded(parse: Callable[[str], int], low: int, high: int) -> Callable[[str], int]:
    """Narrow a parser of numbers to ``low`` .. ``high``."""

    def parse_bounded(text: str) -> int:
        value = parse(text)
        if not low <= value <= high:
            raise ValueError(f"expected a value from {low} to {high}")
        return value

    return parse_bounded


def choice(*names: str) -> Callable[[str], str]:
    """Make a parser of one of ``names``, in any case and with ``-`` for ``_``."""

    def parse_choice(text: str) -> str:
        name = re.sub(r"[-\s]+", "_", text.lower())
        if name not in names:
            raise ValueError(f"expected one of {', '.join(names)}")
        return name

    return parse_choice
