"""The site file, which gives every job of an installation its parameters and environment."""

import os
import re
import sys
from collections.abc import Collection
from typing import Any, NamedTuple

from pyshmem.errors import ConfigError
from scoll.params import Entry, suggestion

VARIABLE = "PYSHMEM_CONFIG"
_TABLES = ("parameters", "environment")
_OUR_PREFIXES = ("PYSHMEM_", "SCOLL_")


class SiteFile(NamedTuple):
    """The two tables of a site file. Where there is no file, ``path`` is None."""

    path: str | None
    parameters: dict[str, Entry]
    environment: dict[str, str]


def read(known: Collection[str], complete: bool = True) -> SiteFile:
    """Read and check the site file. If ``known`` is not ``complete``, any name may be set."""
    path = _locate()
    if path is None:
        return SiteFile(None, {}, {})
    tables = _tables(path, known)
    parameters = {}
    for key, value in tables.get("parameters", {}).items():
        name = _parameter_name(key)
        if name not in known and complete:
            hint = suggestion(name, known) or "; other variables go under [environment]"
            raise ConfigError(f"{path}: {key} is not a parameter{hint}")
        if name in parameters:
            raise ConfigError(f"{path}: {name} is set twice")
        parameters[name] = Entry(_text(path, key, value), path)
    environment = {}
    for key, value in tables.get("environment", {}).items():
        name = _parameter_name(key)
        if name in known or name.startswith(_OUR_PREFIXES):
            hint = "" if name in known else suggestion(name, known)
            raise ConfigError(f"{path}: {key} belongs under [parameters]{hint}")
        if not re.fullmatch(r"[A-Za-z_]\w*", key):
            raise ConfigError(f"{path}: {key!r} is not a name for an environment variable")
        environment[key] = _text(path, key, value)
    return SiteFile(path, parameters, environment)


def _locate() -> str | None:
    if named := os.environ.get(VARIABLE, "").strip():
        return os.path.abspath(os.path.expanduser(named))
    usual = os.path.join(sys.prefix, "etc", "pyshmem.toml")
    return usual if os.path.exists(usual) else None


def _tables(path: str, known: Collection[str]) -> dict[str, dict[str, Any]]:
    import tomllib  # only a site that has the file pays for the import

    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read()
        document = tomllib.loads(text)
    except OSError as error:
        raise ConfigError(f"cannot read the site file {path}: {error.strerror}") from None
    except UnicodeError:
        raise ConfigError(f"the site file {path} is not UTF-8 text") from None
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1 if place else -1]
        raise ConfigError(  # escaped, so that a pasted no-break space or curly quote shows
            f'{path} is not TOML: {error}: {line[:100]!a}; text goes in quotes, as in "2G"'
        ) from None
    tables: dict[str, dict[str, Any]] = {}
    for key, table in document.items():
        if not isinstance(table, dict):
            where = "parameters" if _parameter_name(key) in known else "parameters] or [environment"
            raise ConfigError(f"{path}: {key} has to come after a line [{where}]")
        name = key.lower()
        if name not in _TABLES:
            hint = suggestion(name, _TABLES) or "; there are [parameters] and [environment]"
            raise ConfigError(f"{path}: [{key}] is not a table of a site file{hint}")
        if name in tables:
            raise ConfigError(f"{path}: [{name}] is there twice")
        tables[name] = table
    return tables


def _parameter_name(key: str) -> str:
    return key.strip().upper().replace("-", "_")


def _text(path: str, key: str, value: object) -> str:
    """Spell a TOML value as it would be spelt in the environment."""
    if isinstance(value, list):
        return ",".join(_text(path, key, item) for item in value)
    if isinstance(value, bool):
        return str(int(value))
    if not isinstance(value, str | int | float) or "\0" in str(value):
        raise ConfigError(f"{path}: {key} takes text, a number, true, false or a list of these")
    return str(value)
