"""Every kind of collective call, with the wording of what its members must agree on."""

from typing import Any

from pyshmem.constants import OP
from scoll.checking.call_log import KINDS, Kind

# By an op's number in the call log. arguments/ops.py adds ufuncs and functions.
OP_NAMES: dict[int, str] = dict(enumerate(OP))


def _elements(count: int, dtype: Any, *unused: int) -> str:
    return f"{count} × {dtype}"


def _shape(code: int) -> str:
    """Word the second argument of a value collective: a hash of a shape, and its dimensions."""
    return f", {code & 255} dimensions of shape hash {code >> 8 & 0xFFFF:04x}" if code else ""


def _reduction(count: int, dtype: Any, op: int, shape: int, more: str = "") -> str:
    """Word a reduction. The upper half of ``op`` is for a root, or a hash of counts."""
    elements = "scalar or list" if dtype is None else f"{count} × {dtype}"
    return f"{elements}, op={OP_NAMES[op & 0xFFFFFFFF]}{more}{_shape(shape)}"


def _reduction_to(count: int, dtype: Any, op: int, shape: int) -> str:
    return _reduction(count, dtype, op, shape, f", root={op >> 32}")


def _reduction_in_shares(count: int, dtype: Any, op: int, shape: int) -> str:
    return _reduction(count, dtype, op, shape, f", counts of hash {op >> 32:08x}" * bool(op >> 32))


def _exclusive_scan(count: int, dtype: Any, op: int, shape: int) -> str:
    return _reduction(count, dtype, op, shape, ", exclusive")


def _extremes(count: int, dtype: Any, unused: int, shape: int) -> str:
    return "scalar or list" if dtype is None else f"{count} × {dtype}{_shape(shape)}"


def _numbers(count: int, unused: None, op: int, shape: int) -> str:
    return f"{count} × number, op={OP_NAMES[op]}{_shape(shape)}"


def _rooted(count: int, dtype: Any, root: int, unused: int) -> str:
    return f"{count} × {dtype}, root={root}"


def _strided(count: int, dtype: Any, tst: int, sst: int) -> str:
    return f"{count} × {dtype}, tst={tst}, sst={sst}"


def _counts(count: int, dtype: Any, unused: int, shape: int) -> str:
    return "" if dtype is None else f"{dtype}{_shape(shape)}"


def _rooted_rows(count: int, dtype: Any, root: int, shape: int) -> str:
    return f"root={root >> 32}" + ("" if dtype is None else f", {dtype}{_shape(shape)}")


def _allocation(nbytes: int, dtype: Any, align: int, shape: int) -> str:
    return f"{nbytes} bytes of {dtype}, align={align}{_shape(shape)}"


def _redistribution(count: int, dtype: Any, axes: int, shape: int) -> str:
    return f"{count} × {dtype} in all, split={axes >> 8}, join={axes & 255}{_shape(shape)}"


def _halo(ndim: int, dtype: Any, grid: int, options: int) -> str:
    return (
        f"{ndim} dimensions of {dtype}, grid of hash {grid & 0xFFFF:04x}, "
        f"width, periodic and corners of hash {options & 0xFFFF:04x}"
    )


def _exchange(number: int, dtype: Any, *unused: int) -> str:
    return f"{dtype}, planned by call {number} of the team"


BARRIER_ALL = Kind("barrier_all")
SYNC = Kind("sync")
BROADCAST = Kind("broadcast", _rooted)
REDUCE = Kind("reduce", _reduction)
INSCAN = Kind("sum_inscan", _elements)
EXSCAN = Kind("sum_exscan", _elements)
COLLECT = Kind("collect", _counts)
FCOLLECT = Kind("fcollect", _elements)
ALLTOALL = Kind("alltoall", _elements)
ALLTOALLS = Kind("alltoalls", _strided)
ALLREDUCE = Kind("allreduce", _reduction)
BCAST = Kind("bcast", _rooted)
ALLGATHER = Kind("allgather", _counts)
ALLTOALLV = Kind("alltoallv", _counts)
EXCHANGE = Kind("exchange", _counts)
GATHER = Kind("gather", _rooted_rows)
SCATTER = Kind("scatter", _rooted_rows)
REDUCE_TO = Kind("reduce_to", _reduction_to)
REDUCE_SCATTER = Kind("reduce_scatter", _reduction_in_shares)
SCAN = Kind("scan", _reduction)
EXCLUSIVE_SCAN = Kind("scan", _exclusive_scan)
ARGMIN = Kind("argmin", _extremes)
ARGMAX = Kind("argmax", _extremes)
BCAST_OBJECT = Kind("bcast_object", _rooted_rows)
GATHER_OBJECT = Kind("gather_object", _rooted_rows)
ALLGATHER_OBJECT = Kind("allgather_object")

REDISTRIBUTE = Kind("redistribute", _redistribution)
HALO = Kind("Halo", _halo, monitored=False)
HALO_EXCHANGE = Kind("Halo.exchange", _exchange)

# The exchanges that come before the data of some of the above.
BCAST_HEADER = Kind("bcast", lambda count, dtype, root, _: f"root={root}", monitored=False)
ALLREDUCE_NUMBERS = Kind("allreduce", _numbers, monitored=False)
# For each collective on values, the kind of its calls that the monitor does not count.
HEADERS = {
    kind: Kind(kind.name, kind.arguments, monitored=False)
    for kind in KINDS[ALLREDUCE.index : ALLGATHER_OBJECT.index + 1]
    if kind is not BCAST
}
HEADERS |= {header: header for header in HEADERS.values()}

ALLOCATE = Kind("allocate", _allocation, monitored=False)
ALLOCATE_UNEVEN = Kind("allocate", lambda *a: f"uneven rows of {_allocation(*a)}", monitored=False)
ALLOCATE_SHARED = Kind("shared", _allocation, monitored=False)
FREE = Kind("free", lambda size, _, offset, __: f"{size} bytes at offset {offset}", monitored=False)
SPLIT_STRIDED = Kind(
    "split_strided",
    lambda size, _, start, stride: f"start={start}, stride={stride}, size={size}",
    monitored=False,
)
SPLIT_2D = Kind("split_2d", lambda xrange, *_: f"xrange={xrange}", monitored=False)
FROM_COMM = Kind("from_comm", monitored=False)
COMM = Kind("comm", monitored=False)
DESTROY = Kind("destroy", monitored=False)
FINALIZE = Kind("finalize", monitored=False)
