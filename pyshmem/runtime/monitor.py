"""Recording a job's traffic, and the file in which it is kept. docs/debugging.md has the format."""

import json
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from pyshmem.errors import ConfigError
from pyshmem.job import JOB, TRAFFIC
from scoll import Group, router, selection
from scoll.cpu import spin
from scoll.ledger import KINDS
from scoll.tally import Tally

FORMAT = "pyshmem-monitor"
VERSION = 1


class Monitor:
    """One PE's counters. Making them is collective, and finds out early if ``path`` is no good."""

    def __init__(self, everyone: Group, path: str) -> None:
        world = self._world = everyone.world
        self._path = Path(path).expanduser().absolute()
        existing = self._path if self._path.exists() else self._path.parent
        usable = os.access(existing, os.W_OK) and existing.is_dir() != (existing is self._path)
        if not everyone.gather(usable)[0][0]:
            raise ConfigError(f"PYSHMEM_MONITOR: PE 0 cannot write the file {self._path}")
        self._components = [component.name for component in selection.components()]
        self._tally = Tally(world.size, len(self._components))
        self._traffic = np.zeros((len(TRAFFIC), world.size, 2), np.int64)
        self._waited = [0.0] * (world.size + 1)  # the last is for waits on no PE in particular
        self._began = time.monotonic()

    def resume(self) -> None:
        """Count from now on."""
        self._count(self._tally, self._traffic, self._waited)

    def pause(self) -> None:
        """Stop counting."""
        self._count(None, None, None)

    def _count(self, tally: Any, traffic: Any, waited: Any) -> None:
        router.count_in(tally)
        JOB.count_in(traffic)
        spin.account(waited)

    def gather(self) -> dict[str, Any] | None:
        """Return the whole job's report on PE 0. This is collective."""
        records = self._world.comm.gather(self._record())
        return records and {"format": FORMAT, "version": VERSION, "pes": records}  # type: ignore[return-value]

    def write(self, report: dict[str, Any]) -> None:
        """Write the file."""
        self._path.write_text(json.dumps(report) + "\n", encoding="utf-8")

    def _record(self) -> dict[str, Any]:
        world, tally = self._world, self._tally
        ranks = world.world_ranks
        tables = dict(zip(TRAFFIC, self._traffic, strict=True)) | {"collective": tally.pairs}
        return {
            "pe": world.rank,
            "world_rank": ranks[world.rank],
            "host": world.hosts[world.rank],
            "seconds": time.monotonic() - self._began,
            "traffic": [
                {"kind": kind, "peer": ranks[pe], "messages": messages, "bytes": nbytes}
                for kind, table in tables.items()
                for pe, (messages, nbytes) in enumerate(table.tolist())
                if messages
            ],
            "collectives": [
                {
                    "name": KINDS[kind].name,
                    "component": self._components[component],
                    "calls": int(tally.calls[kind, component, 0]),
                    "bytes": int(tally.calls[kind, component, 1]),
                    "seconds": float(tally.seconds[kind, component]),
                }
                for kind, component in np.argwhere(tally.calls[..., 0])
            ],
            "waits": [
                {"peer": peer, "seconds": seconds}
                for peer, seconds in zip([*ranks, None], self._waited, strict=True)
                if seconds
            ],
        }
