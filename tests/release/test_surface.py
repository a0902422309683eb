import ast
import re
import tomllib

import pytest

from tests.release import surface
from tests.release.surface_python import HANDED_OVER
from tests.release.surface_records import sources

DOCS = [surface.ROOT / "README.md", *sorted((surface.ROOT / "docs").glob("*.md"))]
MARKS = {"(required)", "gives", ""}


@pytest.fixture(scope="module")
def present():
    return surface.surface()


def test_nothing_that_was_released_is_removed_or_changed(present):
    assert sorted(surface.promised() - present) == []


def test_nothing_is_public_by_accident(present):
    assert sorted(present - surface.promised()) == [], "run: python -m tests.release.surface"


def test_no_built_in_builds_what_a_stranger_is_only_handed():
    built = set()
    for path, nodes in sources("capabilities", "adapters", "plugins", "cloud", "conformance"):
        imported = {
            each.asname or each.name: f"{node.module}.{each.name}"
            for node in nodes
            if isinstance(node, ast.ImportFrom)
            for each in node.names
        }
        for node in (each.func for each in nodes if isinstance(each, ast.Call)):
            if not getattr(node, "attr", getattr(node, "id", ""))[:1].isupper():
                continue
            first, dot, rest = ast.unparse(node).partition(".")
            name = imported.get(first, first) + dot + rest
            if name in HANDED_OVER and "/".join(name.split(".")[:-1][:2]) + "/" not in str(path):
                built.add((name, path.name))
    assert built == set()


def test_every_setting_command_route_metric_and_code_is_documented(present):
    text = "\n".join(path.read_text() for path in DOCS)
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    words = set(re.findall(r"[\w-]+", code))
    paths = re.sub(r"\{\w+\}|\b[A-Z_]{2,}\b", "X", code)

    def documented(kind, first, *rest):
        if kind == "setting":
            return first.rpartition(".")[2] in words
        if kind == "command":
            return {first, *rest} <= words or any(each[0] == "#" for each in rest)
        if kind in ("control", "reader", "event", "tool"):
            return {*re.split(r"[ .:]", " ".join((first, *rest)))} <= words | MARKS
        if kind in ("route", "cloud-route"):
            path = re.sub(r"\{\w+\}", "X", rest[0])
            return path in paths or path.removeprefix("/identity") in paths
        if kind == "python" and re.fullmatch(r"onceward\.[a-z_]+\(.*", first):
            return re.split(r"[.(]", first)[1] in words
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
