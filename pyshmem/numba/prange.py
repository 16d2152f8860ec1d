"""Carrying exceptions out of ``prange`` loops.

Numba drops an exception that one of its worker threads raises, and goes on after the loop. It has
no hook for this, so the function that generates the start of a loop is wrapped. Loops whose bodies
do not call pyshmem stay as they are.
"""

from typing import Any

from numba.parfors import parfor_lowering

from pyshmem.numba.emitter import Emitter
from pyshmem.numba.symbols import FUNCTIONS

_start_loop = parfor_lowering.call_parallel_gufunc


def _start_guarded_loop(lowerer: Any, body: Any, *rest: Any, **keywords: Any) -> None:
    symbol = FUNCTIONS["hold_status"][0]  # which every call needs
    if not any(function.name == symbol for function in body.library._final_module.functions):
        _start_loop(lowerer, body, *rest, **keywords)
        return
    code = Emitter(lowerer.context, lowerer.builder)
    code.checked("enter_loop")
    _start_loop(lowerer, body, *rest, **keywords)
    code.checked("leave_loop")


parfor_lowering.call_parallel_gufunc = _start_guarded_loop
