"""A batch in a job that spans nodes: for each PE, one MPI call with a datatype for the places."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshmem.transport.atomic import ADD, MAX, MIN
from pyshmem.transport.batch import GET, PUT, Batch

Array = NDArray[Any]

# MPI's names, in the order of the operations and types in atomic.pxd.
OPS = ("NO_OP", "REPLACE", "SUM", "BAND", "BOR", "BXOR", "MIN", "MAX")
TYPES = ("UINT32_T", "UINT64_T", "INT32_T", "INT64_T", "FLOAT", "DOUBLE")

_UFUNCS = {ADD: np.add, MIN: np.minimum, MAX: np.maximum}
_MOST = 1 << 22  # accesses in one call
# A range is moved whole, gaps and all, when it is at most this many times its wanted elements.
_DENSE = 16


def run(transport: Any, batch: Batch) -> None:
    """Carry out a batch, and complete it."""
    index = np.broadcast_to(batch.index, batch.count)
    order: Array = np.arange(batch.count)
    counts = batch.per_member()
    if len(batch.pe) > 1:
        order = np.argsort(batch.pe.astype(np.min_scalar_type(len(counts))), kind="stable")
    for member, chosen in enumerate(np.split(order, np.cumsum(counts)[:-1])):
        for start in range(0, len(chosen), _MOST):
            part = chosen[start : start + _MOST]
            value = batch.value
            if value is not None:
                value = np.broadcast_to(value, batch.count)[part]
            result = _on_one_pe(transport, batch, member, index[part], value)
            if batch.result is not None:
                batch.result[part] = result


def _on_one_pe(transport: Any, batch: Batch, member: int, index: Array, value: Any) -> Any:
    pe = int(batch.members[member])
    result = None if batch.result is None else np.empty(len(index), batch.result.dtype)
    if batch.op >= PUT and transport.addresses[pe]:
        place = (batch.origin, batch.step, batch.length, batch.itemsize)
        one = np.array([member], np.int64)
        Batch(
            batch.op, batch.type, place, len(index), index, one, batch.members, value, result
        ).run(transport)
        return result
    offsets = batch.origin + np.where(index < 0, index + batch.length, index) * batch.step
    places = _Places(transport.window, pe, offsets, batch.itemsize, gaps_allowed=batch.op != PUT)
    if batch.op == PUT:
        latest = np.empty(places.count, value.dtype)
        latest[places.slots] = value
        places.put(latest)
    elif result is not None and batch.op == GET:
        return places.get(result.dtype)[places.slots]
    else:
        return _update(places, batch, value)
    return None


def _update(places: _Places, batch: Batch, value: Array) -> Any:
    """Combine the values of each element here, as MPI wants no place twice in one call."""
    totals = np.full(places.count, batch.identity(), f"u{value.itemsize}").view(value.dtype)
    with np.errstate(all="ignore"):
        _UFUNCS[batch.op].at(totals, places.slots, value)
        if batch.op == ADD:
            old = places.accumulate(totals, "SUM", fetch=batch.result is not None)
            return None if old is None else old[places.slots] + _earlier(places.slots, value)
    old = places.accumulate(totals, OPS[batch.op], fetch=value.dtype.kind == "f")
    if old is not None and (lost := np.isnan(old) | np.isnan(totals)).any():
        # MPIs differ on the minimum and maximum of a NaN, but adding one gives NaN in all.
        places.accumulate(np.where(lost, np.nan, -0.0).astype(value.dtype), "SUM", fetch=False)
    return None


def _earlier(slots: Array, value: Array) -> Array:
    """Return for each access the sum of the earlier values for the same slot."""
    order = np.argsort(slots, kind="stable")
    slots, sums = slots[order], np.zeros_like(value)
    sums[1:] = np.where(slots[1:] == slots[:-1], value[order][:-1], 0)
    distance = 1
    while (same := slots[distance:] == slots[:-distance]).any():
        sums[distance:] += np.where(same, sums[:-distance], 0)
        distance *= 2
    sums[order] = sums.copy()
    return sums


class _Places:
    """The distinct elements that some ``offsets`` name on one PE.

    Access i is to element ``slots[i]`` of the ``count`` that MPI moves.
    """

    def __init__(
        self, window: Any, pe: int, offsets: Array, itemsize: int, gaps_allowed: bool
    ) -> None:
        self._window, self._pe, self._itemsize = window, pe, itemsize
        self._start = int(offsets.min())
        offsets = offsets - self._start
        self.slots, apart = np.divmod(offsets, itemsize)
        self.count = int(self.slots.max()) + 1
        self._offsets = None
        if not gaps_allowed or self.count > _DENSE * len(offsets) or apart.any():
            distinct, self.slots = np.unique(offsets, return_inverse=True)
            self.count, self._offsets = len(distinct), distinct

    def put(self, values: Array) -> None:
        self._call(self._window.Put, "BYTE", [values])

    def get(self, dtype: Any) -> Array:
        values = np.empty(self.count, dtype)
        self._call(self._window.Get, "BYTE", [values])
        return values

    def accumulate(self, values: Array, op: str, fetch: bool) -> Array | None:
        from mpi4py import MPI

        name = TYPES[2 * "uif".index(values.dtype.kind) + (values.itemsize == 8)]
        if op == "SUM" and name.startswith("INT"):
            name = "U" + name  # so that it wraps, and as single atomics name it
        old = np.empty_like(values) if fetch else None
        method = self._window.Get_accumulate if fetch else self._window.Accumulate
        self._call(method, name, [values, old][: 1 + fetch], getattr(MPI, op))
        return old

    def _call(self, method: Any, name: str, buffers: list[Any], *more: Any) -> None:
        from mpi4py import MPI

        unit = getattr(MPI, name)
        units = self._itemsize // unit.size
        target = (self._start, self.count * units, unit)
        if self._offsets is not None:
            starts = np.flatnonzero(
                np.diff(self._offsets, prepend=-1 - self._itemsize) != self._itemsize
            )
            lengths = np.diff(starts, append=self.count) * units
            layout = unit.Create_hindexed(lengths.tolist(), self._offsets[starts].tolist())
            target = (self._start, 1, layout.Commit())
        method(*[(buffer.view("u1"), unit) for buffer in buffers], self._pe, target, *more)
        self._window.Flush(self._pe)
        if self._offsets is not None:
            layout.Free()
