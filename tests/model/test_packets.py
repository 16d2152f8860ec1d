"""Check the order, completion and credits of packets in every interleaving, with spin."""

import shutil

import pytest

from tests.model import checker

pytestmark = pytest.mark.skipif(not shutil.which("spin"), reason="spin is not installed")

AS_BUILT = {"CALLS": 3, "CREDIT": 2, "ASK_AT": 1, "SERVE": 1}


@pytest.mark.parametrize("changes", [{}, {"ASK_AT": 2}], ids=["as built", "asking at the last"])
def test_order_quiet_and_credits_hold(tmp_path, changes):
    assert checker.proves(checker.report(tmp_path, "packets.pml", AS_BUILT | changes))


@pytest.mark.parametrize("fault", [{"ASK_AT": 3}, {"SERVE": 0}], ids=["late asking", "no serving"])
def test_the_check_finds_the_deadlock_of_a_wrong_protocol(tmp_path, fault):
    text = checker.report(tmp_path, "packets.pml", AS_BUILT | fault)
    assert "pan:1: invalid end state" in text
