"""Converting a number to an array's dtype, with the check that it fits."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types

from pyshmem.numba.emitter import Emitter

NUMBERS = (types.Number, types.Boolean)

_WIDE = ir.IntType(128)  # holds every signed and unsigned integer


def exactly(code: Emitter, name: str, value: Any, type: Any, wanted: Any) -> Any:
    """Return a number as a ``wanted``, or raise as Python does. Only a float may round it."""
    if type == wanted:
        return value
    builder = code.builder
    parts, part_type, fits = [value], type, cgutils.true_bit
    if isinstance(type, types.Complex):
        number = code.context.make_complex(builder, type, value)
        parts, part_type = [number.real, number.imag], type.underlying_float
        if not isinstance(wanted, types.Complex):
            fits = builder.fcmp_ordered("==", parts.pop(), number.imag.type(0))
    results = []
    for part in parts:
        convert = _to_float if isinstance(wanted, types.Float | types.Complex) else _to_integer
        result, part_fits = convert(
            code, part, part_type, getattr(wanted, "underlying_float", wanted)
        )
        results.append(result)
        fits = builder.and_(fits, part_fits)
    code.require(fits, f"fits {wanted}", name, type, value)
    if not isinstance(wanted, types.Complex):
        return results[0]
    return cgutils.make_anonymous_struct(builder, [*results, results[0].type(0)][:2])


def _to_float(code: Emitter, value: Any, type: Any, wanted: Any) -> tuple[Any, Any]:
    result = code.cast(value, type, wanted)
    if (type, wanted) != (types.float64, types.float32):
        return result, cgutils.true_bit

    def is_infinite(number: Any, width: int, exponent: int) -> Any:
        """Look at the bits, because ``fastmath`` would drop a comparison."""
        bits = code.builder.bitcast(number, ir.IntType(width))
        return code.is_equal(code.builder.shl(bits, bits.type(1)), -1 << width - exponent)

    overflows = is_infinite(result, 32, 8)
    return result, code.builder.icmp_unsigned("==", overflows, is_infinite(value, 64, 11))


def _to_integer(code: Emitter, value: Any, type: Any, wanted: Any) -> tuple[Any, Any]:
    builder = code.builder
    least, most = (0, 1) if wanted == types.boolean else (wanted.minval, wanted.maxval)
    result_type = code.context.get_value_type(wanted)
    if not isinstance(type, types.Float):
        wide = (builder.sext if getattr(type, "signed", False) else builder.zext)(value, _WIDE)
        offset = builder.sub(wide, _WIDE(least))
        fits = builder.icmp_unsigned("<=", offset, _WIDE(most - least))
        return builder.trunc(wide, result_type), fits
    real = code.cast(value, type, types.float64)
    in_range = builder.and_(
        builder.fcmp_ordered(">=", real, real.type(float(least))),
        builder.fcmp_ordered("<", real, real.type(float(most + 1))),
    )
    there, back = (builder.fptosi, builder.sitofp) if least else (builder.fptoui, builder.uitofp)
    result = there(builder.select(in_range, real, real.type(0)), result_type)
    return result, builder.fcmp_ordered("==", back(result, real.type), real)
