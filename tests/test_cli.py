"""``pyshmem exec``, ``pyshmem info``, and what every command refuses."""

import os
import re
import sys

import pytest

from pyshmem import cli, config
from scoll import selection
from tests import jobs, launcher

EXEC = [*jobs.PYSHMEM, "exec", "--"]
HELLO = [sys.executable, "-c", "import pyshmem; pyshmem.init(); print(f'of {pyshmem.n_pes()};')"]
hydra_only = pytest.mark.skipif(launcher.kind().startswith("openmpi"), reason="it has no PMI_FD")

ONLY_3 = "import os, sys; os.closerange(4, 1024); os.execv(sys.argv[1], sys.argv[1:])"


@hydra_only
def test_a_wrapper_that_passes_on_only_descriptor_3_needs_exec():
    wrapped = [sys.executable, "-c", ONLY_3, *HELLO]
    without = jobs.call([*launcher.command(2), *wrapped])
    assert without.returncode != 0
    assert re.search(r"LaunchError: PMI_FD=\d+ is not an open .*pyshmem exec --", without.stderr)
    cured = jobs.call([*launcher.command(2), *EXEC, *wrapped])
    assert (cured.returncode, cured.stdout.count("of 2;")) == (0, 2), cured.stderr


def test_exec_without_a_launcher_only_runs_the_command():
    shell = 'printf "%s|" "$@" "${PMI_FD-none}"; yes | head -c 1; exit 5'
    result = jobs.call([*EXEC, "sh", "-c", shell, "sh", "a b", "--", "run", "-h"])
    assert (result.returncode, result.stdout, result.stderr) == (5, "a b|--|run|-h|none|y", "")


def test_exec_of_a_missing_command_ends_as_a_shell_would():
    result = jobs.call([*EXEC, "no-such-command"])
    assert result.returncode == 127
    assert "cannot run no-such-command" in result.stderr


def test_info_shows_the_mpi_the_components_and_where_each_value_came_from(tmp_path):
    site = tmp_path / "site.toml"
    site.write_text(
        '[parameters]\nshmem_symmetric_size = "2k"\nscoll_mpi_priority = 1\n'
        '[environment]\nOF_SITE = "site"\nOF_BOTH = "site"'
    )
    env = {"PYSHMEM_CONFIG": site, "OMPI_MCA_scoll_mpi_priority": 95, "OF_BOTH": "user"}
    result = jobs.call([*jobs.PYSHMEM, "info"], env)
    assert result.returncode == 0, result.stderr
    lines = [re.split(r"\s{2,}", line.strip()) for line in result.stdout.splitlines()]
    rows = {line[0]: line[1:] for line in lines}
    vendor = {"mpich": "MPICH", "intel": "Intel MPI"}.get(launcher.kind(), "Open MPI")
    assert rows["MPI"][0].startswith(vendor)
    assert os.path.samefile(rows["launcher"][0], launcher.mpiexec())
    assert rows["SHMEM_SYMMETRIC_SIZE"][:2] == ["2048", str(site)]
    assert rows["SCOLL_MPI_PRIORITY"][:2] == ["95", "environment, OMPI_MCA_scoll_mpi_priority"]
    assert rows["SHMEM_DEBUG"][:2] == ["off", "default"]
    assert (rows["OF_SITE"], rows["OF_BOTH"]) == (["site", str(site)], ["user", "environment"])
    assert rows["mpi"][0] == "95"
    assert {component.name for component in selection.components()} <= set(rows)
    assert all(rows[param.name][2] == param.help for param in config.parameters())


def test_info_without_an_mpi_says_so_and_shows_the_rest():
    result = jobs.call([*jobs.PYSHMEM, "info"], {"MPI4PY_LIBMPI": "/no/libmpi.so"})
    assert "mpi4py finds no MPI library" in result.stdout, result.stderr
    assert "SHMEM_SYMMETRIC_SIZE" in result.stdout


@pytest.mark.parametrize(
    ("words", "env", "message"),
    [
        ("run -n 2", {}, "name a script"),
        ("run missing.py", {}, "there is no script missing.py"),
        ("run python x.py", {}, "starts Python itself"),
        ("run -n 0 -m this", {}, "-n: '0' is not a whole number from 1"),
        ("run -n 99999999999 -m this", {}, "is not a whole number from 1 to 1000000"),
        ("run --heap lots -m this", {}, "--heap 'lots': expected a size"),
        ("run --monitor /no/folder/file -m this", {}, "a folder that exists"),
        ("run -x NOT_SET -m this", {}, "that variable is not set"),
        ("run -x a;b=1 -m this", {}, "expected NAME or NAME=VALUE"),
        ("run --hostfile /no/file -m this", {}, "cannot read the host file /no/file"),
        ("run -n 3 --hosts a:2 -m this", {}, "3 PEs do not fit the 2 slots of --hosts"),
        ("run -n 3 -m this", {"LSB_HOSTS": "a a"}, "the 2 slots of the LSF allocation"),
        ("run -m this", {"SCOLL_MPI_PRIORTY": "1"}, "did you mean SCOLL_MPI_PRIORITY"),
        ("run --scoll smm -m this", {}, "smm"),
        ("info", {"SHMEM_DEBUG": "maybe"}, "SHMEM_DEBUG='maybe' (environment)"),
        ("exec --", {}, "name a command"),
        ("exec -- false", {"PMI_FD": "999"}, "PMI_FD=999 is not an open socket"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(words, env, message, monkeypatch, capsys):
    monkeypatch.setattr(os, "environ", os.environ | env)
    assert cli.main(words.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
