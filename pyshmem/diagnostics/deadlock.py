"""What a PE does a few times a second while it waits: find out whether the wait can ever end.

While PE 0 waits it polls all PEs in rounds. A PE answers only from inside a wait, with that wait's
serial number. If a few rounds in a row find every PE in the same wait, then all were waiting at
once, and each has looked at its condition since the last of them wrote anything. Across nodes
nothing may be on its way either: the PEs must have applied as many packets as they have sent.
"""

import itertools
import os
import signal
import sys
import threading
from collections.abc import Iterable
from typing import Any, NamedTuple

from pyshmem.diagnostics import helper_threads
from pyshmem.diagnostics.tables import layout
from pyshmem.errors import DeadlockError
from pyshmem.transport.completion import NetworkWait
from pyshmem.transport.network import Network
from scoll.checking.call_log import CallLog
from scoll.checking.call_site import current_line
from scoll.core.world import FAILURES, World
from scoll.platform.progress import THREAD_NAME

_ROUNDS = 4  # each takes about two ticks
_REPOLL = 8  # ticks until a PE is polled again in one round; a second answer delays the next round

TeamId = tuple[int, int]  # the key and the first PE, as the teams of all nodes share one key


class Row(NamedTuple):
    """One PE's wait."""

    serial: int
    call: str
    awaited: str
    place: str
    hopeless: bool  # nothing in its own process can end the wait
    finalizing: bool
    collective: tuple[TeamId, int, int] | None  # the team, its size and the number of the call
    progress: dict[TeamId, int]  # how many calls the PE has entered on each of its teams
    peer: int  # the PE that it waits for, or -1
    packets: tuple[int, int] | None  # sent and applied, or None while it is working on any


class DeadlockDetector:
    """``patience`` is the seconds after which a wait that cannot be judged is reported."""

    def __init__(self, world: World, patience: float) -> None:
        self.finalizing = False
        self.network: Network | None = None
        self._world = world
        self._patience = patience
        self._thread = threading.local()  # has ``wait`` during a tick
        self._reported: set[str] = set()
        self._round = self._still_rounds = self._ticks = 0
        self._rows: dict[int, Row] = {}
        self._states: list[object] = []
        world.control_messages.handlers.update(poll=self._answer, row=self._note)

    def tick(self, subject: Any, peer: int, serial: int, seconds: float) -> None:
        """Do the rounds for a wait on ``peer``. ``subject`` is a call log or describes itself."""
        world = self._world
        self._thread.wait = (subject, peer, serial)
        try:
            if isinstance(subject, CallLog):
                world.mismatch_finder.ask(subject, peer)  # which also serves the notices
            else:
                world.control_messages.serve()
        finally:
            self._thread.wait = None  # or it would keep the subject's array from being reused
        if world.rank == 0:
            self._poll()
        unjudged = seconds > self._patience and (world.spans_nodes or not _alone())
        if unjudged and not self.finalizing and current_line() not in self._reported:
            row = self._row(subject, peer, serial)
            self._reported.add(row.place)
            world.log(f"still waiting after {seconds:.0f} s\n{_table({world.rank: row})}")

    def _poll(self) -> None:
        if self._ticks % _REPOLL == 0:
            for pe in range(self._world.size):
                if pe not in self._rows:
                    self._world.control_messages.send(pe, "poll", self._round)
        self._ticks += 1

    def _row(self, subject: Any, peer: int, serial: int) -> Row:
        collective = None
        if isinstance(subject, CallLog):
            history, size = subject.history(), subject.owner.size
            call, awaited = history[max(history)][1] if history else "init()", f"PE {peer}"
            call += "" if size == self._world.size else f" on a team of {size}"
            collective = (_team(subject), size, subject.calls)
        else:
            call, awaited = subject.call, str(subject)
            awaited = f"PE {peer}" if isinstance(subject, NetworkWait) else awaited
        # A PE that has dropped out of a collective will not do its part in it.
        call_logs = [] if FAILURES else list(self._world.call_logs.values())
        progress = {_team(call_log): call_log.calls for call_log in call_logs if call_log.owner}
        place = current_line()
        hopeless = _alone() and not isinstance(subject, NetworkWait)
        packets = self.network.balance() if self.network else (0, 0)
        return Row(
            serial,
            call,
            awaited,
            place,
            hopeless,
            self.finalizing,
            collective,
            progress,
            peer,
            packets,
        )

    def _answer(self, asker: int, number: int) -> None:
        wait = getattr(self._thread, "wait", None)
        if wait is not None:
            self._world.control_messages.send(asker, "row", number, tuple(self._row(*wait)))

    def _note(self, pe: int, number: int, row: tuple[Any, ...]) -> None:
        if number != self._round:
            return
        self._rows[pe] = Row(*row)
        if len(self._rows) < self._world.size:
            return
        rows, self._rows = dict(sorted(self._rows.items())), {}
        states: list[object] = [(row.serial, row.packets) for row in rows.values()]
        stuck = states == self._states and self._stuck(list(rows.values()))
        self._round, self._states, self._ticks = number + 1, states, 0
        self._still_rounds = self._still_rounds + 1 if stuck else 0
        if self._still_rounds == _ROUNDS:
            self._still_rounds = 0
            error = DeadlockError(_verdict(rows))
            self._world.doom(error)
            raise error

    def _stuck(self, rows: list[Row]) -> bool:
        if not all(row.packets for row in rows):
            return False
        if sum(row.packets[0] - row.packets[1] for row in rows if row.packets):
            return False
        if self._world.spans_nodes and not all(_held_up(rows, row) for row in rows):
            return False
        # A collective that all members have entered is only slow, or else the inquiry ends it.
        for team, size, number in {row.collective for row in rows if row.collective}:
            if sum(row.progress.get(team, -1) >= number for row in rows) == size:
                return False
        return all(row.hopeless for row in rows)


def _held_up(rows: list[Row], row: Row) -> bool:
    """Tell whether a wait in a collective leads to an absent member, and not to a slow message."""
    if row.collective is None:
        return True
    call = team, _, number = row.collective
    for _ in rows:
        if row.peer < 0:
            return True
        row = rows[row.peer]
        if row.collective != call:  # it has yet to enter the call, or has sent its part and left
            return row.progress.get(team, -1) < number
    return False


def _team(call_log: CallLog) -> TeamId:
    return call_log.key, call_log.owner.pes[0]


def _alone() -> bool:
    """Tell whether this process has no other thread, no timer and no child that could wake it."""
    ours = sum(thread.name == THREAD_NAME for thread in threading.enumerate())
    ours += len(helper_threads.IDENTS)
    if len(sys._current_frames()) > 1 + ours or signal.getitimer(signal.ITIMER_REAL)[0]:
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return True
    return False


def _verdict(rows: dict[int, Row]) -> str:
    """Word a deadlock. A PE in a collective waits for the members that have not come to it."""
    for pe, row in rows.items():
        if row.collective:
            team, _, number = row.collective
            absent = [who for who in rows if rows[who].progress.get(team, number) < number]
            rows[pe] = row._replace(awaited=_name(absent) if absent else row.awaited)
    ended = [pe for pe, row in rows.items() if row.finalizing]
    cause = f"{_name(ended)} ended, the others are" if ended else "every PE is"
    return f"{cause} waiting, and nothing can wake any:\n{_table(rows)}"


def _name(pes: list[int]) -> str:
    return f"PE{'s' * (len(pes) > 1)} {_runs(pes)}"


def _runs(pes: Iterable[int]) -> str:
    """Spell ascending numbers as in 0-3,7."""
    groups = itertools.groupby(enumerate(pes), lambda pair: pair[1] - pair[0])
    runs = [[pe for _, pe in group] for _, group in groups]
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _table(rows: dict[int, Row]) -> str:
    """Give PEs in the same plight one line."""
    alike: dict[tuple[str, ...], list[int]] = {}
    for pe, row in rows.items():
        alike.setdefault((row.call, row.awaited, row.place), []).append(pe)
    cells = [(_runs(pes), *plight) for plight, pes in alike.items()]
    return layout([("PE", "call", "waits for", "at"), *cells])
