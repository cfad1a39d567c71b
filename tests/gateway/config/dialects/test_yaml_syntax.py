from pathlib import Path

import pytest

from gateway.config import ConfigError
from gateway.config.dialects.yaml_syntax import MAX_CHARACTERS, parse
from gateway.config.source import Source

DOUBLING = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
DEEPENING = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(70))


def read(text):
    return parse(Source(Path("config.yaml"), text))


def test_values_stay_as_they_are_written():
    values = read("a: [3.10, 007, no, on, 2026-01-02, 12:30, 'true', !!str null, true, null]").root.plain()
    assert values == {"a": ["3.10", "007", "no", "on", "2026-01-02", "12:30", "true", "null", True, None]}


def test_aliases_and_merges_are_written_out():
    text = "%YAML 1.1\n---\na: &a {x: 1, y: 1}\nb: &b {x: 2, z: 2}\nc:\n  y: 3\n  <<: [*a, *b]\nd: *b\n---\n"
    values = read(text).root.plain()
    assert (values["c"], values["d"]) == ({"x": "1", "y": "3", "z": "2"}, {"x": "2", "z": "2"})


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \t\n"])
def test_lines_are_kept_whatever_ends_or_indents_them(ending):
    document = read(ending.join(["# caf\xe9", "a:", "\xa0\xa0b: 1", "\xa0\xa0c:\xa02", "  b: 3", ""]))
    assert document.problem(("a", "c"), "").line == 4
    assert [(p.line, p.message) for p in document.problems] == [
        (5, "duplicate key, also on line 3. Remove one.")
    ]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: 1\nb: @hunter2", "line 2: not valid YAML"),
        ("a: \x01hunter2", "not valid YAML"),
        ("a: !!python/name:os.hunter2 ''", "tags are not read"),
        ("a: *hunter2", "no anchor is defined"),
        ("a: &a [*a]", "no anchor is defined"),
        ("a: {{hunter2}}", "a key must be plain text"),
        ("a: 1\n---\nb: 2", "line 3: a second YAML document"),
        ("a: " + "[" * 100, "more than 64 deep"),
        (DEEPENING, "more than 64 deep"),
        (DOUBLING, "aliases expand to over the limit"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 11}]", "aliases expand to over the limit"),
        ("#" * (MAX_CHARACTERS + 1), "over the limit of 1 MiB for YAML"),
    ],
    ids=lambda text: text[:30],
)
def test_a_fault_is_named_and_no_value_is_quoted(text, said):
    with pytest.raises(ConfigError, match=said) as caught:
        read(text)
    assert "hunter2" not in str(caught.value)
