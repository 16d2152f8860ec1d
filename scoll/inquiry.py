"""Finding out whether the members of a group have made different calls, and which.

A member that has waited for a while sends its hash to the one that it waits for. If that one had
another hash at the same call, the two swap their histories and both raise.
"""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, NoReturn

from scoll.errors import MismatchError
from scoll.ledger import Ledger
from scoll.places import current_line

if TYPE_CHECKING:
    from scoll.world import World

_PATIENCE = 5  # seconds that a PE with proof of a mismatch waits for the other side's account

History = dict[int, tuple[int, str, str]]


class Inquiry:
    """One PE's part in the inquiries of all its groups."""

    def __init__(self, world: World) -> None:
        self._world = world
        world.notices.handlers.update(hash=self._check, history=self._judge)

    def ask(self, ledger: Ledger, pe: int) -> None:
        """Ask ``pe``, for whom this thread is waiting, whether it has made the same calls."""
        ledger.place(current_line())
        self._world.notices.send(pe, "hash", ledger.key, ledger.calls - 1, ledger.hash)

    def accuse(self, ledger: Ledger, pe: int) -> NoReturn:
        """Raise, since ``pe`` is known to have another hash."""
        ledger.place(current_line())
        history = ledger.history()
        self._world.notices.send(pe, "history", ledger.key, history)
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            self._world.notices.serve()
            time.sleep(0.005)
        _, call, place = history[max(history)]
        self._fail(ledger, f"  PE {self._world.rank}: {call}\n    at {place}\n  PE {pe}: another")

    def _check(self, pe: int, key: int, number: int, hash: int) -> None:
        ledger = self._world.ledgers.get(key)
        if ledger is not None and number < ledger.calls:
            history = ledger.history()
            if number in history and history[number][0] != hash:
                self._world.notices.send(pe, "history", key, history)

    def _judge(self, pe: int, key: int, theirs: History) -> None:
        ledger = self._world.ledgers.get(key)
        if ledger is None:
            return
        ours = ledger.history()
        different = [n for n in sorted(ours.keys() & theirs.keys()) if ours[n][0] != theirs[n][0]]
        if different:
            self._world.notices.send(pe, "history", key, ours)
            sides = sorted([(self._world.rank, ours[different[0]]), (pe, theirs[different[0]])])
            lines = [f"  PE {who}: {call}\n    at {place}" for who, (_, call, place) in sides]
            self._fail(ledger, "\n".join(lines))

    def _fail(self, ledger: Ledger, sides: str) -> NoReturn:
        size = ledger.owner.size
        team = "" if size == self._world.size else f" on a team of {size}"
        error = MismatchError(f"the PEs made different collective calls{team}:\n{sides}")
        self._world.doom(error)
        raise error
