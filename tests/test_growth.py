"""What one PE does in a job of 100,000, and how news and verdicts cross a large one."""

import json
import pickle
import subprocess
import sys

import pytest

from pyshmem.diagnostics.survey import Plight, Survey
from pyshmem.runtime import spreading
from pyshmem.runtime.abort_notices import Exchange
from tests import jobs


@pytest.mark.parametrize("per_node", [1, 128])
def test_a_pe_of_100000_takes_little_memory(per_node):
    command = [sys.executable, "-m", "benchmarks.simulated", "100000", "--per-node", str(per_node)]
    job = subprocess.run(command, cwd=jobs.ROOT, capture_output=True, text=True, timeout=60)
    assert job.returncode == 0, job.stderr
    figures = json.loads(job.stdout)
    assert {"init", "split", "lock", "100 puts and quiet"} < set(figures)
    assert 0.8 < figures["finalize"]["MB"] < 10, figures  # two tables of PEs are the least


def spread(size, starters, statuses, stuck=()):
    """Pass a notice on until nothing is new. Return the exchanges, the hops and the most sent."""
    exchanges = {pe: Exchange(pe, size) for pe in starters}
    sent, hops = [0] * size, 0
    while True:
        for pe, exchange in exchanges.items():
            if not exchange.answered:
                exchange.answer(statuses.get(pe, 0))
        messages = [(pe, *news) for pe, exchange in exchanges.items() for news in exchange.news()]
        if not messages:
            return exchanges, hops, max(sent)
        hops += 1
        for speaker, pe, outcome in messages:
            sent[speaker] += 1
            if pe not in stuck:
                if pe not in exchanges:
                    exchanges[pe] = Exchange(pe, size)
                exchanges[pe].hear(speaker, outcome)


@pytest.mark.parametrize("size", [2, 16, 17, 300])
@pytest.mark.parametrize("everyone", [False, True])
def test_a_notice_brings_back_the_worst_status(size, everyone):
    starters = range(size) if everyone else [size // 2]
    exchanges, hops, most = spread(size, starters, {0: 2, size - 1: 3})
    assert len(exchanges) == size and hops <= 7 and most <= 5 * len(spreading.listeners(0, size))
    assert {exchange.outcome() for exchange in exchanges.values()} == {(3, size - 1, -1)}


@pytest.mark.parametrize("stuck", [0, 16, 49, 299])
def test_a_notice_gets_past_a_stuck_pe_and_names_it(stuck):
    exchanges, _, _ = spread(300, [50], {17: 4}, [stuck])
    assert set(exchanges) == set(range(300)) - {stuck}
    assert exchanges[50].outcome() == (4, 17, stuck)


def test_a_pe_of_100000_tells_few_others():
    assert len(set(spreading.listeners(5, 100_000))) == 61


TEAM = 1, 0
FLAG = Plight("wait_until", "a flag", "job.py:3", False, None)


def survey(peers, calls):
    """PEs with a peer wait in call 5 of the team of all. The others wait for a flag."""
    in_call = Plight("sync()", None, "job.py:5", False, (TEAM, len(peers), 5))
    parts = [
        Survey(pe, FLAG if peer < 0 else in_call, peer, {TEAM: calls.get(pe, 5)})
        for pe, peer in enumerate(peers)
    ]
    for part in parts[1:]:
        parts[0].add(part)
    return parts[0]


def test_a_long_chain_that_leads_to_an_absent_member_is_a_deadlock():
    n = 20_000
    whole = survey([*range(1, n), -1], {n - 1: 4})
    assert whole.is_deadlock(spans_nodes=True)
    assert len(pickle.dumps(whole)) < 13 * n
    rows = [line.split()[:4] for line in whole.verdict().splitlines()[2:]]
    assert rows == [["0-19998", "sync()", "PE", "19999"], ["19999", "wait_until", "a", "flag"]]


@pytest.mark.parametrize(
    "peers, calls",
    [([1, 2, 0], {}), ([1, 0, 3, -1], {3: 4}), ([1, -1, -1], {2: 4})],
    ids=["all have entered", "a circle beside an absent member", "the peer has left the call"],
)
def test_waits_that_a_slow_message_explains_are_no_deadlock(peers, calls):
    assert not survey(peers, calls).is_deadlock(spans_nodes=True)
