"""``pyshmem run --stdin`` and ``--tag-output``, on this machine and on namespace hosts."""

import random
import re
import shlex

import pytest

from pyshmem.launch import launchers, tagging
from tests import jobs

RUN = [*jobs.PYSHMEM, "run"]
WHERE = pytest.mark.parametrize("across_hosts", [False, True], ids=["one node", "1+2"])

DEBUGGED = """
import pyshmem
pyshmem.init()
answer = pyshmem.my_pe()
if answer == 2:
    breakpoint()
print(f"sum {pyshmem.allreduce(answer)}\\n", end="")
"""

# Unbuffered pieces of lines, which alternate between the PEs. The last line has no end.
IN_PIECES = """
import os, pyshmem
pyshmem.init()
me = b"%d" % pyshmem.my_pe()
for piece in (me, b" " + me * 70000, b"\\n\\n", b" last " + me):
    os.write(1, piece)
    os.write(2, piece)
    pyshmem.barrier_all()
"""


def run(across_hosts, options, code, shell='exec "$@"'):
    where = ["--hosts", "hosta:1,hostb:2"] if across_hosts else ["-n", 3]
    command = ["sh", "-c", shell, "sh", *RUN, *where, *options, "-c", code]
    return jobs.on_head(command) if across_hosts else jobs.call(command)


@WHERE
@pytest.mark.parametrize("tag", ["", "[2] "], ids=["plain", "tagged"])
def test_pdb_works_on_the_chosen_pe(across_hosts, tag, tmp_path):
    """Nothing is typed until the prompt shows, and the input stays open to the end."""
    log = shlex.quote(str(tmp_path / "log"))
    shell = f"""
        see() {{ until grep -qs "$1" {log}; do sleep 0.05; done; }}
        (see Pdb; printf 'answer = 41\\np answer + 1\\nc\\n'; see ended) |
            ("$@" >{log}; echo "ended $?" >>{log})
    """
    result = run(across_hosts, ["--stdin", 2] + ["--tag-output"] * bool(tag), DEBUGGED, shell)
    output = (tmp_path / "log").read_text()
    assert "ended 0" in output and output.count("sum 42") == 3, result.stderr
    assert f"{tag}(Pdb) " in output and re.search(r"Pdb\) (\[2\] )?42", output)
    assert not across_hosts or result.survivors == []


def test_only_the_chosen_pe_gets_the_input_and_its_end():
    code = "import sys, pyshmem; pyshmem.init(); print(pyshmem.allgather(len(sys.stdin.read())))"
    result = run(False, ["--stdin", " 1"], code, 'printf abc | "$@"')
    assert (result.returncode, result.stdout.count("[0 3 0]")) == (0, 3), result


def test_a_breakpoint_without_input_ends_the_job():
    result = run(False, [], DEBUGGED)
    assert result.returncode == 1 and "pyshmem: PE 2 of 3" in result.stderr


@WHERE
def test_each_whole_line_has_its_pe(across_hosts):
    result = run(across_hosts, ["--tag-output"], IN_PIECES)
    assert result.returncode == 0, result.stderr
    for output in (result.stdout, result.stderr):
        for pe in "012":
            lines = [line[4:] for line in output.splitlines() if line.startswith(f"[{pe}] ")]
            assert lines == [f"{pe} {pe * 70000}", "", f" last {pe}"]
    assert len(result.stdout.splitlines()) == 9


def test_lines_are_whole_wherever_a_read_ends():
    stream = b"[1,3]<stdout>: a[1,10]<stdout>: \xff\r\nfrom the launcher\n[1,3]<stdout>: b\n"
    tag = launchers.Hydra("mpiexec", 5).tag(launchers.Launch(11, {}, None))
    for seed in range(50):
        joiner = tagging.LineJoiner(tag, 11, None)
        cuts = sorted(random.Random(seed).sample(range(len(stream)), 6))
        pieces = [stream[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        output = b"".join(map(joiner.feed, pieces)) + joiner.finish()
        assert output == b"[10] \xff\r\nfrom the launcher\n[ 3] ab\n"


@pytest.mark.parametrize("pe", ["3", "-1", "all", ""])
def test_stdin_must_name_a_pe(pe):
    result = run(False, [f"--stdin={pe}"], "pass")
    assert result.returncode == 2 and "expected a PE from 0 to 2" in result.stderr
