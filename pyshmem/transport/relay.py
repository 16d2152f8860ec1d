"""Having another PE's progress thread make an access to its own heap.

Where MPI would send a message for each piece of a scattered access, this sends one each way.
"""

import threading
import time
from collections.abc import Callable
from typing import Any

from scoll.platform.libmpi import REPLY_TAG, REQUEST_TAG


class Relay:
    """``work(*arguments)`` runs on the PE that is asked."""

    def __init__(self, comm: Any, work: Callable[..., Any]) -> None:
        self._comm = comm
        self._work = work
        self._lock = threading.Lock()
        self._asked = 0

    def ask(self, pe: int, *arguments: Any) -> Any:
        """Return the result of the work on ``pe``."""
        with self._lock:
            self._asked += 1
            _until(self._comm.isend((self._asked, arguments), pe, REQUEST_TAG).Test)
            while True:  # an interrupted call may have left its reply behind
                message = _until(lambda: self._comm.improbe(pe, REPLY_TAG))
                number, result = message.recv()
                if number == self._asked:
                    break
        if isinstance(result, Exception):
            raise result
        return result

    def serve(self) -> None:
        """Do the work of a request that is known to have come."""
        from mpi4py import MPI

        status = MPI.Status()
        number, arguments = self._comm.recv(tag=REQUEST_TAG, status=status)
        try:
            result = self._work(*arguments)
        except Exception as error:
            result = error
        self._comm.send((number, result), status.Get_source(), REPLY_TAG)


def _until(look: Callable[[], Any]) -> Any:
    while not (found := look()):
        time.sleep(0)  # lets this PE's own progress thread answer others
    return found
