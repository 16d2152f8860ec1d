"""Finding out whether the members of a group have made different calls, and which.

A member that has waited for a while sends its hash to the one that it waits for. If that one had
another hash at the same call, it answers with its history. The first then writes the verdict, the
text of the ``MismatchError``, which spreads to every member that asks one who has it. Any wait
handles these control messages, but only a wait in the group itself raises.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, NoReturn

from scoll.checking.call_log import CallLog
from scoll.checking.call_site import UNKNOWN, current_line
from scoll.errors import MismatchError

if TYPE_CHECKING:
    from scoll.core.world import World

_PATIENCE = 3  # seconds that a PE with proof of a mismatch waits for the other side's account
_LOCATING = 1  # seconds that another thread gets to note the line of its call
_RULE = "All PEs of a team must make the same collective calls, in the same order."

PastCall = tuple[int, str, str]  # a call's hash, description and line


class MismatchFinder:
    """Asks and answers for all the groups of one PE."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._verdicts: dict[int, MismatchError] = {}
        self._suspected: dict[int, float] = {}
        world.control_messages.handlers.update(
            hash=self._check, history=self._judge, verdict=self._accept
        )

    def ask(self, call_log: CallLog, pe: int) -> None:
        """Ask ``pe``, for whom this thread is waiting, whether it has made the same calls.

        A negative ``pe`` is nobody in particular.
        """
        call_log.note_line(current_line())
        if pe >= 0 and (history := call_log.history()):
            number = max(history)
            self._world.control_messages.send(pe, "hash", call_log.key, number, history[number][0])
        self._listen(call_log)

    def accuse(self, call_log: CallLog, pe: int) -> NoReturn:
        """Raise, since ``pe`` is known to have another hash."""
        call_log.note_line(current_line())
        history = call_log.history()
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            self._world.control_messages.send(pe, "history", call_log.key, history)
            self._listen(call_log)
            time.sleep(0.02)
        ours = _side(self._world.rank, history[max(history)])
        theirs = f"  PE {pe}: another call, from which it has gone on to other work"
        self._accept(pe, call_log.key, self._word(call_log, [ours, theirs]))
        raise self._verdicts[call_log.key]

    def _listen(self, call_log: CallLog) -> None:
        self._world.control_messages.serve()
        if call_log.key in self._verdicts:
            raise self._verdicts[call_log.key]

    def _check(self, pe: int, key: int, number: int, hash: int) -> None:
        call_log = self._world.call_logs.get(key)
        if not self._pass_on(pe, key) and call_log is not None and number <= call_log.calls:
            history = call_log.history()
            if number in history and history[number][0] != hash and self._ready(key, history):
                self._world.control_messages.send(pe, "history", key, history)

    def _judge(self, pe: int, key: int, theirs: dict[int, PastCall]) -> None:
        call_log = self._world.call_logs.get(key)
        if self._pass_on(pe, key) or call_log is None:
            return
        ours = call_log.history()
        shared = sorted(ours.keys() & theirs.keys())  # no module lets a member get further ahead
        first = next((n for n in shared if ours[n][0] != theirs[n][0]), None)
        if first is None or not self._ready(key, ours):
            return
        sides = sorted([(self._world.rank, ours[first]), (pe, theirs[first])])
        self._accept(pe, key, self._word(call_log, [_side(*side) for side in sides]))
        self._pass_on(pe, key)

    def _accept(self, pe: int, key: int, verdict: str) -> None:
        if key not in self._verdicts:
            self._verdicts[key] = MismatchError(verdict)
            self._world.doom(self._verdicts[key])

    def _pass_on(self, pe: int, key: int) -> bool:
        if key in self._verdicts:
            self._world.control_messages.send(pe, "verdict", key, str(self._verdicts[key]))
        return key in self._verdicts

    def _ready(self, key: int, history: dict[int, PastCall]) -> bool:
        """Tell whether the latest call has its line, or has had time to note it.

        If not, the history is not used yet, and the other side will ask again.
        """
        since = self._suspected.setdefault(key, time.monotonic())
        return history[max(history)][2] != UNKNOWN or time.monotonic() > since + _LOCATING

    def _word(self, call_log: CallLog, lines: list[str]) -> str:
        size = call_log.owner.size
        team = "" if size == self._world.size else f" on a team of {size}"
        return "\n".join([f"the PEs made different collective calls{team}:", *lines, _RULE])


def _side(pe: int, entry: PastCall) -> str:
    _, call, line = entry
    return f"  PE {pe}: {call}\n    at {line}"
