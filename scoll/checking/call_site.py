"""Naming the line of the user's script that made a call."""

import linecache
import sys
from types import CodeType, FrameType

UNKNOWN = "an earlier line"  # the site of a call that has not noted its own

_OURS = ("scoll", "pyshmem")


def is_ours(frame: FrameType) -> bool:
    """Tell whether a frame runs the library's code."""
    return frame.f_globals.get("__name__", "").partition(".")[0] in _OURS


def line_of(code: CodeType, instruction: int) -> str:
    """Give the file, line number and text of an instruction."""
    number = next((n for start, end, n in code.co_lines() if start <= instruction < end and n), 0)
    text = linecache.getline(code.co_filename, number).strip()
    return f"{code.co_filename}:{number}" + (f": {text}" if text else "")


def current_line() -> str:
    """Give the innermost line of this thread that is outside the library."""
    frame: FrameType | None = sys._getframe()
    while frame and is_ours(frame):
        frame = frame.f_back
    return line_of(frame.f_code, frame.f_lasti) if frame else "the end of the script"
