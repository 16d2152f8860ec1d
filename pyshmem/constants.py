"""The enumerations and constants of the specification."""

from enum import IntEnum, IntFlag, StrEnum

from pyshmem.version import __version__

__all__ = [
    "AMO",
    "AMO_ADD",
    "AMO_AND",
    "AMO_INC",
    "AMO_OR",
    "AMO_SET",
    "AMO_XOR",
    "CMP",
    "CMP_EQ",
    "CMP_GE",
    "CMP_GT",
    "CMP_LE",
    "CMP_LT",
    "CMP_NE",
    "CTX",
    "CTX_NOSTORE",
    "CTX_PRIVATE",
    "CTX_SERIALIZED",
    "CTX_SESSION_BATCH",
    "MAJOR_VERSION",
    "MALLOC",
    "MALLOC_ATOMICS_REMOTE",
    "MALLOC_SIGNAL_REMOTE",
    "MINOR_VERSION",
    "OP",
    "OP_AND",
    "OP_MAX",
    "OP_MIN",
    "OP_OR",
    "OP_PROD",
    "OP_SUM",
    "OP_XOR",
    "SIGNAL",
    "SIGNAL_ADD",
    "SIGNAL_SET",
    "THREAD",
    "THREAD_FUNNELED",
    "THREAD_MULTIPLE",
    "THREAD_SERIALIZED",
    "THREAD_SINGLE",
    "VENDOR_STRING",
]

MAJOR_VERSION = 1
MINOR_VERSION = 6
VENDOR_STRING = f"pyshmem {__version__}"


class THREAD(IntEnum):
    """Levels of thread support."""

    SINGLE = 0
    FUNNELED = 1
    SERIALIZED = 2
    MULTIPLE = 3


class CTX(IntFlag):
    """Promises about how a context will be used."""

    PRIVATE = 1
    SERIALIZED = 2
    NOSTORE = 4


class MALLOC(IntFlag):
    """Hints about how an allocation will be used."""

    ATOMICS_REMOTE = 1
    SIGNAL_REMOTE = 2


class AMO(StrEnum):
    """Atomic operations."""

    SET = "set"
    INC = "inc"
    ADD = "add"
    AND = "and"
    OR = "or"
    XOR = "xor"


class SIGNAL(IntEnum):
    """Ways to update a signal."""

    SET = 0
    ADD = 1


class OP(StrEnum):
    """Reductions."""

    AND = "and"
    OR = "or"
    XOR = "xor"
    MAX = "max"
    MIN = "min"
    SUM = "sum"
    PROD = "prod"


class CMP(IntEnum):
    """Comparisons. Their names (``"ge"``) and symbols (``">="``) serve as well."""

    EQ = 0
    NE = 1
    GT = 2
    LE = 3
    LT = 4
    GE = 5


THREAD_SINGLE, THREAD_FUNNELED, THREAD_SERIALIZED, THREAD_MULTIPLE = THREAD
CTX_PRIVATE, CTX_SERIALIZED, CTX_NOSTORE = CTX
CTX_SESSION_BATCH = 1
MALLOC_ATOMICS_REMOTE, MALLOC_SIGNAL_REMOTE = MALLOC
AMO_SET, AMO_INC, AMO_ADD, AMO_AND, AMO_OR, AMO_XOR = AMO
SIGNAL_SET, SIGNAL_ADD = SIGNAL
OP_AND, OP_OR, OP_XOR, OP_MAX, OP_MIN, OP_SUM, OP_PROD = OP
CMP_EQ, CMP_NE, CMP_GT, CMP_LE, CMP_LT, CMP_GE = CMP
