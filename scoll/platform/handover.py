"""Passing a file descriptor to processes that may not open this one's ``/proc/PID/fd``.

PEs in separate user or PID namespaces, as in containers, are such processes. The descriptor goes
over a Unix socket in the abstract namespace, which any process with the same network can reach.
So a peer gets it only if the kernel says that it is of this user, and it knows the token, which
travels by MPI and thus only inside the job.
"""

import contextlib
import hashlib
import hmac
import os
import socket
import struct
import threading

_PATIENCE = 30.0  # seconds for the other side to answer; a PE may be one of many on its core
_CREDENTIALS = struct.Struct("iII")  # struct ucred: process, user, group


class Handover:
    """A thread that gives ``descriptor`` to all who ask with ``token``, until ``withdraw``."""

    def __init__(self, descriptor: int, token: int) -> None:
        self._descriptor = descriptor
        self._token = token
        self._listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._listener.settimeout(None)  # whatever default the program has set
        self._listener.bind(address(token))
        self._listener.listen(socket.SOMAXCONN)
        self._thread = threading.Thread(target=self._serve, name="scoll-handover", daemon=True)
        self._thread.start()

    def withdraw(self) -> None:
        """End the thread and close the socket."""
        self._listener.shutdown(socket.SHUT_RDWR)  # which makes accept fail
        self._thread.join()
        self._listener.close()

    def _serve(self) -> None:
        while True:
            try:
                peer = self._listener.accept()[0]
            except OSError:
                return
            with peer, contextlib.suppress(OSError):  # a peer that has gone holds up no other
                peer.settimeout(_PATIENCE)
                if _same_user(peer) and hmac.compare_digest(peer.recv(9), self._token.to_bytes(8)):
                    socket.send_fds(peer, [b"1"], [self._descriptor])


def fetch(token: int) -> int:
    """Return a copy of the descriptor that is on offer for ``token``, or raise ``OSError``."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as owner:
        owner.settimeout(_PATIENCE)
        owner.connect(address(token))
        if not _same_user(owner):
            raise PermissionError("the process that offers the memory may be another user's")
        owner.send(token.to_bytes(8))
        descriptors = socket.recv_fds(owner, 1, 1)[1]
    if not descriptors:
        raise PermissionError("the process that offers the memory has refused this one")
    os.set_inheritable(descriptors[0], False)
    return descriptors[0]


def address(token: int) -> str:
    """Name the socket of an offer. Anyone can list these names, so it does not reveal the token."""
    return "\0scoll-" + hashlib.sha256(token.to_bytes(8)).hexdigest()[:32]


def _same_user(peer: socket.socket) -> bool:
    credentials = peer.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
    process, user, _ = _CREDENTIALS.unpack(credentials)
    if user != os.geteuid():
        return False
    with open("/proc/sys/kernel/overflowuid") as file:
        if user != int(file.read()):
            return True
    # All users that this user namespace does not map have that one number. The kernel still tells
    # them apart when asked whether a signal could be sent, if the process is visible from here.
    with contextlib.suppress(OSError):
        if process > 0:
            os.kill(process, 0)
            return True
    return False
