"""Compiled code that waits long or ends its job, for the scripts of tests/test_numba.py."""

import ctypes

import numba

import pyshmem as sh

sleep = ctypes.CFUNCTYPE(ctypes.c_uint, ctypes.c_uint)(("sleep", ctypes.CDLL(None)))


@numba.njit(cache=True)
def stall(how, flag, lock):
    if how == "wait":
        sh.wait_until(flag, "eq", 1)
    elif how in ("sum", "max"):
        sh.allreduce(1.5, how)
    elif how == "exit":
        sh.pcontrol(0)
        sh.global_exit(7)
    while how == "test" and not sh.test(flag, "eq", 1):
        pass
    while how == "signal" and sh.signal_fetch(flag) == 0:
        pass
    while how == "lock" and sh.test_lock(lock):
        pass


@numba.njit(parallel=True)
def wait_for_a_worker(flag, seconds):
    for i in numba.prange(2):
        if i == 0:
            sh.wait_until(flag, "eq", 1)
        else:
            sleep(seconds)
            sh.signal_set(flag, 1, 0)
