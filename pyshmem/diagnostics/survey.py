"""The waits of many PEs in a few bytes each, and whether they are a deadlock."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pyshmem.diagnostics.tables import layout

TeamId = tuple[int, int]  # the key and the first PE, as the teams of all nodes share one key
Numbers = NDArray[np.intc]


class Plight(NamedTuple):
    """A wait, in terms that many PEs have in common."""

    call: str
    awaited: str | None  # None stands for the PE that each waits for
    place: str
    finalizing: bool
    collective: tuple[TeamId, int, int] | None  # the team, its size and the number of the call


class Survey:
    """The waits of some PEs, and how many calls they have entered on each of their teams."""

    def __init__(self, pe: int, plight: Plight, peer: int, progress: Mapping[TeamId, int]) -> None:
        """Start with one PE, which waits for ``peer``, or for no PE in particular with -1."""
        self._waits = {plight: array("i", [pe, peer])}  # PEs and their peers, in turn
        self._entered = {team_calls: array("i", [pe]) for team_calls in progress.items()}

    def add(self, other: Survey) -> None:
        """Take in the PEs of another survey."""
        tables: list[Any] = [(self._waits, other._waits), (self._entered, other._entered)]
        for ours, theirs in tables:
            for key, numbers in theirs.items():
                ours.setdefault(key, array("i")).extend(numbers)

    def is_deadlock(self, spans_nodes: bool) -> bool:
        """Judge a whole job in which no PE has moved for a while, or could wake itself."""
        progress = self._progress()
        rows = {plight: _columns(waits) for plight, waits in self._waits.items()}
        collectives: dict[tuple[TeamId, int, int], list[Numbers]] = defaultdict(list)
        for plight, columns in rows.items():
            if plight.collective:
                collectives[plight.collective].append(columns)
        # For each PE, the one that it waits for if that waits in the same call, or else itself.
        follows = np.arange(sum(columns.shape[1] for columns in rows.values()), dtype=np.intc)
        ends = np.ones(len(follows), bool)
        for (team, size, number), parts in collectives.items():
            entered = _join(pes for calls, pes in progress[team] if calls >= number)
            if len(entered) == size:  # the call is only slow, or else a mismatch will end it
                return False
            pes, peers = np.concatenate(parts, axis=1)
            inside = np.isin(peers, pes)
            if spans_nodes and np.isin(peers[~inside], entered).any():
                return False  # that peer has sent its part and left, so a message is on its way
            follows[pes[inside]], ends[pes[inside]] = peers[inside], False
        for _ in range(len(follows).bit_length()):
            follows = follows[follows]
        # Members of one call wait for each other in a circle only for a slow message.
        return not spans_nodes or bool(ends[follows].all())

    def verdict(self) -> str:
        """Word a deadlock."""
        ended = _join(_columns(pes)[0] for plight, pes in self._waits.items() if plight.finalizing)
        cause = f"{_name(ended)} ended, the others are" if len(ended) else "every PE is"
        return f"{cause} waiting, and nothing can wake any:\n{self.table()}"

    def table(self) -> str:
        """Give PEs in one plight one line. A collective waits for those yet to come to it."""
        progress = self._progress()
        alike: dict[tuple[str, str, str], list[Numbers]] = defaultdict(list)
        for plight, waits in self._waits.items():
            (pes, peers), awaited = _columns(waits), plight.awaited
            if plight.collective:
                team, _, number = plight.collective
                absent = _join(pes for calls, pes in progress[team] if calls < number)
                awaited = _name(absent) if len(absent) else awaited
            if awaited is not None:
                alike[plight.call, awaited, plight.place].append(pes)
                continue
            for index, peer in enumerate(peers.tolist()):
                alike[plight.call, f"PE {peer}", plight.place].append(pes[index : index + 1])
        rows = sorted(((_join(parts), row) for row, parts in alike.items()), key=lambda r: r[0][0])
        cells = [(_runs(pes), *row) for pes, row in rows]
        return layout([("PE", "call", "waits for", "at"), *cells])

    def _progress(self) -> dict[TeamId, list[tuple[int, Numbers]]]:
        """For each team, list numbers of calls with the members that have entered so many."""
        progress = defaultdict(list)
        for (team, calls), pes in self._entered.items():
            progress[team].append((calls, np.frombuffer(pes, np.intc)))
        return progress


def _columns(waits: array[int]) -> Numbers:
    return np.frombuffer(waits, np.intc).reshape(-1, 2).T


def _join(parts: Iterable[Numbers]) -> Numbers:
    return np.sort(np.concatenate([np.empty(0, np.intc), *parts]))


def _name(pes: Numbers) -> str:
    return f"PE{'s' * (len(pes) > 1)} {_runs(pes)}"


def _runs(pes: Numbers) -> str:
    """Spell ascending numbers as in 0-3,7."""
    breaks = np.flatnonzero(np.diff(pes) != 1)
    firsts, lasts = pes[np.append(0, breaks + 1)].tolist(), pes[np.append(breaks, -1)].tolist()
    return ",".join(f"{a}-{b}" if a < b else str(a) for a, b in zip(firsts, lasts, strict=True))
