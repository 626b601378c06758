"""The commands in the README and the guides run as written."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.servers import ROOT
from tests.support.service import FAIRSP, Api

GUIDES = sorted(path for path in (ROOT / "docs/guides").glob("*.md") if path.stem != "setting-up")
PAGES = [ROOT / "README.md", ROOT / "docs/api.md", ROOT / "docs/console-and-client.md", *GUIDES]
PROGRAMS = {"sh": ["bash", "-e", "-c"], "python": [sys.executable, "-c"]}
EXPECTED = {
    "README": ["not_met"],
    "lending": ["0.68 of the male rate", "The alternative is fairer", "is met"],
    "monitoring": ["'income' is out of its range", "Exit code 3"],
    "collecting": ['"width":0.06'],
}
STOPPED_ON_PURPOSE = {("console-and-client", "datasets"): 1}
assert EXPECTED.keys() <= {page.stem for page in PAGES}


def blocks(page):
    """Without the README's first, which starts the service."""
    found = re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.S)
    return [(language, code) for language, code in found if not code.startswith("make run")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_its_commands_run(service, page, tmp_path):
    key = service.new_key(f"guide {page.stem}")
    settings = {"FAIRSP_URL": service.url, "FAIRSP_API_KEY": key, "COLUMNS": "200"}
    settings["PATH"] = f"{FAIRSP.parent}{os.pathsep}{os.environ['PATH']}"
    assert blocks(page)
    printed = ""
    for language, code in blocks(ROOT / "docs/guides/setting-up.md") + blocks(page):
        ran = subprocess.run(
            [*PROGRAMS[language], code],
            cwd=tmp_path,
            env=os.environ | settings,
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, f"{code}\n{ran.stdout}\n{ran.stderr}"
        printed += ran.stdout
    api = Api(service.url, key)
    for kind in ("datasets", "jobs"):
        started = api.get(f"/v1/{kind}").json()["items"]
        ended = [api.ended(work, kind) for work in started]
        errors = [work["error"] for work in ended if work["error"]]
        assert len(errors) == STOPPED_ON_PURPOSE.get((page.stem, kind), 0), errors
    assert [text for text in EXPECTED.get(page.stem, []) if text not in printed] == []


def test_every_link_in_the_docs_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    links = [
        (page, path, anchor)
        for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text())
    ]
    assert links
    broken = []
    for page, path, anchor in links:
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append((page.name, path, anchor))
    assert broken == []
