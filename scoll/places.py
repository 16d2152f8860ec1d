"""Naming the line of the user's script that made a call."""

import linecache
import sys
from types import CodeType, FrameType

_OURS = ("scoll", "pyshmem")


def line_of(code: CodeType, instruction: int) -> str:
    """Give the file, line number and text of an instruction."""
    number = next((n for start, end, n in code.co_lines() if start <= instruction < end and n), 0)
    text = linecache.getline(code.co_filename, number).strip()
    return f"{code.co_filename}:{number}" + (f": {text}" if text else "")


def current_line() -> str:
    """Give the innermost line of this thread that is outside the library."""
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _OURS:
        frame = frame.f_back
    return line_of(frame.f_code, frame.f_lasti) if frame else "the end of the script"
