"""Run a Python program on several PEs, through the launcher of the MPI that mpi4py loads.

Options go before the script. Whatever follows the script is the script's.
"""

import argparse
import os
import re
import shlex
import sys

from pyshmem import config
from pyshmem.diagnostics import recording
from pyshmem.errors import LaunchError
from pyshmem.launch import allocation, hostlist, launchers, supervisor
from pyshmem.startup import defaults, launcher_env
from scoll import selection

# Variables that describe this host, this shell or the launcher's own work, and so stay here.
_LOCAL = re.compile(
    "HOST|HOSTNAME|DISPLAY|TMPDIR|PWD|OLDPWD|SHLVL|_|KRB5CCNAME|(SSH|XDG|DBUS|SLURMD?|LSB|PBS)_.*"
    "|(OMPI_|PRTE_|PMIX_(?!MCA_)).*"  # Open MPI passes its own settings on by itself
)
# Under a scheduler, each host also has its own list of GPUs.
_GRANTED = re.compile(".*_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [options] (SCRIPT | -m MODULE | -c CODE) [ARGUMENT ...]"
    add = parser.add_argument
    add("-n", "-np", dest="n", metavar="N", help="PEs; by default one a slot, or a core here")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--hosts", metavar="LIST", help="such as a,b or a:4,b:2 or node[01-08]:4")
    where("--hostfile", metavar="FILE", help="a host a line, as a or a:4 or a slots=4")
    add("--heap", metavar="SIZE", help="symmetric heap of each PE, such as 2G")
    add("--scoll", metavar="NAMES", help=selection.COMPONENTS.help)
    add("--monitor", metavar="FILE", help="record the job's traffic in FILE")
    add("-x", metavar="NAME[=VALUE]", action="append", default=[], help="give each PE a variable")
    add("--stdin", metavar="PE", help="give the input to this PE instead of PE 0, as pdb needs")
    add("--tag-output", action="store_true", help="put the PE's number before each line")
    add("--dry-run", action="store_true", help="print the command, and run nothing")
    add("-m", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    add("-c", nargs=argparse.REMAINDER, help="run a string, as python -c does")
    add("script", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def main(options: argparse.Namespace) -> int:
    program = [sys.executable, *_python_arguments(options)]
    before = dict(os.environ)
    granted = allocation.current()
    _leave_outer_job()
    exported = _export(options)
    settings = config.read()  # one message now, not one from each PE
    site = config.site_file().environment
    defaults.apply(site)
    job = _with_streams(_job(options, granted), options)
    if settings[config.MONITOR] and (problem := recording.obstacle(settings[config.MONITOR])):
        origin = "--monitor" if options.monitor else config.MONITOR.name
        raise LaunchError(f"{origin}: cannot write {problem}")
    launcher = launchers.find()
    defaults.apply(defaults.for_job(len(job.places) > 1))  # the script may start MPI itself
    job = job._replace(variables=sorted({*_shared_variables(job), *site, *exported}))
    defaults.apply(launcher.environment(job))
    if not options.dry_run:
        return supervisor.Supervisor(launcher, job, settings[config.SLOW_START]).run(program)
    changed = {name: text for name, text in os.environ.items() if before.get(name) != text}
    assignments = [f"{name}={shlex.quote(text)}" for name, text in changed.items()]
    print(*assignments, shlex.join(launcher.command(job, program)))
    return 0


def _python_arguments(options: argparse.Namespace) -> list[str]:
    for flag, words in (("-m", options.m), ("-c", options.c)):
        if words:
            return [flag, *words, *options.script]  # argparse gives "--" and the rest to script
    words = options.script[1:] if options.script[:1] == ["--"] else options.script
    if not words:
        raise LaunchError("name a script, as in: pyshmem run -n 4 script.py")
    if not words[0].startswith("-") and not os.path.exists(words[0]):
        named_python = re.fullmatch(r"python[\d.]*", words[0])
        hint = "; leave it out, since pyshmem run starts Python itself" if named_python else ""
        raise LaunchError(f"there is no script {words[0]}{hint}")
    return words


def _leave_outer_job() -> None:
    """Refuse to be one of many ranks, each of which would start a whole job."""
    size, launcher = launcher_env.intended_size() or (1, "")
    if size > 1 and not launcher_env.belongs_to_ancestor():
        raise LaunchError(
            f"this command was itself started {size} times by {launcher}. "
            "Use either that launcher with python, or pyshmem run alone"
        )
    if "SLURM_STEP_ID" in os.environ:  # as under "srun --pty", whose step holds the CPUs
        os.environ.update(SLURM_OVERLAP="1", SLURM_CPU_BIND="none")
    launcher_env.forget()


def _export(options: argparse.Namespace) -> list[str]:
    """Put what the options set into the environment, and return the names given with ``-x``."""
    names = []
    for word in options.x:
        name, assigned, text = word.partition("=")
        if not _NAME.fullmatch(name):
            raise LaunchError(f"-x {word}: expected NAME or NAME=VALUE")
        if assigned:
            os.environ[name] = text
        elif name not in os.environ:
            raise LaunchError(f"-x {name}: that variable is not set")
        names.append(name)
    for flag, param, text in (
        ("--heap", config.SYMMETRIC_SIZE, options.heap),
        ("--scoll", selection.COMPONENTS, options.scoll),
        ("--monitor", config.MONITOR, options.monitor and str(recording.locate(options.monitor))),
    ):
        if text is not None:
            try:
                param.parse(text.strip())
            except ValueError as error:
                raise LaunchError(f"{flag} {text!r}: {error}") from None
            os.environ[param.name] = text
    return names


def _with_streams(job: launchers.Launch, options: argparse.Namespace) -> launchers.Launch:
    """Add what ``--stdin`` and ``--tag-output`` ask for."""
    if options.dry_run and (options.tag_output or options.stdin is not None):
        raise LaunchError("--dry-run cannot show --stdin or --tag-output: no one command does that")
    if options.stdin is not None:
        if not re.fullmatch(r"\s*[0-9]{1,9}\s*", options.stdin) or int(options.stdin) >= job.size:
            raise LaunchError(f"--stdin {options.stdin!r}: expected a PE from 0 to {job.size - 1}")
        job = job._replace(stdin=int(options.stdin))
        # The others may wait for as long as someone sits at the debugger's prompt.
        defaults.apply({config.LONG_WAIT.name: str(10**9)})
    return job._replace(tagged=options.tag_output)


def _shared_variables(job: launchers.Launch) -> list[str]:
    """Name the variables that mean the same on every host."""
    names = [name for name in os.environ if _NAME.fullmatch(name) and not _LOCAL.fullmatch(name)]
    return [name for name in names if not (job.scheduler and _GRANTED.fullmatch(name))]


def _job(options: argparse.Namespace, granted: allocation.Allocation | None) -> launchers.Launch:
    size = None if options.n is None else hostlist.count(options.n, "-n")
    if options.hosts is not None:
        hosts = hostlist.parse(options.hosts, "--hosts")
    elif options.hostfile is not None:
        hosts = hostlist.read(options.hostfile)
    elif granted:
        hosts = hostlist.Hosts(granted.slots, f"the {granted.scheduler} allocation", counted=True)
    else:
        return launchers.Launch(size or len(os.sched_getaffinity(0)), {}, None)
    places = hostlist.place(hosts, size)
    return launchers.Launch(sum(places.values()), places, granted and granted.scheduler)
