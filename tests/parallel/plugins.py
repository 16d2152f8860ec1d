"""Components as another package would write them. They record all that happens to them."""

import numpy as np

import scoll

EVENTS = []


class Recording(scoll.Module):
    def __init__(self, name, group):
        super().__init__()
        self.name, self.group = name, group

    def record(self, event):
        EVENTS.append(f"{self.name} {event}")

    def enable(self):
        self.record("enable")

    def disable(self):
        self.record("disable")


class UpperModule(Recording):
    def reduce(self, target, source, ufunc):
        """Serve int32 only."""
        if source.dtype != np.int32:
            self.record("passes")
            return NotImplemented
        self.record("reduce")
        target[:] = ufunc.reduce(self.group.comm.allgather(source))


class LowerModule(Recording):
    def reduce(self, target, source, ufunc):
        self.record("passes")
        return NotImplemented

    def broadcast(self, target, source, root):
        self.record("broadcast")
        target[:] = self.group.comm.bcast(source, root)


class Upper(scoll.Component):
    """Reductions of int32, unless the group's first member is not PE 0."""

    name = "upper"
    default_priority = 120

    def query(self, group, settings):
        return UpperModule(self.name, group) if group.members[0] == 0 else None


class Lower(scoll.Component):
    """Broadcasts."""

    name = "lower"
    default_priority = 110

    def query(self, group, settings):
        return LowerModule(self.name, group)


class HalvesModule(Recording):
    def reduce_scatter(self, target, source, ufunc, counts):
        self.record("reduce_scatter")
        total = ufunc.reduce(self.group.comm.allgather(source))
        target[:] = np.split(total, np.cumsum(counts))[self.group.rank]

    def reduce_to(self, target, source, root, ufunc):
        self.record("reduce_to")
        target[:] = ufunc.reduce(self.group.comm.gather(source, root) or [[]])

    def gather(self, target, source, root, counts):
        self.record("gather")
        target[:] = np.concatenate(self.group.comm.gather(source, root) or [[]])

    def scatter(self, target, source, root, counts):
        self.record("scatter")
        target[:] = self.group.comm.scatter(np.split(source, np.cumsum(counts[:-1])), root)


class Halves(scoll.Component):
    """The operations whose members get different results."""

    name = "halves"
    default_priority = 110

    def query(self, group, settings):
        return HalvesModule(self.name, group)
