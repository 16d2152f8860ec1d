"""Tables of plain text."""

from collections.abc import Container, Sequence


def layout(rows: Sequence[Sequence[str]], right: Container[int] = ()) -> str:
    """Indent rows and line up their columns; those numbered in ``right`` on the right."""
    rows = [list(map(_printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if index in right else str.ljust for index in range(len(widths))]
    lines = ("  ".join(pads[i](cell, widths[i]) for i, cell in enumerate(row)) for row in rows)
    return "\n".join(f"  {line}".rstrip() for line in lines)


def _printable(text: str) -> str:
    """Spell out as escapes what a terminal would act on, and what cannot be encoded."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
