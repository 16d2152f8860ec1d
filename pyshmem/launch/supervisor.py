"""Running a launcher to its end, so that signals and failures have one meaning on every MPI."""

import contextlib
import ctypes
import os
import secrets
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from pyshmem.launch import processes, tagging
from pyshmem.launch.launchers import Launch, Launcher

_ENDING = {signal.SIGINT, signal.SIGTERM}
_WATCHED = {*_ENDING, signal.SIGUSR1, signal.SIGUSR2, signal.SIGCHLD}
_GRACE = 2.0  # seconds for a launcher to take its job down
_PR_SET_PDEATHSIG = 1
_SI_KERNEL = 0x80  # the origin of a key pressed at the terminal

# Launchers can be trusted to give their input only to PE 0. For another PE it goes through a named
# pipe on that PE's host: the PE makes the pipe, and a messenger fills it.
_READ_PIPE = "mkfifo -m 600 {path} || exit; exec <{path}; rm {path}"
_FILL_PIPE = """
exec 3<&0
until [ -p "$0" ] && [ -O "$0" ]; do sleep 0.05; done
trap 'kill $!; exit' HUP TERM
cat <&3 >"$0" &
wait  # with status 0, even if the PE ends before it has read everything
"""


class Supervisor:
    """One run of a job. A signal gets ``patience`` seconds to reach the PEs.

    What the launcher cannot deliver goes by a messenger: a second job, of one process a host.
    """

    def __init__(self, launcher: Launcher, job: Launch, patience: float) -> None:
        self._launcher = launcher
        self._job = job
        self._patience = patience
        token = secrets.token_hex(8)
        self._pe_mark = f"_PYSHMEM_JOB={token}"
        self._launch_mark = f"_PYSHMEM_LAUNCH={token}"
        self._pipe_path = f"/tmp/pyshmem-stdin-{token}"
        self._environment = os.environ | {"_PYSHMEM_LAUNCH": token}
        self._messengers: dict[subprocess.Popen[bytes], tuple[int, float]] = {}
        self._interrupts = 0
        # What makes the launcher end its job. One that does not forward TERM has it blocked.
        self._end_signal = signal.SIGTERM if signal.SIGTERM in launcher.forwards else signal.SIGHUP

    def run(self, program: Sequence[str]) -> int:
        """Run the job and return its status as a shell would."""
        signal.pthread_sigmask(signal.SIG_BLOCK, _WATCHED)
        for number in _WATCHED:  # one that lands on a thread of NumPy's is raised again on this one
            signal.signal(number, lambda caught, _: signal.raise_signal(caught))
        feeder = self._start_feeder()
        output = subprocess.PIPE if self._job.tagged else None
        mpiexec = subprocess.Popen(
            self._launcher.command(self._job, program, self._prelude()),
            env=self._environment,
            stdin=subprocess.DEVNULL if feeder else None,
            stdout=output,
            stderr=output,
            preexec_fn=self._prepare,
        )
        taggers = self._start_taggers(mpiexec)
        while mpiexec.poll() is None:
            caught = signal.sigtimedwait(_WATCHED, 0.5)
            if caught and caught.si_signo != signal.SIGCHLD:
                self._forward(caught, mpiexec)
            self._check_messengers(mpiexec)
            if feeder and feeder.poll() and mpiexec.poll() is None:  # the PE would wait for ever
                print("pyshmem run: --stdin cannot reach its PE", file=sys.stderr)
                self._stop(mpiexec)
        for messenger in filter(None, [*self._messengers, feeder]):
            self._stop(messenger)
        # Hydra exits with 0 when a second Ctrl-C aborts its job.
        status = -signal.SIGINT if self._interrupts > 1 else mpiexec.returncode
        if status:
            self._end_helpers()
        for tagger in taggers:
            tagger.join()
        return status if status >= 0 else 128 - status

    def _prelude(self) -> str:
        """Return the shell commands that each PE runs before it becomes the program."""
        pe = self._job.stdin or 0
        own_input = _READ_PIPE.format(path=self._pipe_path) if pe else ":"
        # Hydra would give the others a pipe that never ends, on which a breakpoint hangs.
        chosen = f'[ "${self._launcher.rank_variable}" = {pe} ]'
        return f"export {self._pe_mark}; if {chosen}; then {own_input}; else exec </dev/null; fi"

    def _start_feeder(self) -> subprocess.Popen[bytes] | None:
        """Start the messenger for standard input, if that is not for PE 0."""
        if not self._job.stdin:
            return None
        host_of_pe = [host for host, count in self._job.places.items() for _ in range(count)]
        hosts = host_of_pe[self._job.stdin :][:1]
        return self._start_messenger(hosts, ["/bin/sh", "-c", _FILL_PIPE, self._pipe_path], None)

    def _start_taggers(self, mpiexec: subprocess.Popen[bytes]) -> list[threading.Thread]:
        taggers, tag = [], self._launcher.tag(self._job)
        for source, target in ((mpiexec.stdout, 1), (mpiexec.stderr, 2)):
            if source is not None:
                joiner = tagging.LineJoiner(tag, self._job.size, self._job.stdin)
                taggers.append(threading.Thread(target=tagging.copy, args=(source, target, joiner)))
                taggers[-1].start()
        return taggers

    def _end_helpers(self) -> None:
        """End what a failed launcher left here, such as an ssh that is still trying its host."""
        for pid in processes.marked(self._launch_mark):
            processes.send(pid, signal.SIGKILL)

    def _prepare(self) -> None:
        """In a launcher's process: end with the supervisor, and block what it cannot pass on.

        A terminal, ``timeout`` and some schedulers send their signal to the launcher as well.
        """
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(self._end_signal))
        signal.signal(self._end_signal, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, _ENDING - self._launcher.forwards)

    def _forward(self, caught: signal.struct_siginfo, mpiexec: subprocess.Popen[bytes]) -> None:
        number = caught.si_signo
        self._interrupts += number == signal.SIGINT
        if number in self._launcher.forwards:
            if caught.si_code != _SI_KERNEL:  # Ctrl-C has reached the launcher as well
                mpiexec.send_signal(number)
        elif self._interrupts > 1:
            self._stop(mpiexec)
        else:
            deadline = time.monotonic() + self._patience
            command = [sys.executable, "-m", processes.__name__, self._pe_mark, str(number)]
            messenger = self._start_messenger(list(self._job.places), command, subprocess.DEVNULL)
            self._messengers[messenger] = number, deadline

    def _start_messenger(
        self, hosts: list[str], command: list[str], stdin: int | None
    ) -> subprocess.Popen[bytes]:
        """Run ``command`` once on each of ``hosts``, or here if there are none."""
        if hosts:
            places = dict.fromkeys(hosts, 1)
            job = Launch(len(hosts), places, self._job.scheduler, self._job.variables)
            command = self._launcher.command(job, command)
        return subprocess.Popen(
            command,
            env=self._environment | {"SLURM_OVERLAP": "1"},
            stdin=stdin,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            preexec_fn=self._prepare,
        )

    def _check_messengers(self, mpiexec: subprocess.Popen[bytes]) -> None:
        for messenger, (number, deadline) in list(self._messengers.items()):
            if messenger.poll() is None and time.monotonic() < deadline:
                continue
            del self._messengers[messenger]
            messenger.kill()
            if messenger.wait():  # a host is out of reach, or its PEs have not started
                name = signal.Signals(number).name
                print(f"pyshmem run: {name} did not reach every host's PEs", file=sys.stderr)
                if number in _ENDING:
                    self._stop(mpiexec)

    def _stop(self, launcher: subprocess.Popen[bytes]) -> None:
        """End a launcher. Open MPI's does not obey for as long as a host has not answered."""
        launcher.send_signal(self._end_signal)
        with contextlib.suppress(subprocess.TimeoutExpired):
            launcher.wait(_GRACE)
        launcher.kill()
        launcher.wait()
