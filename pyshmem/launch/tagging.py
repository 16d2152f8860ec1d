"""``--tag-output``: the PE's number before each whole line.

A launcher tags each piece of output as it arrives, so the pieces of two PEs' lines can alternate.
This sorts them back into lines.
"""

import contextlib
import os
import re
import select
from collections import defaultdict
from typing import IO, NamedTuple

_PAUSE = 0.05  # seconds without output after which an unfinished line may be a prompt


class Tag(NamedTuple):
    """What a launcher puts before each piece of output. Group 1 of ``pattern`` is the PE."""

    pattern: re.Pattern[bytes]
    on_each_line: bool  # also after each newline inside a piece


class LineJoiner:
    """Turns one stream of a launcher into whole lines.

    The unfinished line of the PE ``prompting`` is shown at each pause, as it may ask for input.
    """

    def __init__(self, tag: Tag, pes: int, prompting: int | None) -> None:
        self._tag = tag
        self._width = len(str(pes - 1))
        self._prompting = prompting
        self._unread = b""  # which may end in half a tag
        self._writer: int | None = None  # of the text that comes next; None is the launcher
        self._unfinished: defaultdict[int | None, bytearray] = defaultdict(bytearray)

    def feed(self, data: bytes) -> bytes:
        """Take more of the stream, and return the lines that it completes."""
        lines, newline, self._unread = (self._unread + data).rpartition(b"\n")
        return self._sort(lines + newline)

    def pause(self) -> bytes:
        """Return the prompt, if there is one."""
        unread, self._unread = self._unread, b""
        self._sort(unread)
        if not self._tag.on_each_line:
            self._writer = None  # the piece has ended
        return b"" if self._prompting is None else self._take(self._prompting)

    def finish(self) -> bytes:
        """Return the lines that never got their end."""
        self._sort(self._unread)
        return b"".join(line + b"\n" for line in map(self._take, list(self._unfinished)) if line)

    def _sort(self, data: bytes) -> bytes:
        lines = []
        for index, piece in enumerate(self._tag.pattern.split(data)):
            if index % 2:
                self._writer = int(piece)
                continue
            *ended, rest = piece.split(b"\n")
            for text in ended:
                self._unfinished[self._writer] += text + b"\n"
                lines.append(self._take(self._writer))
                if self._tag.on_each_line:
                    self._writer = None
            self._unfinished[self._writer] += rest
        return b"".join(lines)

    def _take(self, pe: int | None) -> bytes:
        text = bytes(self._unfinished.pop(pe, b""))
        return b"[%*d] %b" % (self._width, pe, text) if text and pe is not None else text


def copy(source: IO[bytes], target: int, joiner: LineJoiner) -> None:
    """Pass a launcher's stream on to the descriptor ``target``, until either is closed."""
    with contextlib.suppress(BrokenPipeError), source, open(target, "wb", closefd=False) as output:
        timeout = None
        while True:
            if not select.select([source], [], [], timeout)[0]:
                text, timeout = joiner.pause(), None
            elif data := os.read(source.fileno(), 2**16):
                text, timeout = joiner.feed(data), _PAUSE
            else:
                output.write(joiner.finish())
                return
            output.write(text)
            output.flush()
