"""What every test shares."""


def pytest_terminal_summary(terminalreporter):
    """Never let the tests across hosts go missing in silence."""
    reasons = [report.longrepr[2] for report in terminalreporter.stats.get("skipped", [])]
    missed = [reason for reason in reasons if "namespace hosts" in reason]
    if missed:
        terminalreporter.write_line(f"{len(missed)} tests across hosts did not run. {missed[0]}")
