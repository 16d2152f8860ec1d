"""Generating the calls of the function table, and the exceptions for their statuses."""

import hashlib
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.np.numpy_support import as_dtype

from pyshmem.diagnostics import parallel_loops
from pyshmem.numba import support
from pyshmem.numba.symbols import FUNCTIONS, INT, POINTER, WORD

NULL = POINTER(None)


class HeldError(Exception):
    """Stands for the exception that the thread holds, and raises that when Numba makes this one.

    Compiled code can raise only classes that were known when it was compiled.
    """

    def __new__(cls, place: str) -> HeldError:
        error = support.take_held()
        if place:
            error.add_note(f"in compiled code, at {place}")
        parallel_loops.fail(error)
        raise error


def call_by_name(builder: Any, name: str, *arguments: Any) -> Any:
    """Call one of ``FUNCTIONS``, and return its status. Python's numbers become constants."""
    symbol, signature = FUNCTIONS[name]
    function = cgutils.get_or_insert_function(builder.module, signature, symbol)
    values = [
        wanted(int(given))
        if not isinstance(given, ir.Value)
        else builder.bitcast(given, wanted)
        if wanted == POINTER
        else given
        for given, wanted in zip(arguments, signature.args, strict=True)
    ]
    return builder.call(function, values)


class Emitter:
    """Writes instructions into a function. ``place`` is the file and line that they are for."""

    def __init__(self, context: Any, builder: Any, place: str = "") -> None:
        self.context, self.builder, self.place = context, builder, place

    def invoke(self, name: str, *arguments: Any) -> Any:
        """Call a function, and return its status unchecked."""
        status = call_by_name(self.builder, name, *arguments)
        self.keep_order()
        return status

    def keep_order(self) -> None:
        """Keep the optimizer from moving accesses past this place. It costs no instruction.

        Other PEs write to arrays that the optimizer may take for private.
        """
        self.builder.fence("seq_cst", "singlethread")

    def checked(self, name: str, *arguments: Any) -> Any:
        """Call a function, raise if it fails, and return its status."""
        status = self.invoke(name, *arguments)
        self.raise_for(status)
        return status

    def raise_for(self, status: Any) -> None:
        """Raise if a status is negative."""
        with self.unless(self.builder.icmp_signed(">=", status, INT(0))):
            self.invoke("hold_status", status)
            self.raise_held()

    def raise_held(self) -> None:
        """End the block by raising the exception that the thread holds."""
        self.context.call_conv.return_user_exc(self.builder, HeldError, (self.place,))
        if getattr(self.builder, "_in_try_block", False):
            # Numba has marked the block as leaving the function, and would drop references for it.
            for instruction in self.builder.block.instructions:
                instruction.metadata.pop("numba_exception_output", None)

    @contextmanager
    def unless(self, usual: Any) -> Iterator[None]:
        """Write the block for the rare case that a condition is false."""
        with cgutils.if_unlikely(self.builder, self.builder.not_(usual)):
            yield

    def require(self, holds: Any, rule: str, name: str, type: Any, value: Any) -> None:
        """Unless a condition holds, raise what ``support.check`` says of a number."""
        with self.unless(holds):
            self.judge(rule, name, type, value)
            self.raise_held()

    def judge(self, rule: str, name: str, type: Any, value: Any) -> Any:
        """Call ``support.check`` with a number."""
        dtype = as_dtype(type)
        data = self.stored(self.context.get_value_as_data(self.builder, type, value))
        texts = map(self.text, (rule, name, dtype.str))
        return self.invoke("check", *texts, data, dtype.itemsize)

    def text(self, string: str) -> Any:
        """Return a C string."""
        return self.context.insert_const_string(self.builder.module, string)

    def stored(self, value: Any) -> Any:
        """Return the address of a copy of a value on the stack."""
        return cgutils.alloca_once_value(self.builder, value)

    def struct(self, *fields: Any) -> Any:
        """Return the address of a struct on the stack."""
        return self.stored(cgutils.make_anonymous_struct(self.builder, fields))

    def is_equal(self, value: Any, number: int) -> Any:
        """Compare an integer with a constant."""
        return self.builder.icmp_signed("==", value, value.type(number))

    def once(self, key: str, find: Callable[[], Any]) -> Any:
        """Return an address that ``find`` gives at the first use, as cached code can hold none."""
        builder, name = self.builder, f".pyshmem.{key}"
        known = builder.module.globals.get(name)
        if known is None:
            known = cgutils.add_global_variable(builder.module, POINTER, name)
            known.linkage, known.initializer = "internal", NULL
        with self.unless(cgutils.is_not_null(builder, builder.load_atomic(known, "monotonic", 8))):
            builder.store_atomic(find(), known, "release", 8)
        return builder.load_atomic(known, "acquire", 8)

    def dtype(self, type: Any) -> Any:
        """Return the table's handle for a type of element."""
        pickled = pickle.dumps(as_dtype(type))
        key = hashlib.sha256(pickled).hexdigest()

        def find() -> Any:
            handle = self.stored(NULL)
            data = self.context.insert_const_bytes(self.builder.module, pickled, key)
            self.checked("find_dtype", data, len(pickled), handle)
            return self.builder.load(handle)

        return self.once(key, find)

    def bits_of(self, type: Any, value: Any) -> Any:
        """Return a word whose low bytes are an element of up to 8 bytes."""
        word = self.stored(WORD(0))
        data = self.context.get_value_as_data(self.builder, type, value)
        self.builder.store(data, self.builder.bitcast(word, data.type.as_pointer()))
        return self.builder.load(word)

    def element_at(self, type: Any, address: Any) -> Any:
        """Load an element."""
        typed = self.builder.bitcast(address, self.context.get_data_type(type).as_pointer())
        return self.context.unpack_value(self.builder, type, typed)

    def cast(self, value: Any, type: Any, wanted: Any = types.int64) -> Any:
        """Convert as Numba does, without a check."""
        return self.context.cast(self.builder, value, type, wanted)
