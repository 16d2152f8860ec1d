"""The framework, seen through components that a package registers by entry point."""

import numpy as np
import pytest
from harness import ME, NPES, WORLD, initialized, needs_peer, needs_threads
from plugins import EVENTS, UpperModule

import pyshmem
from pyshmem import TEAM_WORLD, errors
from scoll import selection


@pytest.fixture
def install(stopped, tmp_path, monkeypatch):
    def register(*points):
        folder = tmp_path / "plugins-1.0.dist-info"
        folder.mkdir()
        (folder / "METADATA").write_text("Name: plugins\nVersion: 1.0\n")
        (folder / "entry_points.txt").write_text("\n".join(["[scoll.components]", *points]))
        monkeypatch.syspath_prepend(tmp_path)
        selection.installed.cache_clear()

    EVENTS.clear()
    yield register
    selection.installed.cache_clear()


@pytest.fixture
def installed(install):
    install("upper = plugins:Upper", "lower = plugins:Lower")


def events():
    taken, EVENTS[:] = EVENTS[:], []
    return taken


def test_each_operation_goes_to_the_highest_module_that_serves_it(installed):
    with initialized(SCOLL="^upper,lower"):
        built_in = TEAM_WORLD.components()
    with initialized():
        assert TEAM_WORLD.components() == built_in | {"reduce": "upper", "broadcast": "lower"}
        target = np.full(NPES * NPES, -1)
        pyshmem.collect(target, np.full(ME, ME))
        assert target[target >= 0].tolist() == [pe for pe in range(NPES) for _ in range(pe)]
    assert events() == []


def test_modules_are_enabled_at_first_use_and_disabled_in_reverse(installed):
    with initialized():
        for order in (["upper", "lower"], ["lower", "upper"]):
            with TEAM_WORLD.split_strided() as team:
                assert events() == []
                for name in order * 2:
                    if name == "upper":
                        assert pyshmem.allreduce(np.int32(ME), "max", team) == NPES - 1
                    else:
                        assert pyshmem.bcast(ME, NPES - 1, team) == NPES - 1
                assert [e for e in events() if "able" in e] == [f"{n} enable" for n in order]
            assert events() == [f"{name} disable" for name in reversed(order)]
        pyshmem.bcast(1, 0)
    assert events() == ["lower enable", "lower broadcast", "lower disable"]


def test_a_call_is_passed_down_until_a_module_takes_it(installed):
    with initialized():
        for dtype, expected in [("f8", ["upper passes", "lower passes"]), ("i4", ["upper reduce"])]:
            target = np.full(6, -1, dtype)
            pyshmem.sum_reduce(target[::2], np.arange(3, dtype=dtype))
            assert target.tolist() == [0, -1, NPES, -1, 2 * NPES, -1]
            assert [event for event in events() if "enable" not in event] == expected


@needs_peer
@needs_threads
def test_a_started_call_does_not_block_in_a_module_that_does(installed):
    with initialized():
        for turn in range(2):  # the first also enables the module
            if ME:
                WORLD.Barrier()
            request = pyshmem.start(pyshmem.allreduce, np.full(2, turn + 1, "i4"))
            if ME == 0:
                assert not request.test()
                WORLD.Barrier()
            assert request.wait().tolist() == [(turn + 1) * NPES] * 2
        assert events() == ["upper enable", "upper reduce", "upper reduce"]


@needs_peer
def test_a_refusal_to_enable_on_one_member_reaches_all(installed, monkeypatch):
    def refuse(self):
        raise errors.ExhaustedError("no room")

    with initialized():
        with monkeypatch.context() as patch:
            if ME == 0:
                patch.setattr(UpperModule, "enable", refuse)
            with pytest.raises(errors.ExhaustedError):
                pyshmem.allreduce(np.ones(1, "i4"))
        assert events() == (["upper enable", "upper disable"] if ME else [])
        assert pyshmem.allreduce(np.ones(1, "i4")) == NPES


@needs_peer
def test_a_component_may_decline_a_group(installed):
    with initialized(), TEAM_WORLD.split_strided(NPES - 1, -1) as backwards:
        assert backwards.components()["reduce"] == "lower"


@pytest.mark.parametrize(
    "settings",
    [{"SCOLL_LOWER_PRIORITY": "121"}, {"SCOLL_UPPER_ENABLE": "0"}, {"SCOLL_UPPER_NP": "100"}],
)
def test_a_plug_in_has_the_usual_parameters(installed, settings):
    with initialized(**settings):
        assert TEAM_WORLD.components()["reduce"] == "lower"


@pytest.mark.parametrize("target", ["plugins:Missing", "builtins:dict"])
def test_a_plug_in_that_cannot_load_is_named(install, target):
    install(f"broken = {target}")
    with pytest.raises(errors.ConfigError, match=target):
        pyshmem.init()


def test_a_module_serves_the_operations_whose_results_differ(install):
    install("halves = plugins:Halves")
    x, last = np.arange(101.0), NPES - 1
    with initialized():
        share = pyshmem.scatter(x, last)
        assert np.array_equal(share, np.array_split(x, NPES)[ME])
        assert np.array_equal(pyshmem.reduce_scatter(x), NPES * share)
        assert np.array_equal(pyshmem.gather(share, last), x if last == ME else None)
        assert np.array_equal(pyshmem.reduce_to(x, last), NPES * x if last == ME else None)
    served = ["scatter", "reduce_scatter", "gather", "reduce_to"]
    assert events()[1:-1] == [f"halves {name}" for name in served]
