"""Write api.md from the docstrings, and the tables of parameters and of counted costs.

Run it as ``python docs/generate.py``, after building: it reads the compiled modules.
"""

import enum
import importlib
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyshmem
from pyshmem import config, constants, errors
from scoll import Param, selection
from scoll.algorithms.counting import cost
from scoll.components import BUILT_IN, mpi

DOCS = Path(__file__).parent

INTRODUCTION = """\
<!-- docs/generate.py writes this page from the docstrings -->
# API reference

Everything is in the module `pyshmem`, and the exceptions in `pyshmem.errors`. A `team` or `ctx`
of None means `TEAM_WORLD` or `CTX_DEFAULT`. `help()` also shows the parameters' types."""

# The title of each section, and its module in pyshmem.api.
SECTIONS = {
    "Setup": "setup",
    "Memory": "memory",
    "Teams": "team",
    "Contexts": "context",
    "Put and get": "rma",
    "Remote arrays": "remote",
    "Atomics": "atomics",
    "Batched access": "batched",
    "Signals": "signals",
    "Waits": "waits",
    "Locks": "locks",
    "Collectives": "collectives",
    "Collectives on values": "values",
    "Reductions of values": "reductions",
    "Collectives on objects": "objects",
    "Grids": "grids",
    "Non-blocking collectives": "requests",
    "Compiled code": "table",
}


def pages() -> dict[Path, str]:
    """Return what each generated page should hold."""
    tables = {DOCS / "components.md": parameters(), DOCS / "algorithms.md": costs()}
    return {DOCS / "api.md": "\n\n".join(reference()) + "\n"} | {
        path: with_table(path, text) for path, text in tables.items()
    }


def with_table(page: Path, text: str) -> str:
    """Return a page with ``text`` between its two comments."""
    before, start, _, end, after = re.split(r"(?m)^(<!-- .* -->\n)", page.read_text("utf-8"))
    return f"{before}{start}\n{text}\n\n{end}{after}"


def reference() -> Iterator[str]:
    """Yield the paragraphs of api.md."""
    yield INTRODUCTION
    titles = [*SECTIONS, "Constants", "Exceptions"]
    yield " · ".join(f"[{title}](#{title.lower().replace(' ', '-')})" for title in titles)
    for title, stem in SECTIONS.items():
        module = importlib.import_module(f"pyshmem.api.{stem}")
        yield f"## {title}\n\n{prose(module)}"
        names = module.__all__ + (["my_pe", "n_pes"] if stem == "setup" else [])
        if handles := [f"`{name}`" for name in names if name.isupper()]:
            yield f"Predefined: {', '.join(handles)}."
        for name in sorted(name for name in names if not name.isupper()):
            yield from entries(name, getattr(pyshmem, name))
    yield "## Constants\n\nEach member also has a name in the module: `CMP.EQ` is `CMP_EQ`."
    yield enumerations()
    plain = [name for name in constants.__all__ if type(getattr(constants, name)) in (int, str)]
    yield f"The others are {', '.join(f'`{name}`' for name in plain)} and `__version__`."
    yield f"## Exceptions\n\n{prose(errors)}"
    yield exceptions()


def entries(name: str, item: Any) -> Iterator[str]:
    """Describe a function or property, or a class and its members."""
    yield f"{'####' if '.' in name else '###'} `{name}{signature(item)}`\n\n{prose(item)}"
    if inspect.isclass(item):
        for key, member in inspect.getmembers(item):
            if not key.startswith("_") and inspect.getdoc(member):
                yield from entries(f"{name}.{key}", member)


def signature(item: Any) -> str:
    """Spell a function's parameters without their types, and the type of its result."""
    if not inspect.isroutine(item):
        return ""
    whole = inspect.signature(item)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    text = re.sub(r"<(\w+)\.(\w+): .*?>", r"\1_\2", str(inspect.Signature(bare)))  # enumerations
    text = re.sub(r"<class '(\w+)'>", r"\1", text)
    result = whole.return_annotation
    return text if result in ("None", "Any") else f"{text} -> {result}"


def prose(item: Any) -> str:
    return inspect.cleandoc(item.__doc__).replace("``", "`")


def enumerations() -> str:
    kinds = [getattr(constants, name) for name in constants.__all__]
    rows = [
        (f"`{kind.__name__}`", ", ".join(f"`{name}`" for name in kind.__members__), prose(kind))
        for kind in kinds
        if isinstance(kind, enum.EnumType)
    ]
    return table(("enumeration", "members", "meaning"), rows)


def exceptions() -> str:
    rows = []
    for name in errors.__all__:
        kind = getattr(errors, name)
        bases = ", ".join(f"`{base.__name__}`" for base in kind.__bases__)
        rows.append((f"`{name}`", bases, prose(kind)))
    return table(("exception", "bases", "meaning"), rows)


def parameters() -> str:
    """Tabulate the parameters, without those of any installed plug-in."""
    params = [*config.OWN, selection.COMPONENTS]
    params += [param for kind in BUILT_IN for param in kind().parameters()]
    rows = [(f"`{param.name}`", default(param), param.help) for param in params]
    return table(("parameter", "default", "meaning"), rows)


def costs() -> str:
    """Tabulate what the algorithms do in teams of several sizes."""
    teams = 16, 1000, 100_000
    blocks = {"sync": [0], "scan": [8]}
    blocks |= dict.fromkeys(["broadcast", "reduce", "reduce_to"], (8, 800_000))
    blocks |= dict.fromkeys(
        ["fcollect", "alltoall", "reduce_scatter", "gather", "scatter"], (8, 8000)
    )
    rows = []
    for operation, sizes in blocks.items():
        ranks = [0] if operation in ("alltoall", "reduce_scatter") else []  # all do the same
        for nbytes in sizes:
            counted = [cost(operation, n, nbytes, mpi.LARGE_SIZE.default, {}, ranks) for n in teams]
            cells = [
                f"`{c.algorithm}` {c.steps:,}; {c.messages:,}; {amount(c.nbytes)}" for c in counted
            ]
            rows.append((operation, amount(nbytes), *cells))
    return table(("operation", "m", *(f"{n:,} PEs" for n in teams)), rows)


def amount(nbytes: int) -> str:
    power = (len(str(nbytes)) - 1) // 3
    return f"{nbytes / 1000**power:.3g} {('B', 'kB', 'MB', 'GB')[power]}"


def default(param: Param[Any]) -> str:
    value = param.default
    if isinstance(value, bool):
        return "on" if value else "off"
    if value and param.name.endswith("_SIZE") and value % 1024 == 0:
        return f"{value >> 10}k" if value % 2**20 else f"{value >> 20}M"
    return "" if value is None else str(value).removesuffix(".0")


def table(heads: tuple[str, ...], rows: list[Any]) -> str:
    lines = [f"| {' | '.join(row)} |".replace("\n", " ") for row in [heads, *rows]]
    return "\n".join([lines[0], "|---" * len(heads) + "|", *lines[1:]])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
