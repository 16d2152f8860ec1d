"""One call in compiled code: from its arguments, by name, to what the table takes."""

from typing import Any

from numba.core import cgutils, types
from numba.core.typing.typeof import typeof

from pyshmem.numba import conversion
from pyshmem.numba.choices import CHOICES
from pyshmem.numba.emitter import NULL, Emitter
from pyshmem.numba.handles import handle_of
from pyshmem.numba.symbols import DOUBLE, INT, POINTER, WORD
from scoll.platform.status import IN_PROGRESS, OK, RAISED  # type: ignore[attr-defined]

ALL_ELEMENTS = -(2**63)  # a size that was left out

_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}  # by a string's bytes per character


def plain_type(type: Any) -> Any:
    """Return the type that an argument is converted to before anything else."""
    if isinstance(type, types.Omitted):
        type = typeof(type.value)
    if isinstance(type, types.Optional):  # None is then a TypeError
        type = type.type
    return type.dtype if isinstance(type, types.IntEnumMember) else types.unliteral(type)


class JitCall(Emitter):
    """``types`` and ``values`` have the arguments, and ``result`` is the type to return."""

    def __init__(
        self, context: Any, builder: Any, place: str, result: Any, arguments: dict[str, Any]
    ) -> None:
        super().__init__(context, builder, place)
        self.result = result
        self.types: dict[str, Any] = {}
        self.values: dict[str, Any] = {}
        for name, (type, value) in arguments.items():
            if isinstance(type, types.Omitted):
                value = context.get_constant_generic(builder, typeof(type.value), type.value)
                type = typeof(type.value)
            self.types[name] = plain_type(type)
            self.values[name] = self.cast(value, type, self.types[name])

    def has(self, name: str) -> bool:
        """Tell whether there is such an argument, and it is not None."""
        return self.types.get(name, types.none) != types.none

    def integer(self, name: str) -> Any:
        """Return an int64. One that is too large becomes the largest, for a check to refuse."""
        value = self.cast(self.values[name], self.types[name])
        if self.types[name] != types.uint64:
            return value
        return self.builder.select(cgutils.is_neg_int(self.builder, value), WORD(2**63 - 1), value)

    def size(self, name: str = "size") -> Any:
        """Return a count that may be None."""
        if not self.has(name):
            return WORD(ALL_ELEMENTS)
        size = self.integer(name)
        return self.builder.select(self.is_equal(size, ALL_ELEMENTS), WORD(ALL_ELEMENTS + 1), size)

    def seconds(self) -> Any:
        """Return the ``timeout``, which is negative for none."""
        if not self.has("timeout"):
            return DOUBLE(-1)
        seconds = self.cast(self.values["timeout"], self.types["timeout"], types.float64)
        valid = self.builder.fcmp_ordered(">=", seconds, DOUBLE(0))
        self.require(valid, "seconds", "timeout", self.types["timeout"], self.values["timeout"])
        return seconds

    def number(self, name: str, type: Any) -> Any:
        """Return a number as a ``type``, which it has to fit."""
        return conversion.exactly(self, name, self.values[name], self.types[name], type)

    def bits(self, name: str, type: Any) -> Any:
        """Do as ``number``, and return the result's bits."""
        return self.bits_of(type, self.number(name, type))

    def handle(self, name: str) -> Any:
        """Return the handle of a team, context or lock. NULL stands for the default."""
        return handle_of(self, self.types[name], self.values[name]) if self.has(name) else NULL

    def array(self, name: str) -> Any:
        """Return Numba's struct for an array."""
        return self.context.make_array(self.types[name])(
            self.context, self.builder, self.values[name]
        )

    def described(self, name: str) -> Any:
        """Return the address of the table's ``Array``."""
        array = self.array(name)
        shape, strides = self.stored(array.shape), self.stored(array.strides)
        return self.struct(array.data, WORD(self.types[name].ndim), shape, strides)

    def arrays(self) -> tuple[Any, Any, Any]:
        """Return the target, the source and their dtype, as the table takes them."""
        dtype = self.dtype(self.types["source"].dtype)
        return self.described("target"), self.described("source"), dtype

    def single(self, name: str) -> Any:
        """Return the address of an array that has to have one element."""
        array = self.array(name)
        self.require(self.is_equal(array.nitems, 1), "single", name, types.int64, array.nitems)
        return self.builder.bitcast(array.data, POINTER)

    def choice(self, name: str, family: str) -> Any:
        """Return the number for one of ``CHOICES``. For a constant all this is optimized away."""
        builder, type, value = self.builder, self.types[name], self.values[name]
        rule, is_text = f"choice {family}", type == types.unicode_type
        text = self.context.make_helper(builder, type, value) if is_text else None
        found = self.stored(INT(-1))
        for key, number in CHOICES[family].items():
            if isinstance(key, int) and text is None:
                with builder.if_then(self.is_equal(self.integer(name), key)):
                    builder.store(INT(number), found)
            elif isinstance(key, str) and text is not None:
                alike = self.is_equal(text.length, len(key)), self.is_equal(text.kind, 1)
                with builder.if_then(builder.and_(*alike)):
                    same = cgutils.true_bit
                    for at, byte in enumerate(key.encode()):
                        letter = builder.load(builder.gep(text.data, [INT(at)]))
                        same = builder.and_(same, self.is_equal(letter, byte))
                    builder.store(builder.select(same, INT(number), builder.load(found)), found)
        with self.unless(builder.icmp_signed(">=", builder.load(found), INT(0))):
            # Python's check forgives case and spaces, and names the choices.
            if text is None:
                status = self.judge(rule, name, type, value)
            else:
                encoding = NULL
                for width, label in _ENCODINGS.items():
                    encoding = builder.select(
                        self.is_equal(text.kind, width), self.text(label), encoding
                    )
                nbytes = builder.mul(text.length, builder.sext(text.kind, WORD))
                labels = self.text(rule), self.text(name), encoding
                status = self.invoke("check", *labels, text.data, nbytes)
            self.raise_for(status)
            builder.store(status, found)
        return builder.load(found)

    def settle(self, status: Any, local: str) -> None:
        """Finish a one-sided call on a ``local`` array, which the core may go on using."""
        builder = self.builder
        with self.unless(self.is_equal(status, OK)):
            in_use = builder.or_(self.is_equal(status, IN_PROGRESS), self.is_equal(status, RAISED))
            with builder.if_then(in_use):
                meminfo = self.array(local).meminfo
                self.checked("keep", self.handle("ctx"), self.integer("pe"), meminfo)
            self.raise_for(status)

    def completing(self, name: str, *arguments: Any) -> None:
        """Make a call that completes operations, and drop the arrays that were kept for those."""
        self.checked(name, *arguments)
        self.checked("let_go")
