"""Everything that one ``init`` takes, and the last ``finalize`` gives back."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pyshmem import config, kinds
from pyshmem.constants import MAJOR_VERSION, MINOR_VERSION, VENDOR_STRING
from pyshmem.errors import ShmemError
from pyshmem.heap import LINE, SCRATCH, Heap
from pyshmem.heap.space import Space
from pyshmem.job import JOB
from pyshmem.runtime.teams import SHARED_KEY, WORLD_KEY, Teams
from pyshmem.runtime.watcher import Watcher
from pyshmem.transport.local import Transport
from pyshmem.transport.port import Port
from pyshmem.transport.window import Window
from pyshmem.version import __version__
from scoll import Group, Param, Settings, selection
from scoll.cpu import spin
from scoll.world import World

if TYPE_CHECKING:
    from mpi4py import MPI


class Instance:
    """Making one is collective over ``comm``, and opens the library for calls."""

    def __init__(self, comm: MPI.Intracomm, settings: Settings) -> None:
        shared: list[Param[Any]] = [config.SYMMETRIC_SIZE, config.MONITOR, *selection.parameters()]
        terms = {"the version of pyshmem": __version__} | {p.name: settings[p] for p in shared}
        world = self.world = World(comm, terms)
        self.watcher = Watcher(world, settings[config.LONG_WAIT])
        spin.configure(world.comm, self.watcher.tick, world.crowded, world.spans_nodes)
        everyone = Group(world, range(world.size), WORLD_KEY)
        own_node = world.nodes[world.rank]
        neighbours = [pe for pe, node in enumerate(world.nodes) if node == own_node]
        node = Group(world, neighbours, SHARED_KEY)
        try:
            self.monitor = None
            if path := settings[config.MONITOR]:
                from pyshmem.runtime.monitor import Monitor

                self.monitor = Monitor(everyone, path)
            heap = self._heap = Heap(everyone, node, settings[config.SYMMETRIC_SIZE])
        except ShmemError:  # which all PEs have, so that they can try again
            spin.reset()
            world.close()
            raise
        bases = {
            pe: heap.segment.address + rank * heap.stride for rank, pe in enumerate(neighbours)
        }
        transport: Transport
        if world.spans_nodes:
            transport = Window(world, bases, heap.stride, settings[config.PROGRESS_THREAD])
        else:
            transport = Transport(world.rank, world.size, bases)
        world.shared, world.port = heap.segment, Port(transport, Space(LINE, SCRATCH - LINE))
        JOB.start(heap, transport)
        JOB.teams = Teams(world, selection.Selector(settings), settings[config.DEBUG])
        self._announce(settings)
        JOB.teams.add(everyone, JOB.world)
        JOB.teams.add(node, JOB.shared)
        if self.monitor:
            self.monitor.resume()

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
            host = self.world.hosts[self.world.rank]
            self.world.log(f"heap of {self._heap.size:,} bytes at {self._heap.base:#x} on {host}")

    def barrier(self) -> None:
        """Complete this PE's operations, and wait until all PEs are in ``finalize``."""
        JOB.transport.quiet()
        JOB.world.router.confirm(kinds.FINALIZE)

    def close(self) -> None:
        """Give everything back. This is collective."""
        if self.monitor:
            self.monitor.pause()
        self.watcher.finalizing = True
        self.barrier()
        JOB.teams.confirm_all()
        self.barrier()  # until here a PE may have to answer for any team
        teams, transport = JOB.teams, JOB.transport
        JOB.stop()
        spin.reset()
        teams.close_all()
        transport.close()
        self._heap.close()
        report = self.monitor and self.monitor.gather()
        self.world.close()
        if self.monitor and report:
            self.monitor.write(report)
