"""The manual: its code runs, its links lead somewhere, and its generated parts are current.

Every Python block runs on 4 PEs. One that does not call ``init`` runs after the tutorial's first
block. One with the comment ``# fails with TEXT`` has to end its job with that text on stderr.
"""

import inspect
import re
import runpy

import pytest

import pyshmem
from pyshmem import config
from tests import jobs

DOCS = jobs.ROOT / "docs"
PAGES = sorted([*jobs.ROOT.glob("*.md"), *DOCS.glob("*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FAILS = re.compile(r"# fails with (.+)")

# One job runs them all, since some MPIs take longer to start than the blocks do to run.
IN_TURN = """
import pyshmem

for place, code in {programs!r}.items():
    exec(compile(code, place, "exec"), dict(__name__="__main__"))
    while pyshmem.query_initialized():
        pyshmem.finalize()
    print("ran", place, flush=True)
"""


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(page):
    """Map the place of each Python block of a page to its code."""
    text = read(page)
    return {
        f"{page.name}:{len(text[: match.start()].splitlines()) + 1}": match[2]
        for match in FENCED.finditer(text)
        if match[1] in ("python", "py")
    }


PRELUDE = next(iter(blocks(DOCS / "tutorial.md").values()))
PROGRAMS = {
    place: code if re.search(r"\.init(_thread)?\(", code) else PRELUDE + code
    for page in PAGES
    for place, code in blocks(page).items()
}
FAILING = [place for place, code in PROGRAMS.items() if FAILS.search(code)]


@pytest.mark.parametrize("hosts", [None, (2, 2)], ids=["one node", "2+2"])
def test_code_runs(hosts):
    programs = {place: code for place, code in PROGRAMS.items() if place not in FAILING}
    whole_lines = {"PYTHONUNBUFFERED": None}
    job = jobs.script(IN_TURN.format(programs=programs), 4, env=whole_lines, hosts=hosts)
    assert job.returncode == 0, job.stderr
    assert all(place in job.stdout for place in programs), job.stdout
    printed = re.search(r"# on 4 PEs: (.+)", read(jobs.ROOT / "README.md"))[1]
    assert printed in job.stdout


@pytest.mark.parametrize("place", FAILING)
def test_mistake_fails_as_described(place):
    job = jobs.script(PROGRAMS[place], 4)
    assert job.returncode != 0
    # A traceback quotes the comment, which must not count.
    assert FAILS.search(PROGRAMS[place])[1] in FAILS.sub("", job.stderr), job.stderr


def test_component_serves_broadcasts(tmp_path):
    (code,) = [code for code in blocks(DOCS / "components.md").values() if "class Tiny" in code]
    (tmp_path / "scoll_tiny.py").write_text(code)
    info = tmp_path / "scoll_tiny-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: scoll-tiny\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[scoll.components]\ntiny = scoll_tiny:Tiny\n")
    use = """
assert pyshmem.TEAM_WORLD.components()["broadcast"] == "tiny"
for length in (3, 3000):
    assert (pyshmem.bcast(np.arange(length) + me, 1) == np.arange(length) + 1).all()
"""
    job = jobs.script(PRELUDE + use, 3, env={"PYTHONPATH": tmp_path})
    assert job.returncode == 0, job.stderr


def anchors(page):
    headings = re.findall(r"^#+ (.+)", FENCED.sub("", read(page)), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", FENCED.sub("", read(page)))
    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((path, anchor))
    assert not broken


def test_readme_lists_every_page():
    readme = read(jobs.ROOT / "README.md")
    assert [page.name for page in DOCS.glob("*.md") if f"(docs/{page.name})" not in readme] == []


def test_generated_pages_are_current():
    pages = runpy.run_path(str(DOCS / "generate.py"))["pages"]()
    stale = [page.name for page, text in pages.items() if read(page) != text]
    assert not stale, "build, then run python docs/generate.py"


def test_reference_has_every_function_and_class():
    described = set(re.findall(r"^(?:###|\|) `(\w+)", read(DOCS / "api.md"), re.MULTILINE))
    public = {name for name, _ in inspect.getmembers(pyshmem, callable) if name[0] != "_"}
    assert public - described == set()


def test_table_has_every_parameter():
    listed = set(re.findall(r"^\| `(\w+)`", read(DOCS / "components.md"), re.MULTILINE))
    assert {param.name for param in config.parameters()} - listed == set()


def test_pages_name_only_parameters_that_exist():
    named = {name for page in PAGES for name in re.findall(r"\bSCOLL_[A-Z_]+", read(page))}
    known = {param.name for param in config.parameters()}
    assert {name for name in named - known if not name.startswith("SCOLL_TINY_")} == set()
