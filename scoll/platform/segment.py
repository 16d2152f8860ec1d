"""Shared memory without a name: a memfd that peers open through ``/proc``, or get by a socket.

It is not bound by the size of ``/dev/shm``, and goes away with the last process that maps it.
"""

import contextlib
import ctypes
import mmap
import os
import resource
import struct
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from scoll.platform.handover import Handover

_FORMAT = 1
_HEADER = struct.Struct("qqq")  # format, token, owner
_PROT_NONE, _MAP_FIXED, _MAP_NORESERVE, _MFD_CLOEXEC = 0, 0x10, 0x4000, 1

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_ssize_t
_libc.mmap.argtypes = [ctypes.c_size_t] * 2 + [ctypes.c_int] * 3 + [ctypes.c_long]
_libc.memfd_create.argtypes = [ctypes.c_char_p, ctypes.c_uint]  # conda-forge's os module lacks it
_libc.munmap.argtypes = [ctypes.c_size_t] * 2
_libc.madvise.argtypes = [ctypes.c_size_t] * 2 + [ctypes.c_int]


class Ticket(NamedTuple):
    """What another process needs to attach to a segment."""

    owner: int  # the process that made the segment
    descriptor: int  # of the segment, in that process
    token: int  # a random number, which only the job knows


class MappedRange:
    """The addresses from ``start`` to ``end``, which are unmapped when this object dies."""

    def __init__(self, start: int, end: int) -> None:
        self.start, self.end = start, end

    def __del__(self, unmap: object = _libc.munmap) -> None:
        if self.start < self.end:
            unmap(self.start, self.end - self.start)  # type: ignore[operator]


class Segment:
    """``size`` zeroed bytes from ``address``, a multiple of ``align``. Pages come on first touch.

    The memory stays mapped for as long as this object lives. Without a descriptor it is private.
    """

    def __init__(self, size: int, align: int = mmap.PAGESIZE, descriptor: int = -1) -> None:
        self.size = size
        self.descriptor = descriptor
        self.ticket = Ticket(0, -1, 0)
        self._mappings: list[MappedRange] = []
        self._offer: Handover | None = None
        try:
            anonymous = mmap.MAP_ANONYMOUS | _MAP_NORESERVE
            start = _map(0, size + align, _PROT_NONE, mmap.MAP_PRIVATE | anonymous, -1, 0)
            self._mappings.append(MappedRange(start, start + size + align))
            self.address = start + -start % align
            flags = mmap.MAP_SHARED | _MAP_FIXED | (anonymous if descriptor < 0 else 0)
            offset = 0 if descriptor < 0 else align  # the header comes first
            _map(self.address, size, mmap.PROT_READ | mmap.PROT_WRITE, flags, descriptor, offset)
        except OSError:
            self.seal()
            raise

    @classmethod
    def create(cls, size: int, align: int = mmap.PAGESIZE) -> Segment:
        """Make a segment that others can attach to, with its ``ticket``, until ``seal``."""
        limit = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        if limit != resource.RLIM_INFINITY and align + size > limit:  # or the kernel sends SIGXFSZ
            raise OSError(f"shared memory counts as a file, and ulimit -f allows {limit:,} bytes")
        token = int.from_bytes(os.urandom(7))
        descriptor = _checked(_libc.memfd_create(_name(token).encode(), _MFD_CLOEXEC))
        segment = cls(size, align, descriptor)
        os.ftruncate(descriptor, align + size)
        os.pwrite(descriptor, _HEADER.pack(_FORMAT, token, os.getpid()), 0)
        segment.ticket = Ticket(os.getpid(), descriptor, token)
        return segment

    @classmethod
    def attach(cls, ticket: Ticket, size: int, align: int = mmap.PAGESIZE) -> Segment:
        """Map the segment of another process, or raise ``OSError``."""
        descriptor = _open(ticket)
        if os.pread(descriptor, _HEADER.size, 0) != _HEADER.pack(
            _FORMAT, ticket.token, ticket.owner
        ):
            os.close(descriptor)
            raise OSError("the segment has the header of another version or job")
        segment = cls(size, align, descriptor)
        segment.ticket = ticket
        return segment

    def offer(self) -> None:
        """Until ``withdraw``, let in also the peers that cannot open this process's descriptors."""
        from scoll.platform import handover  # few jobs need it, and its imports are slow

        self._offer = handover.Handover(self.descriptor, self.ticket.token)

    def withdraw(self) -> None:
        """End the ``offer``, if there is one."""
        if self._offer:
            self._offer.withdraw()
            self._offer = None

    def seal(self) -> None:
        """Close the descriptor, so that no more peers can attach. The mapping stays."""
        self.withdraw()
        if self.descriptor >= 0:
            os.close(self.descriptor)
            self.descriptor = -1

    def committed(self) -> int:
        """Return the bytes that have pages, if the descriptor can tell."""
        return 512 * os.fstat(self.descriptor).st_blocks if self.descriptor >= 0 else 0

    def advise(self, address: int, nbytes: int, advice: int) -> bool:
        """Call ``madvise`` on whole pages, and tell whether it worked."""
        return not _libc.madvise(address, nbytes, advice)

    def split_off(self, start: int, end: int) -> MappedRange:
        """Return some whole pages, which can then outlive the rest. Go in ascending order."""
        rest = self._mappings[-1]
        last, rest.end = rest.end, start
        self._mappings += [MappedRange(start, end), MappedRange(end, last)]
        return self._mappings[-2]

    def __del__(self) -> None:
        self.seal()


def _open(ticket: Ticket) -> int:
    path = f"/proc/{ticket.owner}/fd/{ticket.descriptor}"
    with contextlib.suppress(OSError):
        # In another container these numbers may name any file, which must not even be opened.
        if os.readlink(path).startswith(f"/memfd:{_name(ticket.token)}"):
            return os.open(path, os.O_RDWR)
    from scoll.platform import handover

    return handover.fetch(ticket.token)


def _name(token: int) -> str:
    return f"pyshmem-{token:014x}"


def _map(*arguments: int) -> int:
    return _checked(_libc.mmap(*arguments))


def _checked(result: int) -> int:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
