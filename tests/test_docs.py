"""The Python in the README and the docs runs, each page in a process of its own."""

import re
from pathlib import Path

import pytest

from effcom_baselines import reference

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))


@pytest.mark.parametrize("page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name)
def test_examples_run(page, fresh_python):
    if "sb3" in code_of(page) or "stable_baselines3" in code_of(page):
        pytest.importorskip("stable_baselines3")
    assert fresh_python(code_of(page) + "\nprint('ran to the end')").endswith("ran to the end\n")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_generated_pages_are_current():
    stale = [name for name, text in reference.pages().items() if (ROOT / "docs" / name).read_text("utf-8") != text]
    assert stale == [], "run `make docs`"
