"""The library's own Python threads. They never end a wait, so they do not rule out a deadlock."""

import contextlib
import threading
from collections.abc import Iterator

IDENTS: set[int] = set()


@contextlib.contextmanager
def registered() -> Iterator[None]:
    """Count the calling thread as one of the library's during the block."""
    IDENTS.add(threading.get_ident())
    try:
        yield
    finally:
        IDENTS.remove(threading.get_ident())
