"""The public names: shmem4py's signatures, the rest of OpenSHMEM 1.6, and their documentation."""

import ast
import enum
import inspect
import operator
import re
from pathlib import Path

import pytest

import pyshmem
from pyshmem import errors

LISTED = Path(__file__).with_name("shmem4py-api.txt").read_text()
FUNCTIONS = dict(re.findall(r"^([\w.]+)\((.*)\)(?: -> .*)?$", LISTED, re.MULTILINE))
ENUMS = dict(re.findall(r"^enum (\w+): ([A-Z_ ]+)", LISTED, re.MULTILINE))
CONSTANTS = re.search(r"^constants: (.*)", LISTED, re.MULTILINE)[1].split()
BEYOND = """
    query_initialized realloc team_ptr p g ibput ibget signal_add signal_set pe_quiet active_set
    sum_inscan sum_exscan empty_like zeros_like ones_like full_like Team.split_2d Team.from_comm
    Team.components Ctx.session_start Ctx.session_stop allreduce bcast allgather alltoallv remote
    reduce_scatter reduce_to scan argmin argmax gather scatter exchange bcast_object gather_object
    allgather_object
    atomic_add_at atomic_fetch_add_at atomic_min_at atomic_max_at put_at get_at""".split()  # noqa: SIM905


def find(name):
    return operator.attrgetter(name)(pyshmem)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_call_written_for_shmem4py_binds_the_same(name):
    """The listed parameters come first and unchanged, and any others are optional."""
    scope = {
        node.id: find(node.id)
        for node in ast.walk(ast.parse(f"lambda {FUNCTIONS[name]}: 0"))
        if isinstance(node, ast.Name) and node.id.isupper()
    }
    listed = inspect.signature(eval(f"lambda {FUNCTIONS[name]}: 0", scope)).parameters.values()
    ours = [p for p in inspect.signature(find(name)).parameters.values() if p.name != "self"]
    describe = operator.attrgetter("name", "kind", "default")
    assert list(map(describe, ours[: len(listed)])) == list(map(describe, listed))
    assert all(extra.default is not extra.empty for extra in ours[len(listed) :])


def test_the_whole_list_was_read():
    assert len(FUNCTIONS) + len(ENUMS) + 2 == len(LISTED.splitlines())


@pytest.mark.parametrize("name", ENUMS)
def test_enums(name):
    kind = find(name)
    assert issubclass(kind, enum.Enum)
    members = [kind[member] for member in ENUMS[name].split()]
    assert len(set(members)) == len(members)
    for member in members:
        assert find(f"{name}_{member.name}") is member
        if name in ("OP", "AMO"):
            assert member == member.name.lower()
        else:
            assert isinstance(member, int)


def test_a_star_import_brings_every_name():
    members = [f"{name}_{member}" for name in ENUMS for member in ENUMS[name].split()]
    names = {name.split(".")[0] for name in [*FUNCTIONS, *ENUMS, *members, *CONSTANTS, *BEYOND]}
    scope = {}
    exec("from pyshmem import *", scope)
    assert names - set(scope) == set()


def test_everything_public_has_a_docstring_and_annotations():
    lacking = []
    for name in {*dir(pyshmem), *FUNCTIONS, *BEYOND}:
        thing = find(name)
        if not callable(thing) or "__" in name:
            continue
        if not (thing.__doc__ or "").strip():
            lacking.append(f"{name}: docstring")
        if not inspect.isclass(thing):
            signature = inspect.signature(thing)
            notes = {key: p.annotation for key, p in signature.parameters.items() if key != "self"}
            notes["return"] = signature.return_annotation
            lacking += [f"{name}: {key}" for key, note in notes.items() if note is signature.empty]
    assert sorted(lacking) == []


def test_version_and_name_need_no_init():
    assert pyshmem.info_get_version() == (pyshmem.MAJOR_VERSION, pyshmem.MINOR_VERSION) == (1, 6)
    assert pyshmem.info_get_name() == pyshmem.VENDOR_STRING
    assert "pyshmem" in pyshmem.VENDOR_STRING


def test_every_named_exception_is_also_a_built_in_one():
    for name in set(errors.__all__) - {"ShmemError"}:
        kind = getattr(errors, name)
        assert issubclass(kind, errors.ShmemError)
        assert issubclass(kind, (ValueError, TypeError, RuntimeError, MemoryError))
