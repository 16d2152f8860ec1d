"""The functions that generated code calls, with the types that their .pxd files declare.

The code refers to them by name and never by address, so that it can be cached for later jobs.
"""

import ctypes
import re
from importlib.resources import files

from llvmlite import binding, ir

from pyshmem.arguments.handles import table_address
from pyshmem.numba import support

VERSION = 1
INT, WORD, DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
POINTER = ir.IntType(8).as_pointer()

FUNCTIONS: dict[str, tuple[str, ir.FunctionType]] = {}  # each one's symbol and type

_SCALARS = {"int": INT, "bint": INT, "double": DOUBLE, "object": POINTER}


def _add(name: str, parameters: str, address: int) -> None:
    types = [
        POINTER if "*" in parameter else _SCALARS.get(parameter.split()[0], WORD)
        for parameter in parameters.split(",")
        if parameter
    ]
    FUNCTIONS[name] = f"pyshmem_{name}", ir.FunctionType(INT, types)
    binding.add_symbol(f"pyshmem_{name}", address)


def _add_table() -> None:
    text = files("pyshmem.core").joinpath("table.pxd").read_text("utf-8")
    before, _, struct = text.partition("cdef struct Table:")
    function = r"int \(\*(\w+)\)\((.*?)\)"
    typedefs = dict(re.findall(function, before))
    entries = re.findall(rf"^    (?:{function}|([A-Z]\w+) (\w+)$)", struct, re.MULTILINE)
    addresses = (ctypes.c_size_t * len(entries)).from_address(table_address(VERSION) + 8)
    for (name, parameters, typedef, field), address in zip(entries, addresses, strict=True):
        _add(name or field, typedefs.get(typedef, parameters), address)


def _add_support() -> None:
    text = files("pyshmem.numba").joinpath("support.pxd").read_text("utf-8")
    for name, parameters in re.findall(r"cdef int (\w+)\((.*?)\)", text):
        _add(name, parameters, support.ADDRESSES[name])


_add_table()
_add_support()
