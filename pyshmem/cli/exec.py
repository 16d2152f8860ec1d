"""Start a container runtime or other wrapper as a rank.

It goes between the launcher and the wrapper, and moves the launcher's socket to descriptor 3:
mpiexec -n 4 pyshmem exec -- podman run IMAGE python script.py
"""

import argparse
import os
import signal
import sys

from pyshmem.errors import LaunchError
from pyshmem.startup import guards, launcher_env

_DESCRIPTOR = 3  # podman can pass on only those that directly follow stderr

# The beginnings of the names that a rank needs and that podman would leave outside.
_NEEDED = (
    *("PMI_", "PMIX_", "MPI_LOCAL", "OMPI_", "SLURM_STEP_NUM_"),
    *("SHMEM_", "SCOLL", "PYSHMEM_"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s -- COMMAND [ARGUMENT ...]"
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def main(options: argparse.Namespace) -> int:
    words = options.words[1:] if options.words[:1] == ["--"] else options.words
    if not words or not words[0]:
        raise LaunchError("name a command, as in: pyshmem exec -- podman run ...")
    guards.check_descriptor()
    moved = _move_socket()
    if os.path.basename(words[0]) in ("podman", "podman-hpc"):
        words = _for_podman(words, moved)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and that is inherited
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(words[0], words)
    except OSError as error:
        print(f"pyshmem exec: cannot run {words[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


def _move_socket() -> bool:
    """Put the launcher's socket at descriptor 3, and tell whether there is one."""
    if not launcher_env.pmi_socket():
        return False
    descriptor = int(os.environ["PMI_FD"])
    if descriptor != _DESCRIPTOR:
        os.dup2(descriptor, _DESCRIPTOR, inheritable=True)
        os.close(descriptor)
    os.environ["PMI_FD"] = str(_DESCRIPTOR)
    return True


def _for_podman(words: list[str], has_socket: bool) -> list[str]:
    """Add podman's options for the socket and the variables. The user's come later, and win."""
    after = next((i + 1 for i, word in enumerate(words) if word in ("run", "exec")), None)
    if after is None:
        return words
    added = ["--preserve-fds=1"] if has_socket else []
    added += [f"--env={name}" for name in sorted(os.environ) if name.startswith(_NEEDED)]
    return words[:after] + added + words[after:]
