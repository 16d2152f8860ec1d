"""``pyshmem run``: real jobs on this machine and on namespace hosts."""

import json
import os
import pty
import re
import shlex
import signal
import sys
import time
from pathlib import Path

import pytest

from tests import jobs, launcher

RUN = [*jobs.PYSHMEM, "run"]
LSF = {"LSB_JOBID": "1", "LSB_MCPU_HOSTS": "hosta 2 hostb 1 "}
ARGUMENTS = [
    *["two words", "it's", '"quoted"', "", ":", "$HOME", "`id`;*", "a\\b\nc", "é"],
    *["--mca", "a", "b", "-n", "9", "--", "--dry-run", "--help"],
]

DESCRIBE = """
import json, os, socket, sys
from mpi4py import MPI

names = "SHMEM_SYMMETRIC_SIZE", "SCOLL", "PYSHMEM_MONITOR", "OF_SITE", "OF_USER", "OF_SHELL"
row = socket.gethostname(), sys.prefix, os.getcwd(), sys.argv[1:], [*map(os.environ.get, names)]
if rows := MPI.COMM_WORLD.gather(row):
    print(json.dumps(rows))
"""

# Each PE leaves a file when it is ready and one for each signal, and ends at the last of argv.
LISTEN = """
import os, pathlib, signal, sys, time

folder, last = pathlib.Path(sys.argv[1]), sys.argv[2]
rank = os.environ.get("PMI_RANK") or os.environ["OMPI_COMM_WORLD_RANK"]
def note(number, frame):
    with open(folder / f"{signal.Signals(number).name}.{rank}", "a") as file:
        file.write("x")
for name in "SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2":
    signal.signal(getattr(signal, name), note)
(folder / f"ready.{rank}").write_text(str(os.getpid()))
while len(list(folder.glob(last + ".*"))) < 2:
    time.sleep(0.01)
time.sleep(0.1)
"""
SIGNALS = ["SIGUSR1", "SIGUSR2", "SIGINT", "SIGTERM"]
EACH_ONCE = {f"{name}.{rank}": "x" for name in SIGNALS for rank in (0, 1)}


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "it did not happen within 30 s"
        time.sleep(0.01)


def wait_for_both(folder, name):
    wait_for(lambda: sum(bool(path.read_text()) for path in folder.glob(f"{name}.*")) == 2)


def received(folder):
    return {path.name: path.read_text() for path in folder.glob("SIG*")}


def running(pid):
    try:
        return "(zombie)" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.fixture
def describe(tmp_path):
    path = tmp_path / "my script's.py"
    path.write_text(DESCRIBE)
    return path


def rows_of(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return json.loads(result.stdout)


def test_more_pes_than_cores_get_the_arguments_and_settings(describe, tmp_path):
    options = ["--heap", "64M", "--scoll", "^sm", "--monitor", tmp_path / "a b.json"]
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    result = jobs.call([*one_core, *RUN, "-n", 3, *options, describe, *ARGUMENTS])
    settings = ["64M", "^sm", str(tmp_path / "a b.json"), None, None, None]
    assert [row[1:] for row in rows_of(result)] == [
        [sys.prefix, os.getcwd(), ARGUMENTS, settings]
    ] * 3


def test_hosts_reached_by_ssh_get_the_same_interpreter_and_settings(describe, tmp_path):
    (tmp_path / "site.toml").write_text('[environment]\nOF_SITE = "a b"')
    options = ["--hosts", "hostb:1,hosta:2", "--heap", "1G", "-x", "OF_USER=it's"]
    env = {"OF_SHELL": "a\nb"}
    env |= {"PYSHMEM_CONFIG": tmp_path / "site.toml", "SCOLL": "mpi"}
    result = jobs.on_head([*RUN, *options, describe, *ARGUMENTS], env, real=["sshd"])
    rest = [sys.prefix, os.getcwd(), ARGUMENTS, ["1G", "mpi", None, "a b", "it's", "a\nb"]]
    assert rows_of(result) == [[host, *rest] for host in ("hostb", "hosta", "hosta")]
    assert result.survivors == []


@pytest.mark.parametrize("mapping", [None, ":oversubscribe", "Core:OVERSUBSCRIBE"])
def test_hosts_get_their_counts_of_pes_even_beyond_their_cores(mapping):
    if mapping and launcher.kind() != "openmpi5":
        pytest.skip("the setting is Open MPI 5's")
    code = "import os; os.write(1, f'{os.uname().nodename} '.encode())"
    one_core = ["taskset", "-c", min(os.sched_getaffinity(0))]
    many = os.cpu_count() + 2 if os.cpu_count() < 8 else 4
    command = [*one_core, *RUN, "--hosts", f"hosta:{many},hostb:2", "-c", code]
    result = jobs.on_head(command, {"PRTE_MCA_rmaps_default_mapping_policy": mapping})
    assert sorted(result.stdout.split()) == ["hosta"] * many + ["hostb"] * 2, result.stderr


@pytest.mark.parametrize(
    "outer",
    [
        {},
        {"SLURM_STEP_ID": 0, "SLURM_PTY_PORT": 1, "PMI_FD": 9, "PMI_RANK": 0, "PMI_SIZE": 4},
        {"SLURM_STEP_ID": 0, "SLURM_PTY_PORT": 1, "PMIX_NAMESPACE": "slurm.1", "PMIX_RANK": 0},
    ],
    ids=["sbatch", "srun --pty with pmi2", "srun --pty with pmix"],
)
def test_under_slurms_variables_the_job_runs_with_the_users_settings(outer, tmp_path):
    own = {"PMIX_MCA_gds": "hash", "OMPI_MCA_orte_tmpdir_base": str(tmp_path), "PMI_DEBUG": "0"}
    code = f"""
import json, os
from mpi4py import MPI

if rows := MPI.COMM_WORLD.gather([os.getenv(name) for name in {[*own, "PSM3_DEVICES"]}]):
    print(json.dumps(rows))
"""
    env = {"SLURM_PROCID": 0, "PSM3_DEVICES": None} | outer | own
    result = jobs.call([*RUN, "-n", 2, "-c", code], env)
    assert rows_of(result) == [[*own.values(), "self,shm"]] * 2


def test_an_lsf_allocation_gives_the_hosts_and_is_entered_by_blaunch(describe):
    result = jobs.on_head([*RUN, describe], LSF)
    assert [row[0] for row in rows_of(result)] == ["hosta", "hosta", "hostb"]
    assert sorted(result.launches) == ["blaunch hosta", "blaunch hostb"]


@pytest.mark.parametrize(
    ("options", "env"),
    [(["--hosts", "hosta,nohost,hostb"], {}), ([], LSF | {"LSB_MCPU_HOSTS": "hosta 1 nohost 1"})],
    ids=["ssh", "blaunch"],
)
def test_a_failed_launch_leaves_no_process(options, env, describe):
    result = jobs.on_head([*RUN, *options, describe], env, timeout=30)
    assert result.returncode != 0
    assert any(line.endswith(" nohost") for line in result.launches)
    assert result.survivors == []


@pytest.mark.skipif(launcher.kind() == "intel", reason="it calls blaunch once for all hosts")
def test_a_failed_launch_ends_an_agent_that_is_still_connecting(tmp_path, describe):
    agent = tmp_path / "blaunch"
    agent.write_text(
        '#!/bin/sh\ncase "$*" in *hosta\\ *) exec sleep 99;; esac\nsleep 0.2; exit 9\n'
    )
    agent.chmod(0o755)
    command = ["sh", "-c", f'PATH={tmp_path}:$PATH exec "$@"', "sh", *RUN, describe]
    result = jobs.on_head(command, LSF, timeout=30)
    assert result.returncode != 0
    assert result.survivors == []


def test_the_status_is_that_of_the_job():
    assert jobs.call([*RUN, "-n", 2, "-c", "raise SystemExit(7)"]).returncode == 7


def test_the_launcher_is_that_of_the_library_whatever_path_has_first(tmp_path):
    (tmp_path / "mpiexec").write_text("#!/bin/sh\necho 'some other MPI'\n")
    (tmp_path / "mpiexec").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    result = jobs.call([*RUN, "--dry-run", "-m", "this"], {"PATH": path})
    words = [word for word in shlex.split(result.stdout) if "=" not in word]
    assert os.path.samefile(words[0], launcher.mpiexec())
    assert words[words.index("-n") + 1] == str(len(os.sched_getaffinity(0)))


def test_a_dry_run_runs_nothing_and_prints_what_a_shell_can_run(tmp_path):
    code = "import os, sys; open(sys.argv[1], 'a').write(os.environ['SHMEM_SYMMETRIC_SIZE'])"
    output = tmp_path / "it's here"
    printed = jobs.call([*RUN, "--dry-run", "-n", 2, "--heap", "1 G", "-c", code, output])
    assert not output.exists()
    assert jobs.call(["sh", "-c", printed.stdout]).returncode == 0
    assert output.read_text() == "1 G1 G"


@pytest.mark.parametrize("typed", [False, True], ids=["batch script", "shell of srun --pty"])
def test_a_slurm_allocation_gives_the_hosts_and_the_size(typed, tmp_path):
    (tmp_path / "srun").symlink_to("/bin/false")
    env = {"SLURM_JOB_NODELIST": "n[09-10],gpu", "SLURM_TASKS_PER_NODE": "4(x2),1"}
    env["PATH"] = f"{tmp_path}:{os.environ['PATH']}"
    if typed:
        env |= {"SLURM_STEP_NODELIST": env["SLURM_JOB_NODELIST"], "SLURM_JOB_NODELIST": "n[01-99]"}
        env |= {
            "SLURM_STEP_ID": 0,
            "SLURM_STEP_NUM_TASKS": 9,
            "SLURM_PROCID": 0,
            "SLURM_PTY_PORT": 1,
        }
    printed = jobs.call([*RUN, "--dry-run", "-m", "this"], env).stdout
    assert ("SLURM_OVERLAP=1" in printed) == typed
    if launcher.kind() == "intel":
        assert re.findall(r"-n (\d) -host (\w+)", printed) == [
            ("4", "n09"),
            ("4", "n10"),
            ("1", "gpu"),
        ]
    else:
        assert re.search(r" n09:4,n10:4,gpu:1 .*-n 9 ", printed)
    assert ("-launcher slurm" in printed) != launcher.kind().startswith("openmpi")


def test_each_signal_reaches_each_pe_once(tmp_path):
    job = jobs.start([*RUN, "-n", 2, "-c", LISTEN, tmp_path, SIGNALS[-1]])
    try:
        wait_for_both(tmp_path, "ready")
        for name in SIGNALS:
            job.send_signal(getattr(signal, name))
            wait_for_both(tmp_path, name)
    finally:
        result = jobs.finish(job, 20)
    assert (result.returncode, received(tmp_path)) == (0, EACH_ONCE), result.stderr


@pytest.mark.parametrize("agent", ["sshd", "slurm"])
def test_each_signal_reaches_each_pe_once_across_hosts(agent, tmp_path):
    sender = f"""
        both() {{ until [ -s {tmp_path}/$1.0 -a -s {tmp_path}/$1.1 ]; do sleep 0.02; done; }}
        "$@" & both ready
        for name in {" ".join(SIGNALS)}; do kill -${{name#SIG}} $!; both $name; done
        wait $!
    """
    job = [*RUN, "--hosts", "hosta,hostb", "-c", LISTEN, tmp_path, SIGNALS[-1]]
    allocation = ["salloc", "--nodes=2"] if agent == "slurm" else []
    result = jobs.on_head([*allocation, "sh", "-c", sender, "sh", *job], real=[agent])
    assert (result.returncode, received(tmp_path)) == (0, EACH_ONCE), result.stderr
    assert result.survivors == []


def test_ctrl_c_at_a_terminal_reaches_each_pe_once(tmp_path):
    keyboard, terminal = pty.openpty()
    job = [*RUN, "-n", 2, "-c", LISTEN, tmp_path, "SIGINT"]
    # The first terminal that a session's leader opens becomes the one that controls it.
    process = jobs.start(["sh", "-c", f'exec "$@" <{os.ttyname(terminal)}', "sh", *job])
    try:
        wait_for_both(tmp_path, "ready")
        os.write(keyboard, b"\x03")
    finally:
        result = jobs.finish(process, 20)
        os.close(keyboard)
        os.close(terminal)
    assert (result.returncode, received(tmp_path)) == (0, {"SIGINT.0": "x", "SIGINT.1": "x"})


def test_a_second_interrupt_ends_pes_that_outlast_the_first(tmp_path):
    job = jobs.start([*RUN, "-n", 2, "-c", LISTEN, tmp_path, "never"])
    try:
        for name in ("ready", "SIGINT"):
            wait_for_both(tmp_path, name)
            job.send_signal(signal.SIGINT)
    finally:
        result = jobs.finish(job, 20)
    assert result.returncode == 130
    wait_for(lambda: not any(running(path.read_text()) for path in tmp_path.glob("ready.*")))


def test_term_ends_a_launch_that_hangs(tmp_path, describe):
    agent = tmp_path / "blaunch"
    agent.write_text(f"#!/bin/sh\ntouch {tmp_path}/called; exec sleep 99\n")
    agent.chmod(0o755)
    sender = f"""
        PATH={tmp_path}:$PATH "$@" &
        until [ -e {tmp_path}/called ]; do sleep 0.02; done; kill $!; wait $!
    """
    env = LSF | {"PYSHMEM_SLOW_START": 0.3}
    result = jobs.on_head(["sh", "-c", sender, "sh", *RUN, describe], env, timeout=30)
    assert result.returncode != 0
    assert result.survivors == []


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_that_no_pe_handles_ends_them_all(name, tmp_path):
    code = f"import os, time; print(1, file=open(f'{tmp_path}/ready.{{os.getpid()}}', 'w')); "
    job = jobs.start([*RUN, "-n", 2, "-c", code + "time.sleep(40)"])
    try:
        wait_for_both(tmp_path, "ready")
        job.send_signal(getattr(signal, name))
    finally:
        result = jobs.finish(job, 20)
    assert result.returncode != 0
    assert ("KeyboardInterrupt" in result.stderr) == (name == "SIGINT")
    wait_for(lambda: not any(running(path.suffix[1:]) for path in tmp_path.iterdir()))


@pytest.mark.parametrize("env", [{}, {"SLURM_PTY_PORT": 1}], ids=["plain", "at srun --pty"])
def test_under_another_launcher_it_refuses_to_start_a_job_for_each_rank(env):
    result = jobs.run(["-m", "pyshmem", "run", "-c", "print('ran')"], 2, env)
    assert result.returncode != 0
    assert "was itself started 2 times" in result.stderr
    assert "ran\n" not in result.stdout
