"""What every test shares: a run that skips a mass of its tests fails."""

from collections import Counter

import pytest

FEW = 25  # skips that never fail a run, so that any one file can be run anywhere


def _excess(config):
    """Describe the run's skips if they are too many; else return None."""
    stats = config.pluginmanager.getplugin("terminalreporter").stats
    skipped, passed = stats.get("skipped", []), stats.get("passed", [])
    # On the PEs of a job, many tests are for other numbers of PEs or of hosts.
    share = 0.5 if config.getoption("--with-mpi", False) else 0.08
    if len(skipped) <= max(FEW, share * (len(skipped) + len(passed))):
        return None
    reasons = Counter(report.longrepr[2] for report in skipped).most_common(3)
    listed = "".join(f"\n  {count} × {reason}" for reason, count in reasons)
    return f"FAILED: {len(skipped)} skipped tests beside {len(passed)} passed are too many:{listed}"


def pytest_sessionfinish(session):
    if session.exitstatus == pytest.ExitCode.OK and _excess(session.config):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if excess := _excess(config):
        terminalreporter.write_line(excess, red=True)
