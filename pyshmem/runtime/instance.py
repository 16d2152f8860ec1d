"""Everything that one ``init`` takes, and the last ``finalize`` gives back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from pyshmem import call_kinds, config
from pyshmem.arguments import contexts
from pyshmem.constants import MAJOR_VERSION, MINOR_VERSION, VENDOR_STRING
from pyshmem.core import state
from pyshmem.diagnostics.deadlock import DeadlockDetector
from pyshmem.errors import ShmemError
from pyshmem.heap.allocator import Heap
from pyshmem.heap.pages import SCRATCH
from pyshmem.heap.space import Space
from pyshmem.job import JOB
from pyshmem.runtime.recovery import ABANDONED
from pyshmem.runtime.teams import SHARED_KEY, WORLD_KEY, Teams
from pyshmem.transport import records
from pyshmem.transport.network import Network
from pyshmem.transport.scratch import Scratch
from pyshmem.version import __version__
from scoll import Group, Param, Settings, selection
from scoll.core.world import World
from scoll.platform import progress, waiting

if TYPE_CHECKING:
    from mpi4py import MPI


class Instance:
    """Making one is collective over ``comm``, and opens the library for calls."""

    def __init__(self, comm: MPI.Intracomm, settings: Settings) -> None:
        shared: list[Param[Any]] = [
            config.SYMMETRIC_SIZE,
            config.MONITOR,
            config.WINDOW,
            *selection.parameters(),
        ]
        terms = {"the version of pyshmem": __version__} | {p.name: settings[p] for p in shared}
        world = self.world = World(comm, terms)
        world.progress_thread = settings[config.PROGRESS_THREAD]
        self.deadlock_detector = DeadlockDetector(world, settings[config.LONG_WAIT])
        waiting.configure(
            world.comm,
            self.deadlock_detector.tick,
            world.core_share,
            world.rationed,
            world.spans_nodes,
        )
        everyone = Group(world, range(world.size), WORLD_KEY)
        own_node = world.nodes[world.rank]
        neighbours = np.flatnonzero(world.nodes == own_node).tolist()
        node = Group(world, neighbours, SHARED_KEY)
        window = world.spans_nodes and settings[config.WINDOW]
        try:
            self.monitor = None
            if path := settings[config.MONITOR]:
                from pyshmem.diagnostics.monitor import Monitor

                self.monitor = Monitor(everyone, path)
            heap = self._heap = Heap(everyone, node, settings[config.SYMMETRIC_SIZE], window)
        except ShmemError:  # which all PEs have, so that they can try again
            waiting.reset()
            world.close()
            raise
        heaps = np.zeros(world.size, np.uintp)
        heaps[neighbours] = heap.segment.address + heap.stride * np.arange(len(neighbours))
        attended = self._connect(settings, window)
        state.start(world.rank, heaps, heap.stride, unattended=not attended)
        world.shared, world.scratch = heap.segment, Scratch(world.rank, heaps, Space(0, SCRATCH))
        JOB.start(heap)
        JOB.teams = Teams(world, selection.Selector(settings), settings[config.DEBUG])
        self._announce(settings)
        JOB.teams.add(everyone, JOB.world)
        JOB.teams.add(node, JOB.shared)
        if self.monitor:
            self.monitor.resume()

    def _connect(self, settings: Settings, window: bool) -> bool:
        """Reach the other nodes, if any. Tell whether they are served outside this PE's calls."""
        from mpi4py import MPI

        world, heap = self.world, self._heap
        self.network = None
        if not world.spans_nodes:
            return True
        neighbours = int(np.count_nonzero(world.nodes == world.nodes[world.rank]))
        senders = world.size - world.least(neighbours)
        records.configure(settings[config.BULK_PUT_SIZE], settings[config.BULK_GET_SIZE])
        self.network = self.deadlock_detector.network = Network(
            world.comm, world.highest_tag, senders, heap.addresses, heap.node_addresses, window
        )
        if not settings[config.PROGRESS_THREAD]:
            return False
        if world.thread_level < MPI.THREAD_MULTIPLE:
            if world.rank == 0:
                world.log(
                    "MPI runs below THREAD_MULTIPLE, so a PE serves other nodes only while it is "
                    "in a call of pyshmem. Start MPI at that level, or set "
                    "PYSHMEM_PROGRESS_THREAD=0 if this is meant"
                )
            return False
        progress.start_thread(world.spare_core)
        return True

    def _announce(self, settings: Settings) -> None:
        lines = []
        if settings[config.VERSION] or settings[config.INFO]:
            lines.append(f"{VENDOR_STRING}, OpenSHMEM {MAJOR_VERSION}.{MINOR_VERSION}")
        if settings[config.INFO]:
            for param in config.parameters():
                value, origin = settings[param], settings.origin(param)
                lines.append(f"{param.name} = {value} ({origin}): {param.help}")
        if lines and self.world.rank == 0:
            print("\n".join(lines), flush=True)
        if settings[config.DEBUG]:
            host = self.world.host
            self.world.log(f"heap of {self._heap.size:,} bytes at {self._heap.base:#x} on {host}")

    def barrier(self) -> None:
        """Complete this PE's operations, and wait until all PEs are in ``finalize``."""
        contexts.release()
        JOB.world.confirm(call_kinds.FINALIZE)

    def prepare_recovery(self) -> None:
        """Do what must precede the PEs' meeting, ahead of a ``close`` that is not in step."""
        self._heap.announce_survivors()

    def close(self, in_step: bool = True) -> None:
        """Give everything back. This is collective.

        If a failed collective has put the PEs out of step, they must have met in some other way.
        The teams and their communicators are then abandoned.
        """
        if self.monitor:
            self.monitor.pause()
        self.deadlock_detector.finalizing = True
        if in_step:
            self.barrier()
            JOB.teams.confirm_all()
            self._heap.announce_survivors()
            self.barrier()  # until here a PE may have to answer for any team
        teams = JOB.teams
        JOB.stop()
        waiting.reset()
        progress.stop_thread()
        if in_step:
            teams.close_all()
        else:
            ABANDONED.append(teams.abandon_all())
        if self.network:
            self.network.close()
        contexts.forget_arrays()
        self._heap.close()
        if not in_step:
            self.world.control_messages.close()
            return
        report = self.monitor and self.monitor.gather()
        unseen = self.world.unseen_errors
        self.world.close()
        if self.monitor and report:
            self.monitor.write(report)
        if unseen:
            unseen[0].add_note("This is the error of a request that was never waited for.")
            raise unseen[0]
