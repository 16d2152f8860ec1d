"""Accesses to one word of this node, as a single instruction in the caller's loop.

The core still makes the checks, but once for a whole allocation: each call in the program has a
``Grant`` on the stack, and asks for a new one only when an address falls outside it. Whatever a
grant does not cover goes to the table's entry, which also names what is wrong. A short loop lets
the processor have many cache misses under way at once, which is most of the gain.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils

from pyshmem.numba.call import JitCall
from pyshmem.numba.emitter import NULL
from pyshmem.numba.symbols import INT, POINTER, WORD
from pyshmem.transport import atomic

_CODES: Any = atomic  # whose constants only its .pxd declares
_INSTRUCTIONS = {
    _CODES.SET: "xchg",
    _CODES.ADD: "add",
    _CODES.AND: "and",
    _CODES.OR: "or",
    _CODES.XOR: "xor",
}
# The fields of Grant, in table.pxd.
_FIELDS = {
    "start": WORD,
    "nbytes": WORD,
    "ctx": POINTER,
    "pes": WORD,
    "heaps": POINTER.as_pointer(),
    "own_heap": WORD,
    "changes": WORD.as_pointer(),
    "changes_seen": WORD,
}


@contextmanager
def near_or_else(call: JitCall, word: Any, size: int) -> Iterator[Any]:
    """Give the PE's copy of a word, and the branches for when that can be used and when not."""
    builder = call.builder
    grant = cgutils.alloca_once(builder, ir.LiteralStructType(_FIELDS.values()))  # zero at first
    ctx, pe, address = call.handle("ctx"), call.integer("pe"), builder.ptrtoint(word, WORD)

    def field(name: str) -> Any:
        return builder.load(cgutils.gep_inbounds(builder, grant, 0, list(_FIELDS).index(name)))

    def is_inside() -> Any:
        return builder.icmp_unsigned("<", builder.sub(address, field("start")), field("nbytes"))

    covered, near = call.stored(cgutils.false_bit), call.stored(NULL)
    with cgutils.if_likely(builder, builder.and_(is_inside(), _same(call, field("ctx"), ctx))):
        changes = builder.load_atomic(field("changes"), "monotonic", 8)
        builder.store(_same(call, changes, field("changes_seen")), covered)
    with call.unless(builder.load(covered)):
        call.invoke("grant", ctx, word, grant)
        builder.store(is_inside(), covered)
    usable = builder.and_(builder.load(covered), builder.icmp_unsigned("<", pe, field("pes")))
    usable = builder.and_(usable, call.is_equal(builder.and_(address, WORD(size - 1)), 0))
    with cgutils.if_likely(builder, usable):
        builder.store(builder.load(builder.gep(field("heaps"), [pe])), near)
    heap = builder.load(near)
    copy = builder.gep(heap, [builder.sub(address, field("own_heap"))])
    typed = builder.bitcast(copy, ir.IntType(8 * size).as_pointer())
    with builder.if_else(cgutils.is_not_null(builder, heap), likely=True) as branches:
        yield typed, *branches
    call.keep_order()


def _same(call: JitCall, left: Any, right: Any) -> Any:
    return call.builder.icmp_unsigned("==", left, right)


def load(call: JitCall, word: Any, order: str = "acquire") -> Any:
    """Read a word, and return its bits."""
    bits = call.builder.load_atomic(word, order, word.type.pointee.width // 8)
    return call.builder.zext(bits, WORD)


def store(call: JitCall, word: Any, bits: Any) -> None:
    """Write the low bytes of ``bits`` to a word."""
    builder, type = call.builder, word.type.pointee
    builder.store_atomic(builder.trunc(bits, type), word, "monotonic", type.width // 8)


def load_private(call: JitCall, data: Any, size: int) -> Any:
    """Return the bits of an element of the caller's, which may be misaligned."""
    word = call.builder.bitcast(data, ir.IntType(8 * size).as_pointer())
    return call.builder.zext(call.builder.load(word, align=1), WORD)


def store_private(call: JitCall, data: Any, bits: Any, size: int) -> None:
    """Write the low bytes of ``bits`` to such an element."""
    builder, type = call.builder, ir.IntType(8 * size)
    builder.store(builder.trunc(bits, type), builder.bitcast(data, type.as_pointer()), align=1)


def has_instruction(op: Any, floats: bool) -> bool:
    """Tell whether ``update`` can do an atomic. ``op`` may be known only at run time."""
    return isinstance(op, int) and (
        op in (_CODES.FETCH, _CODES.SET, _CODES.COMPARE_SWAP)
        or (op in _INSTRUCTIONS and not floats)
    )


def update(call: JitCall, word: Any, op: int, bits: Any, cond: Any) -> Any:
    """Change a word atomically, and return the bits that it held."""
    builder, type = call.builder, word.type.pointee
    if op == _CODES.FETCH:
        return load(call, word, "seq_cst")
    # An atomic instruction waits for all earlier ones before it asks for its cache line.
    signature = ir.FunctionType(ir.VoidType(), [POINTER, INT, INT, INT])
    prefetch = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
    for_writing, into_all_caches, data = INT(1), INT(3), INT(1)
    builder.call(prefetch, [builder.bitcast(word, POINTER), for_writing, into_all_caches, data])
    value = builder.trunc(bits, type)
    if op == _CODES.COMPARE_SWAP:
        outcome = builder.cmpxchg(word, builder.trunc(cond, type), value, "seq_cst", "seq_cst")
        return builder.zext(builder.extract_value(outcome, 0), WORD)
    return builder.zext(builder.atomic_rmw(_INSTRUCTIONS[op], word, value, "seq_cst"), WORD)
