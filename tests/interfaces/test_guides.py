"""The commands in the README and the guides run as written."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.servers import ROOT
from tests.support.service import FAIRSP

GUIDES = sorted(path for path in (ROOT / "docs/guides").glob("*.md") if path.stem != "setting-up")
PAGES = [ROOT / "README.md", ROOT / "docs/api.md", ROOT / "docs/console-and-client.md", *GUIDES]
PROGRAMS = {"sh": ["bash", "-e", "-c"], "python": [sys.executable, "-c"]}
EXPECTED = {
    "README": ["not_met"],
    "lending": ["0.68 of the male rate", "The alternative is fairer", "is met"],
    "monitoring": ["'income' is out of its range", "Exit code 3"],
    "collecting": ['"width":0.06'],
}


def blocks(page):
    """Without the README's first, which starts the service."""
    found = re.findall(r"```(sh|python)\n(.*?)```", page.read_text(), re.S)
    return [(language, code) for language, code in found if not code.startswith("make run")]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_its_commands_run(service, page, tmp_path):
    key = service.run("keys", "create", "--project", f"guide {page.stem}").stdout.strip()
    own = {"FAIRSP_URL": service.url, "FAIRSP_API_KEY": key, "COLUMNS": "200"}
    own["PATH"] = f"{FAIRSP.parent}{os.pathsep}{os.environ['PATH']}"
    printed = ""
    for language, code in blocks(ROOT / "docs/guides/setting-up.md") + blocks(page):
        ran = subprocess.run(
            [*PROGRAMS[language], code],
            cwd=tmp_path,
            env=os.environ | own,
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, f"{code}\n{ran.stdout}\n{ran.stderr}"
        printed += ran.stdout
    assert '"status":"failed"' not in printed
    assert [text for text in EXPECTED.get(page.stem, []) if text not in printed] == []


def test_every_link_in_the_docs_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in headings}

    broken = []
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, path, anchor))
    assert broken == []
