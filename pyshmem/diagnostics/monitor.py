"""Counting a job's traffic, from one ``init`` to its ``finalize``."""

import json
import time
from typing import Any

import numpy as np

from pyshmem.core import state
from pyshmem.core.state import TRAFFIC
from pyshmem.diagnostics import recording
from pyshmem.errors import ConfigError
from scoll import Group, selection
from scoll.checking.call_log import KINDS
from scoll.core import bootstrap
from scoll.core.counters import Counters, count_in
from scoll.platform import waiting


class Monitor:
    """One PE's counters. Making them is collective, and refuses a ``path`` that is unfit."""

    def __init__(self, everyone: Group, path: str) -> None:
        world = self._world = everyone.world
        self._path = recording.locate(path)
        problem = recording.obstacle(path) if world.rank == 0 else None
        if not everyone.all(not problem):
            problem = problem or f"{self._path}; its own error says why"
            raise ConfigError(f"PYSHMEM_MONITOR: PE 0 cannot write {problem}")
        self._components = [component.name for component in selection.components()]
        self._counters = Counters(world.size, len(self._components))
        self._traffic = np.zeros((len(TRAFFIC), world.size, 2), np.int64)
        self._waited = np.zeros(1 + world.size)  # the first is for waits on no PE in particular
        self._began = time.monotonic()

    def resume(self) -> None:
        """Count from now on."""
        self._count(self._counters, self._traffic, self._waited)

    def pause(self) -> None:
        """Stop counting."""
        self._count(None, None, None)

    def _count(self, counters: Any, traffic: Any, waited: Any) -> None:
        count_in(counters)
        state.count_in(traffic)
        waiting.account(waited)

    def gather(self) -> list[recording.Record]:
        """Return the counts of all PEs on PE 0, and none on the others. This is collective."""
        world = self._world  # mpi4py's own gather needs COMM_SELF, which an MPI session lacks
        own = json.dumps(self._record()).encode() + b"\n"
        lengths = bootstrap.table(world.comm, len(own))
        lines = bytearray(0 if world.rank else int(lengths.sum()))
        world.comm.Gatherv(own, None if world.rank else (lines, lengths.tolist()))
        return [json.loads(line) for line in lines.splitlines()]

    def write(self, records: list[recording.Record]) -> None:
        """Put what ``gather`` returned in the file."""
        recording.add_cycle(self._path, records)

    def _record(self) -> recording.Record:
        world, counters = self._world, self._counters
        ranks = world.world_ranks
        tables = dict(zip(TRAFFIC, self._traffic, strict=True)) | {"collective": counters.pairs}
        return {
            "pe": world.rank,
            "world_rank": int(ranks[world.rank]),
            "host": world.host,
            "seconds": time.monotonic() - self._began,
            "traffic": [
                {"kind": kind, "peer": int(ranks[pe]), "messages": messages, "bytes": nbytes}
                for kind, table in tables.items()
                for pe in np.flatnonzero(table[:, 0])
                for messages, nbytes in [table[pe].tolist()]
            ],
            "collectives": [
                {
                    "name": KINDS[kind].name,
                    "component": self._components[component],
                    "calls": int(counters.calls[kind, component, 0]),
                    "bytes": int(counters.calls[kind, component, 1]),
                    "seconds": float(counters.seconds[kind, component]),
                }
                for kind, component in np.argwhere(counters.calls[..., 0])
            ],
            "waits": [
                {"peer": int(ranks[at - 1]) if at else None, "seconds": float(self._waited[at])}
                for at in np.flatnonzero(self._waited)
            ],
        }
