"""Check the protocol of the sm component in every interleaving, with spin."""

import shutil

import pytest

from scoll.components.sm.ring import SLOTS, butterfly
from tests.model import checker

pytestmark = pytest.mark.skipif(not shutil.which("spin"), reason="spin is not installed")


def check(folder, members, radix, slots, steps, reach, sleeps=0, root_wakes=1):
    """Return the verifier's report. Who hears whom comes from the code itself."""
    plans = [butterfly(rank, members, radix) for rank in range(members)]
    hears = [0, 0]
    for rank, levels in enumerate(plans):
        for level, partners in enumerate(levels):
            hears[level] |= sum(1 << rank * members + other for other in partners)
    macros = {"N": members, "LEVELS": len(plans[0]), "SLOTS": slots, "STEPS": steps}
    macros |= {"REACH": reach, "HEARS0": hears[0], "HEARS1": hears[1]}
    macros |= {"SLEEPS": sleeps, "ROOT_WAKES": root_wakes}
    return checker.report(folder, "ring.pml", macros)


@pytest.mark.parametrize(
    ("members", "radix", "slots", "steps"),
    [(2, 8, SLOTS, SLOTS + 1), (3, 8, 3, 7), (3, 2, 3, 7)],
    ids=["a pair with the real slots", "one level", "two uneven levels"],
)
def test_no_slot_is_reused_early_and_nobody_is_left_waiting(tmp_path, members, radix, slots, steps):
    report = check(tmp_path, members, radix, slots, steps, reach=slots - 1)
    assert checker.proves(report)


def test_the_check_fails_if_a_member_may_write_one_step_further(tmp_path):
    report = check(tmp_path, 2, 8, SLOTS, SLOTS + 1, reach=SLOTS)
    assert "assertion violated" in report and "errors: 1" in report


@pytest.mark.parametrize(
    ("members", "steps"), [(2, 7), (3, 1)], ids=["a pair, for many steps", "two uneven levels"]
)
def test_members_that_sleep_are_always_woken(tmp_path, members, steps):
    assert checker.proves(check(tmp_path, members, 2, 3, steps, reach=2, sleeps=1))


def test_the_check_fails_if_a_root_does_not_wake_its_followers(tmp_path):
    report = check(tmp_path, 2, 8, 3, 1, reach=2, sleeps=1, root_wakes=0)
    assert "pan:1: invalid end state" in report
