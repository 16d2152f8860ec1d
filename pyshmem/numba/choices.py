"""The names and enumerations that an argument may be, each with the number that the core takes."""

from pyshmem.constants import AMO, CMP, OP, SIGNAL
from pyshmem.core.conditions import SYMBOLS
from pyshmem.transport import atomic

INC = 99  # not an operation of the core's: an addition of one

CHOICES: dict[str, dict[str | int, int]] = {
    "amo": {op.value: getattr(atomic, op.name, INC) for op in AMO},
    "op": {op.value: index for index, op in enumerate(OP)},
    "sigop": {
        key: getattr(atomic, op.name) for op in SIGNAL for key in (op.value, op.name.lower())
    },
    "cmp": {
        key: outcomes
        for member, (outcomes, symbol) in zip(CMP, SYMBOLS.items(), strict=True)
        for key in (member.value, member.name.lower(), symbol)
    },
}
