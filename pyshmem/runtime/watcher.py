"""What a PE does a few times a second while it waits: find out whether the wait can ever end.

While PE 0 waits it polls all PEs in rounds. A PE answers only from inside a wait, with that wait's
serial number. If a few rounds in a row find every PE in the same wait, then all were waiting at
once, and each has looked at its condition since the last of them wrote anything.
"""

import signal
import sys
import threading
from typing import Any, NamedTuple

from pyshmem.errors import DeadlockError
from pyshmem.job import JOB
from pyshmem.transport.window import THREAD_NAME
from scoll.ledger import Ledger
from scoll.places import current_line
from scoll.world import World

_ROUNDS = 6  # each takes one or two ticks


class Row(NamedTuple):
    """One PE's wait."""

    serial: int
    call: str
    awaited: str
    place: str
    hopeless: bool  # nothing in its own process can end the wait
    finalizing: bool


class Watcher:
    """``patience`` is the seconds after which a wait that cannot be judged is reported."""

    def __init__(self, world: World, patience: float) -> None:
        self.finalizing = False
        self._world = world
        self._patience = patience
        self._wait: tuple[Any, int, int] = (None, -1, 0)
        self._reported: set[str] = set()
        self._round = self._still_rounds = 0
        self._rows: dict[int, Row] = {}
        self._serials: list[int] = []
        world.notices.handlers.update(poll=self._answer, row=self._note)

    def tick(self, subject: Any, peer: int, serial: int, seconds: float) -> None:
        """Do the rounds for a wait on ``peer``. ``subject`` is a ledger or describes itself."""
        world = self._world
        self._wait = (subject, peer, serial)
        if isinstance(subject, Ledger):
            world.inquiry.ask(subject, peer)
        world.notices.serve()
        if world.rank == 0:
            for pe in range(world.size):
                if pe not in self._rows:
                    world.notices.send(pe, "poll", self._round)
        if seconds > self._patience and (world.spans_nodes or not _alone()):
            row = self._row()
            if row.place not in self._reported and not row.finalizing:
                self._reported.add(row.place)
                world.log(f"still waiting after {seconds:.0f} s\n{_table({world.rank: row})}")

    def _row(self) -> Row:
        subject, peer, serial = self._wait
        if isinstance(subject, Ledger):
            history = subject.history()
            call, awaited = history[max(history)][1] if history else "init()", f"PE {peer}"
        else:
            call, awaited = subject.call, str(subject)
        return Row(serial, call, awaited, current_line(), _alone(), self.finalizing)

    def _answer(self, asker: int, number: int) -> None:
        if JOB.running:
            JOB.transport.quiet()  # what is still on its way may wake another PE
        self._world.notices.send(asker, "row", number, tuple(self._row()))

    def _note(self, pe: int, number: int, row: tuple[Any, ...]) -> None:
        if number != self._round:
            return
        self._rows[pe] = Row(*row)
        if len(self._rows) < self._world.size:
            return
        rows, self._rows = dict(sorted(self._rows.items())), {}
        serials = [row.serial for row in rows.values()]
        stuck = serials == self._serials and all(row.hopeless for row in rows.values())
        # Between nodes a message may be on its way for any time, unless its sender has ended.
        certain = not self._world.spans_nodes or any(row.finalizing for row in rows.values())
        self._round, self._serials = number + 1, serials
        self._still_rounds = self._still_rounds + 1 if stuck and certain else 0
        if self._still_rounds == _ROUNDS:
            error = DeadlockError(f"every PE is waiting, and nothing can wake any\n{_table(rows)}")
            self._world.doom(error)
            raise error


def _alone() -> bool:
    """Tell whether no other thread, and no timer's handler, can run in this process."""
    ours = sum(thread.name == THREAD_NAME for thread in threading.enumerate())
    return len(sys._current_frames()) == 1 + ours and not signal.getitimer(signal.ITIMER_REAL)[0]


def _table(rows: dict[int, Row]) -> str:
    cells = [("PE", "call", "waits for", "at")]
    cells += [(str(pe), row.call, row.awaited, row.place) for pe, row in rows.items()]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  " + "  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)
