import re
import tomllib

import pytest

from tests.release import surface

DOCS = [surface.ROOT / "README.md", *sorted((surface.ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def present():
    return surface.surface()


def test_nothing_that_was_released_is_removed_or_changed(present):
    assert sorted(surface.promised() - present) == []


def test_nothing_is_public_by_accident(present):
    assert sorted(present - surface.promised()) == [], "run: python -m tests.release.surface"


def test_every_setting_command_route_metric_and_code_is_documented(present):
    text = "\n".join(path.read_text() for path in DOCS)
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    words = set(re.findall(r"[\w-]+", code))
    paths = re.sub(r"\{\w+\}|\b[A-Z_]{2,}\b", "X", code)

    def documented(kind, first, *rest):
        if kind == "setting":
            return first.rpartition(".")[2] in words
        if kind == "command":
            return {first, *rest} <= words
        if kind in ("control", "reader"):
            return {*first.split("."), *rest} - {"(required)", "gives"} <= words
        if kind in ("route", "cloud-route"):
            path = re.sub(r"\{\w+\}", "X", rest[0])
            return path in paths or path.removeprefix("/identity") in paths
        return kind in ("python", "entry") or first in code

    assert [line for line in sorted(present) if not documented(*line.split())] == []


@pytest.mark.parametrize("page", DOCS, ids=lambda path: path.name)
def test_a_pages_links_lead_somewhere_and_its_toml_parses(page):
    text = page.read_text()
    for example in re.findall(r"```toml\n(.*?)```", text, re.DOTALL):
        assert tomllib.loads(example)
    prose = re.sub(r"```.*?```|`[^`]+`", "", text, flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        linked = page.parent / path if path else page
        assert linked.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
