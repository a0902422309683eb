"""TOML that would cost too much is refused, and all other TOML reads as the standard says."""

import tomllib

import pytest

from onceward import parse_toml
from tests.support.processes import onceward

LONG_KEY = "a." * 20_000 + "a"
COSTLY = {
    "key": (f"{LONG_KEY} = 1", "dotted parts"),
    "header": (f"[{LONG_KEY}]", "dotted parts"),
    "inline": (f"x = {{ {LONG_KEY} = 1 }}", "dotted parts"),
    "quoted": ("\"=\" . '#' . " * 10_000 + "a = 1", "dotted parts"),
    "after quotes": (
        f'x = {{ y = """a\\\\"""", z = \'\'\'"\'\'\'\', {LONG_KEY} = 1 }}',
        "dotted parts",
    ),
    "tables": ("".join(f"k{n}.a.b.c.d = 1\n" for n in range(80_000)), "more than 300,000"),
    "nested": ("x = " + "{ a.b.c.d = " * 100 + "1" + " }" * 100, "nested too deeply"),
    "lists": ("x = " + "[" * 5000, "nested too deeply"),
    "open string": ('x = "' + '\\"' * 100_000, "not valid TOML"),
    "number": ("x = " + "1" * 5000, "not valid TOML"),
}


@pytest.mark.parametrize(("text", "cause"), COSTLY.values(), ids=COSTLY)
def test_costly_text_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        parse_toml(text)


def test_dots_in_values_and_comments_are_not_counted():
    dots = "a." * 100
    text = (
        f'# it\'s {dots}\na = "\\"{dots}"\nb = \'{dots}\\\'\nc = """\n""{dots}\\\n""""\n'
        f"d = '''\n''{dots}'''\ne = [{'1.5, ' * 100}]\n\"{dots}\".f = 2027-01-31T10:00:00.5\n"
    )
    assert parse_toml(text) == tomllib.loads(text)


def test_a_command_refuses_a_long_key(tmp_path):
    config = tmp_path / "gateway.toml"
    config.write_text(f"{LONG_KEY} = 1")
    result = onceward("check", "-c", config)
    assert (result.returncode, result.stderr) == (
        1,
        f"{config}: a key has more than 16 dotted parts.\n",
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("b = \u201cx\u201d\n", "a curly quote"),
        ('b = "x\u201d\n', "a curly quote"),
        ('b = "x\u201d', "a curly quote"),
        ('b\xa0= "x"\n', "a no-break space"),
        ('b = "x"\u202f\r\n', "a no-break space"),
        ('\u200bb = "x"\n', "an invisible character"),
        ("```toml\n", "a Markdown fence"),
    ],
)
def test_a_character_that_only_looks_right_is_named_with_its_line(line, cause):
    with pytest.raises(ValueError, match=f"Line 2 has {cause}"):
        parse_toml('a = "\u201cfine\xa0here\u201d"\n' + line)


def test_old_mac_line_endings_are_named():
    with pytest.raises(ValueError, match="carriage return alone"):
        parse_toml("a = 1\rb = 2\r")
