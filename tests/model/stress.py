"""Random programs, compared with a serial model.

    mpiexec -n 4 python -m tests.model.stress --seed 7 --seconds 60

All PEs draw the same program from its seed. Each makes its own calls, and also works out with NumPy
what every PE's arrays must then hold. Nothing but the program's own calls keeps the PEs in step.
"""

import argparse
import itertools
import os
import time
from collections import Counter
from typing import NamedTuple

import numpy as np

import pyshmem
from scoll.algorithms import ALGORITHMS
from tests.model import grids, values

STEPS = 150
DTYPES = ["u1", "i2", "i4", "u4", "i8", "u8", "f4", "f8", "c16"]
UFUNCS = {"sum": np.add, "max": np.maximum, "min": np.minimum, "prod": np.multiply}
UFUNCS |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}


class Array(NamedTuple):
    real: np.ndarray
    model: np.ndarray  # a row for each PE


class Team(NamedTuple):
    handle: pyshmem.Team | None  # on members
    pes: list[int]
    active_set: bool = False


class Program:
    """One cycle from ``init`` to ``finalize``. Each method in ``WEIGHTS`` is a step."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.arrays = []

    def pick(self, options):
        return options[self.random.integers(len(options))]

    def upto(self, most):
        """Draw from 0 to ``most``, small numbers as often as large ones."""
        return min(most, int((most + 2) ** self.random.random()) - 1)

    def values(self, count, dtype):
        """Draw numbers whose sums are exact in any dtype and order."""
        step, first = self.random.integers(1, 251, 2)
        return np.resize((np.arange(min(count, 251)) * step + first) % 251, count).astype(dtype)

    def settings(self):
        chosen = {"SCOLL": self.pick(["", "", "", "^sm,hier", "^mpi,hier", "basic"])}
        chosen["SCOLL_SM_RADIX"] = self.pick([2, 3, 8])
        for param in pyshmem.config.parameters():
            if param.name.startswith("SCOLL") and param.name.endswith("_SIZE"):
                chosen[param.name] = self.pick([param.default, param.default, 4096, 32768])
        for operation, named in ALGORITHMS.items():
            chosen[f"SCOLL_BASIC_{operation.upper()}_ALG"] = self.pick(["auto", *named])
        return {name: str(value) for name, value in chosen.items() if value is not None}

    def run(self, world, done):
        os.environ.update(self.settings())
        comm = world.Split(0, int(self.random.permutation(world.size)[world.rank]))
        pyshmem.init(comm)
        self.me, self.n = comm.rank, comm.size
        self.teams = [Team(pyshmem.TEAM_WORLD, list(range(self.n)))]
        self.signal, self.signalled = pyshmem.new_signal(), 0
        self.requests = []  # each with its target, if it has one, and the right answer
        self.allocate()
        steps = [name for name, weight in WEIGHTS.items() for _ in range(weight)]
        for _ in range(STEPS):
            getattr(self, name := self.pick(steps))()
            done[name] += 1
        for array in self.arrays:
            self.compare(array)
        pyshmem.finalize()
        while self.requests:  # which finalize has completed
            self.check_request(0)
        comm.Free()

    def compare(self, array):
        expect(array.real, array.model[self.me])

    # Memory and teams

    def allocate(self):
        if len(self.arrays) < 8:
            size = 16 * self.n + int(self.pick([300, 20_000, 150_000]) * self.random.random())
            dtype, fill = self.pick(DTYPES), self.pick([0, 7])
            real = pyshmem.full(size, fill, dtype) if fill else pyshmem.zeros(size, dtype)
            self.arrays.append(Array(real, np.full((self.n, size), fill, dtype)))

    def free(self):
        """Free an array, or only drop it."""
        if len(self.arrays) > 1:
            array = self.arrays.pop(self.random.integers(len(self.arrays)))
            self.compare(array)
            if self.pick([True, False]):
                pyshmem.free(array.real)

    def split(self):
        parent = self.pick([team for team in self.teams if not team.active_set])
        size = len(parent.pes)
        if self.pick([True, False]):
            start, stride = self.pick(range(size)), self.pick([1, 1, 2, 3, -1, -2])
            pes = parent.pes[start::stride]
            pes = pes[: len(pes) - self.upto(len(pes) - 1)]
            handle = parent.handle and parent.handle.split_strided(start, stride, len(pes))
            made = [(handle, pes)]
        else:
            width = 1 + self.pick(range(size))
            row, column = parent.handle.split_2d(width) if parent.handle else (None, None)
            made = [(row, parent.pes[at : at + width]) for at in range(0, size, width)]
            made += [(column, parent.pes[at::width]) for at in range(width)]
        self.teams += [Team(handle if self.me in pes else None, pes) for handle, pes in made]

    def active_set(self):
        start, log_stride = self.upto(self.n - 1), self.pick([0, 1])
        pes = list(range(start, self.n, 1 << log_stride))
        handle = pyshmem.active_set(start, log_stride, len(pes)) if self.me in pes else None
        self.teams.append(Team(handle, pes, active_set=True))

    def destroy(self):
        if len(self.teams) > 1:
            team = self.teams.pop(self.random.integers(1, len(self.teams)))
            if team.handle:
                team.handle.destroy()

    def delay(self):
        pe, seconds = self.pick(range(self.n)), self.pick([1e-5, 1e-4, 1e-3, 3e-3])
        if pe == self.me:
            time.sleep(seconds)

    # Collectives

    def team(self):
        """Draw a team, and of two the larger."""
        return max(self.pick(self.teams), self.pick(self.teams), key=lambda team: len(team.pes))

    def span(self, array, count):
        step = self.pick([1, 1, 1, 2]) if 2 * count <= len(array.real) else 1
        start = self.pick([0, self.upto(len(array.real) - count * step)])
        return slice(start, start + count * step, step)

    def collective(self, team, array, given, taken, call, answer):
        """Have member i give ``given[i]`` elements of ``array`` and take ``taken``.

        ``call(target, source)`` is the real thing. ``answer(sources, i)`` is what i must get, with
        None for nothing. The spans may overlap, and each PE may use ordinary copies instead.
        """
        other = self.pick([each for each in self.arrays if fits(each, array, taken)])
        source, target = self.span(array, max(given)), self.span(other, taken)
        sources = [self.values(count, array.real.dtype) for count in given]
        ordinary = self.random.random((len(team.pes), 2)) < self.pick([0, 0, 0.3, 1])
        for rank, pe in enumerate(team.pes):
            array.model[pe, source][: given[rank]] = sources[rank]
            if (result := answer(sources, rank)) is not None:
                other.model[pe, target] = result
        if team.handle:
            rank = team.pes.index(self.me)
            written, read = other.real[target], array.real[source][: given[rank]]
            read[:] = sources[rank]
            used = written.copy() if ordinary[rank, 0] else written
            call(used, read.copy() if ordinary[rank, 1] else read)
            if used is not written:
                written[:] = used
            self.compare(other)

    def operands(self, blocks=False):
        team, array = self.team(), self.pick(self.arrays)
        most = len(array.real) // (len(team.pes) if blocks else 1)
        return team, array, self.pick([self.upto(most), self.upto(most), most]), len(team.pes)

    def sync(self):
        if handle := self.team().handle:
            handle.sync()

    def broadcast(self):
        """Make a run of them, in which the root can get ahead."""
        team, array, count, n = self.operands()
        root = self.pick(range(n))
        for _ in range(self.pick([1, 1, 3, 20]) if count < 1000 else 1):
            self.collective(
                *(team, array, [count] * n, count),
                lambda target, source: pyshmem.broadcast(target, source, root, team=team.handle),
                lambda sources, i: None if team.active_set and i == root else sources[root],
            )

    def reduce(self):
        team, array, count, n = self.operands()
        dtype = array.real.dtype
        op = self.pick(list(UFUNCS)[: {"c": 1, "f": 3}.get(dtype.kind)])
        self.collective(
            *(team, array, [count] * n, count),
            lambda target, source: pyshmem.reduce(target, source, op, team=team.handle),
            lambda sources, i: UFUNCS[op].reduce(sources, dtype=dtype),
        )

    def scan(self):
        team, array, count, n = self.operands()
        own = self.pick([0, 1])
        function = pyshmem.sum_inscan if own else pyshmem.sum_exscan
        self.collective(
            *(team, array, [count] * n, count),
            lambda target, source: function(target, source, team=team.handle),
            lambda sources, i: sum(sources[: i + own]),
        )

    def collect(self):
        team, array, count, n = self.operands(blocks=True)
        function = self.pick([pyshmem.collect, pyshmem.fcollect])
        counts = [count - self.upto(count) * (function is pyshmem.collect) for _ in range(n)]
        self.collective(
            *(team, array, counts, sum(counts)),
            lambda target, source: function(target, source, team=team.handle),
            lambda sources, i: np.concatenate(sources),
        )

    def alltoall(self):
        team, array, count, n = self.operands(blocks=True)
        self.collective(
            *(team, array, [count * n] * n, count * n),
            lambda target, source: pyshmem.alltoall(target, source, team=team.handle),
            lambda sources, i: np.concatenate([np.split(each, n)[i] for each in sources]),
        )

    def alltoalls(self):
        team, array, count, n = self.operands(blocks=True)
        count, sst = count // 3, self.pick([1, 2, 3])
        self.collective(
            *(team, array, [count * n * sst] * n, count * n),
            lambda target, source: pyshmem.alltoalls(target, source, 1, sst, count, team.handle),
            lambda sources, i: np.concatenate([np.split(each[::sst], n)[i] for each in sources]),
        )

    def on_values(self):
        team, array, count, n = self.operands(blocks=True)
        counts = self.random.integers(0, count // n + 2, (n, n))
        sources = [self.values(row.sum(), array.real.dtype) for row in counts]
        root = self.pick(range(n))
        if team.handle:
            rank, handle = team.pes.index(self.me), team.handle
            own = sources[rank]
            expect(pyshmem.allreduce(len(own), team=handle), counts.sum())
            expect(pyshmem.bcast(own, root, handle), sources[root])
            expect(pyshmem.allgather(own, handle), np.concatenate(sources))
            data, arrived = pyshmem.alltoallv(own, counts[rank], handle)
            parts = [np.split(sources[i], counts[i].cumsum())[rank] for i in range(n)]
            expect(data, np.concatenate(parts))
            expect(arrived, counts[:, rank])

    def redistribute(self):
        team, array, count, n = self.operands()
        shape = grids.random_shape(self.random, self.pick([1, 2, 3]), count // 4)
        split, join = self.random.integers(len(shape), size=2)
        whole = self.values(np.prod(shape), array.real.dtype).reshape(shape)
        sources, targets = grids.redistributed(self.random, whole, n, split, join)
        other = self.pick([each for each in self.arrays if fits(each, array, whole.size)])
        ordinary = self.random.random((n, 2)) < self.pick([0, 0, 0.3, 1])
        for rank, pe in enumerate(team.pes):  # the two may overlap
            array.model[pe, : sources[rank].size] = sources[rank].ravel()
            other.model[pe, : targets[rank].size] = targets[rank].ravel()
        if team.handle:
            rank = team.pes.index(self.me)
            read, written = start_of(array, sources[rank]), start_of(other, targets[rank])
            read[...] = sources[rank]
            used = written.copy() if ordinary[rank, 0] else written
            source = read.copy() if ordinary[rank, 1] else read
            pyshmem.redistribute(used, source, split, join, team.handle)
            written[...] = used
            self.compare(other)

    def halo(self):
        """Make a run of exchanges. The last is left under way, on an array of its own."""
        team, array, count, n = self.operands()
        case = grids.HaloCase.draw(self.random, n, self.pick([1, 2, 3]), count // 4)
        wholes = [self.values(np.prod(case.shape), array.real.dtype) for _ in range(3)]
        turns = [[case.blocks(w.reshape(case.shape), i, 255) for w in wholes] for i in range(n)]
        fitting = [blocks[0][0].size <= len(array.real) for blocks in turns]
        for pe, blocks, inside in zip(team.pes, turns, fitting, strict=True):
            if inside:
                array.model[pe, : blocks[1][1].size] = blocks[1][1].ravel()
        if team.handle:
            rank = team.pes.index(self.me)
            last, answer = turns[rank].pop()
            block = start_of(array, last) if fitting[rank] else np.empty_like(last)
            halo = pyshmem.Halo(block, *case[:4], team=team.handle)
            for block[...], after in turns[rank]:
                halo.exchange()
                expect(block, after)
            request = pyshmem.start(pyshmem.Halo(last, *case[:4], team=team.handle).exchange)
            self.requests.append((request, last, answer))

    def any_on_values(self):
        """Make or start one of the other calls that return a value. PEs differ in which they do."""
        team, array, count, n = self.operands(blocks=True)
        function, cases = values.draw(self, n, count, array.real.dtype)
        started = self.random.random(n) < self.pick([0, 0.5, 1])
        if team.handle:
            rank = team.pes.index(self.me)
            arguments, keywords, answer = cases[rank]
            if started[rank]:
                request = pyshmem.start(function, *arguments, team=team.handle, **keywords)
                self.requests.append((request, None, answer))
            else:
                expect(function(*arguments, team=team.handle, **keywords), answer)

    def start(self):
        """Start collectives on any teams, and leave them under way during the steps that follow."""
        for _ in range(self.pick([1, 1, 4])):
            team, array, count, n = self.operands(blocks=True)
            sources = [self.values(count * n, array.real.dtype) for _ in range(n)]
            root, blocking = self.pick(range(n)), self.random.random(n) < 0.1
            name = self.pick(["allreduce", "bcast", "allgather", "alltoall", "sum_inscan", "sync"])
            if not team.handle:
                continue
            rank = team.pes.index(self.me)
            own, target = sources[rank], np.empty_like(sources[rank])
            arguments, answer = {
                "allreduce": ([own], sum(sources)),
                "bcast": ([own, root], sources[root]),
                "allgather": ([own[rank:]], np.concatenate([sources[i][i:] for i in range(n)])),
                "alltoall": ([target, own], np.reshape(sources, (n, n, count))[:, rank].ravel()),
                "sum_inscan": ([target, own], sum(sources[: rank + 1])),
                "sync": ([], None),
            }[name]
            filled = target if name in ("alltoall", "sum_inscan") else None
            request = pyshmem.start(getattr(pyshmem, name), *arguments, team=team.handle)
            self.requests.append((request, filled, answer))
            if blocking[rank]:
                self.check_request(len(self.requests) - 1)

    def finish(self):
        """Test one request, and wait for another. Each PE has its own, so they differ in which."""
        tested, awaited = self.random.random(2)
        if self.requests:
            self.requests[int(tested * len(self.requests))][0].test()
            self.check_request(int(awaited * len(self.requests)))

    def check_request(self, index):
        request, target, answer = self.requests.pop(index)
        result = request.wait()
        expect(result if target is None else target, answer)

    # One-sided calls. Barriers keep them apart from the local work on the same array.

    def puts_and_gets(self):
        """Each PE writes and reads back its own share of an array, on any PE."""
        array = self.pick(self.arrays)
        share = len(array.real) // self.n
        pyshmem.barrier_all()
        for origin in self.random.integers(self.n, size=3 * self.n):
            pe, step, put = self.pick(range(self.n)), self.pick([1, 1, 3]), self.pick(PUTS)
            part = slice(origin * share, origin * share + self.upto(share), step)
            before = array.model[pe, part].copy()
            array.model[pe, part] = data = self.values(len(before), before.dtype)
            if origin == self.me:
                seen = np.empty_like(before)
                pyshmem.get(seen, array.real[part], pe)
                expect(seen, before)
                put(array.real[part], data, pe)
                pyshmem.quiet()
        pyshmem.barrier_all()
        self.compare(array)

    def signalled_puts(self):
        array, order = self.pick(self.arrays), self.random.permutation(self.n).tolist()
        part = slice(self.upto(len(array.real)))
        data = [self.values(part.stop, array.real.dtype) for _ in order]
        array.model[order, part] = data
        self.signalled += 1
        pyshmem.barrier_all()
        pe = order[self.me]
        pyshmem.put_signal(array.real[part], data[self.me], pe, self.signal, 1, pyshmem.SIGNAL_ADD)
        expect(pyshmem.signal_wait_until(self.signal, ">=", self.signalled), self.signalled)
        self.compare(array)

    def atomics(self):
        """All PEs update the same few elements, in ways whose order does not matter."""
        array = self.pick(self.arrays)
        if array.real.dtype.kind not in "iu" or array.real.itemsize < 4:
            return
        op = self.pick(["sum", "and", "or", "xor"])
        function = getattr(pyshmem, f"atomic_{self.pick(['', 'fetch_'])}{op.replace('sum', 'add')}")
        pes, indices, values = (self.random.integers(n, size=(self.n, 6)) for n in (self.n, 3, 999))
        values = values.astype(array.real.dtype)
        UFUNCS[op].at(array.model, (pes, indices), values)
        batched = self.random.random(self.n) < 0.5 * (op == "sum")
        pyshmem.barrier_all()
        if batched[self.me]:
            pyshmem.atomic_add_at(array.real, indices[self.me], values[self.me], pes[self.me])
        else:
            for pe, at, value in zip(pes[self.me], indices[self.me], values[self.me], strict=True):
                function(array.real[at : at + 1], value, pe)
        pyshmem.barrier_all()
        self.compare(array)


PUTS = [pyshmem.put, pyshmem.put_nbi]
WEIGHTS = {"allocate": 3, "free": 2, "split": 1, "active_set": 1, "destroy": 3, "delay": 4}
WEIGHTS |= {"sync": 2, "broadcast": 4, "reduce": 4, "scan": 2, "collect": 3, "alltoall": 2}
WEIGHTS |= {"alltoalls": 1, "on_values": 1, "puts_and_gets": 1, "signalled_puts": 1, "atomics": 2}
WEIGHTS |= {"redistribute": 2, "halo": 1, "any_on_values": 6, "start": 3, "finish": 2}


def fits(array, like, count):
    return array.real.dtype == like.real.dtype and len(array.real) >= count


def start_of(array, like):
    """View the first elements of a symmetric array in the shape of ``like``."""
    return array.real[: like.size].reshape(like.shape)


def expect(got, wanted):
    if isinstance(wanted, tuple):
        for one, other in zip(got, wanted, strict=True):
            expect(one, other)
    elif not np.array_equal(got, wanted):
        np.testing.assert_array_equal(got, wanted)


def main():
    from mpi4py import MPI

    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seed", type=int, default=0, help="of the first program")
    parser.add_argument("--programs", type=int, default=1, help="the fewest to run")
    parser.add_argument("--seconds", type=float, default=0, help="the least time to go on for")
    options = parser.parse_args()
    world, done, deadline = MPI.COMM_WORLD, Counter(), time.monotonic() + options.seconds
    for count in itertools.count(1):
        seed = options.seed + count - 1
        try:
            Program(seed).run(world, done)
        except Exception as error:
            error.add_note(f"in the program of --seed {seed}, after {done.total()} steps in all")
            raise
        if world.bcast(count >= options.programs and time.monotonic() > deadline):
            break
    if world.rank == 0:
        print(f"{count} programs agree with the model: {done.total()} steps of {len(done)} kinds")


if __name__ == "__main__":
    main()
