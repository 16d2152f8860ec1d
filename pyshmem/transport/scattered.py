"""A batch in a job that spans nodes: sorted by PE, and with each element named once."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyshmem.transport import places
from pyshmem.transport.atomic import ADD, MAX, MIN
from pyshmem.transport.batch import GET, PUT, Batch

Array = NDArray[Any]

_UPDATES = {ADD: (np.add, "SUM"), MIN: (np.minimum, "MIN"), MAX: (np.maximum, "MAX")}
_MOST = 1 << 22  # accesses in one call
_DENSE = 8  # a range of up to this many elements for each access is cheap to go through whole


def run(window: Any, batch: Batch) -> None:
    """Carry out a batch, and complete it."""
    index = np.broadcast_to(batch.index, batch.count)
    counts = batch.per_member()
    order: Array = np.arange(batch.count)
    if len(batch.pe) > 1:
        order = np.argsort(batch.pe.astype(np.min_scalar_type(len(counts))), kind="stable")
    for member, chosen in enumerate(np.split(order, np.cumsum(counts)[:-1])):
        for start in range(0, len(chosen), _MOST):
            part = chosen[start : start + _MOST]
            value = batch.value
            if value is not None:
                value = np.broadcast_to(value, batch.count)[part]
            result = _on_one_pe(window, batch, member, index[part], value)
            if batch.result is not None:
                batch.result[part] = result


def _on_one_pe(window: Any, batch: Any, member: int, index: Array, value: Any) -> Any:
    pe = int(batch.members[member])
    if batch.op >= PUT and window.addresses[pe]:
        result = np.empty(len(index), batch.result.dtype) if batch.op == GET else None
        place = (batch.origin, batch.step, batch.length, batch.itemsize)
        one = np.array([member], np.int64)
        Batch(batch.op, 0, place, len(index), index, one, batch.members, value, result).run(window)
        return result
    index = np.where(index < 0, index + batch.length, index)
    # Only a get may take the gaps along: others may be writing there.
    gaps = batch.op == GET and batch.step == batch.itemsize
    distinct, slots = _distinct(-index if batch.step < 0 else index * (batch.step != 0), gaps)
    offsets = batch.origin + distinct * abs(batch.step)
    if batch.op == GET:
        return places.access(window, pe, offsets, batch.result[:0], "get")[slots]  # type: ignore[index]
    if batch.op == PUT:
        latest = np.empty(len(offsets), value.dtype)
        latest[slots] = value
        return places.access(window, pe, offsets, latest, "put")
    ufunc, op = _UPDATES[batch.op]
    totals = np.full(len(offsets), batch.identity(), f"u{value.itemsize}").view(value.dtype)
    with np.errstate(all="ignore"):
        ufunc.at(totals, slots, value)
        fetch = batch.result is not None or (batch.op != ADD and value.dtype.kind == "f")
        old = places.access(window, pe, offsets, totals, op, fetch)
        if old is not None and batch.op == ADD:
            return old[slots] + _earlier(slots, value)
    if old is not None and (lost := np.isnan(old) | np.isnan(totals)).any():
        # MPIs differ on the minimum and maximum of a NaN, but adding one gives NaN in all.
        places.access(window, pe, offsets[lost], np.full(lost.sum(), np.nan, value.dtype), "SUM")
    return None


def _distinct(keys: Array, gaps: bool) -> tuple[Array, Array]:
    """Return the rising distinct keys, perhaps with the ``gaps`` filled, and where each key is."""
    low, high = int(keys.min()), int(keys.max())
    if high - low > _DENSE * len(keys):
        return np.unique(keys, return_inverse=True)
    keys = keys - low
    if gaps:
        return np.arange(low, high + 1), keys
    present = np.zeros(high + 1 - low, bool)
    present[keys] = True
    return np.flatnonzero(present) + low, (np.cumsum(present) - 1)[keys]


def _earlier(slots: Array, value: Array) -> Array:
    """Return for each access the sum of the earlier values for the same slot."""
    order = np.argsort(slots.astype(np.min_scalar_type(slots.max())), kind="stable")
    slots, sums = slots[order], np.zeros_like(value)
    sums[1:] = np.where(slots[1:] == slots[:-1], value[order][:-1], 0)
    distance = 1
    while (same := slots[distance:] == slots[:-distance]).any():
        sums[distance:] += np.where(same, sums[:-distance], 0)
        distance *= 2
    sums[order] = sums.copy()
    return sums
