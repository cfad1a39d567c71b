import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gateway.config import ConfigError
from gateway.config.jsonc import MAX_DEPTH, parse
from gateway.config.source import MAX_FILE_BYTES, Source, decode_source

COMMENTED = """// Café
{ "mcpServers": { /* two
  lines */ "grep": { "command": "grep",
    "args": ["src/**/*.ts", "// TODO,]", "a \\"quoted\\" word", 1e+5,], },
}, }
"""
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=4),
    max_leaves=12,
)


def parsed(text):
    return parse(Source(Path("test.json"), text))


def walk(node):
    yield node
    for child in (*node.members.values(), *node.items):
        yield from walk(child)


@given(VALUES, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_json_and_each_span_in_it_read_as_the_standard_library_reads_them(value, indent, ascii_only):
    text = json.dumps(value, indent=indent, ensure_ascii=ascii_only)
    document = parsed(text)

    assert document.problems == ()
    assert document.root.span == (0, len(text))
    for node in walk(document.root):
        assert node.plain() == json.loads(text[slice(*node.span)], parse_int=str, parse_float=str)
        assert [json.loads(text[slice(*member.key)]) for member in node.members.values()] == [*node.members]


@given(st.integers(0, len(COMMENTED)), st.integers(0, 8), st.text('{}[],:"\\/*\n u0-e', max_size=4))
def test_a_damaged_file_fails_only_with_a_config_error(at, cut, inserted):
    with suppress(ConfigError):
        parsed(COMMENTED[:at] + inserted + COMMENTED[at + cut :])


def test_comments_are_kept_in_place():
    assert [COMMENTED[start:end] for start, end in parsed(COMMENTED).comments] == [
        "// Café",
        "/* two\n  lines */",
    ]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("bom", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_however_a_file_was_saved_it_reads_the_same_and_can_be_saved_back(encoding, bom, newline):
    data = (bom + COMMENTED.replace("\n", newline)).encode(encoding)
    source = decode_source(Path("test.json"), data)
    args = parse(source).root.members["mcpServers"].members["grep"].members["args"]

    assert args.plain() == ["src/**/*.ts", "// TODO,]", 'a "quoted" word', "1e+5"]
    assert source.line_at(args.span.start) == 4
    assert ("\ufeff" * source.has_bom + source.text).encode(source.encoding) == data


def test_invisible_spaces_from_a_web_page_are_blanks():
    assert parsed('\u00a0{\u200b"a":\u00a0true}').root.plain() == {"a": True}


@pytest.mark.parametrize(
    ("second_line", "cause"),
    [
        ("\u201cKEY\u201d: \u201chunter2\u201d", "curly quotes"),
        ('"KEY": "hunter2\u201d', "straight quote"),
        ("\"KEY\": 'hunter2'", "single quotes"),
        ('"KEY": hunter2', "without quotes"),
        ('"KEY": ${hunter2}', "without quotes"),
        ('"KEY": NaN', "without quotes"),
        ('"KEY": 1.2.3', "Expected a value"),
        ('hunter2: ""', "key in double quotes"),
        ('"hunter2" ""', "colon"),
        ('"KEY": "hunter2"\n"NEXT": ""', "comma is missing"),
        ('"KEY": "say "hunter2""', "quote inside a string"),
        ('"KEY": "",,', "key in double quotes"),
        ('"KEY": "C:\\Users\\hunter2"', "double each backslash"),
        ('"KEY": "C:\\\\hunter2\\"', "not closed"),
        ('"KEY": "hunter2\\ud83d"', "half of a character"),
        ('"KEY": "hunter2", "KEY": ""', "duplicate key, also on line 2"),
        ("# hunter2", "Use //"),
        ("/* hunter2", "never closed"),
        ("```hunter2", "Markdown"),
        ("\x1b[1mhunter2", "colour codes"),
        ("}}}} hunter2", "extra }"),
    ],
)
def test_a_syntax_error_gives_its_line_and_cause_but_no_text(refuse, second_line, cause):
    error = refuse('{"mcpServers": {"s": {"command": "x", "env": {\n' + second_line + "\n}}}}")

    assert [problem.line for problem in error.problems] == [2]
    assert cause in str(error)
    assert "hunter2" not in str(error)


def test_a_missing_brace_is_reported_where_it_was_opened(refuse):
    assert "line 2: limits: the { here is never closed" in str(refuse('{\n"limits": {\n\n'))


def test_a_legacy_code_page_is_not_guessed(refuse):
    error = refuse('{\r\n"mcpServers": {"Café": {"command": "x"}}}'.encode("cp1252"))

    assert "line 2: this line is not valid UTF-8" in str(error)


@pytest.mark.parametrize(("encoding", "damage"), [("utf-8", b"\xff"), ("utf-16-be", b"\xdc\x00")])
def test_a_byte_order_mark_does_not_shift_the_line_of_a_bad_character(refuse, encoding, damage):
    error = refuse("\ufeff{\n\n".encode(encoding) + damage + "\n\n}".encode(encoding))

    assert f"line 3: this line is not valid {encoding.upper()} text" in str(error)


def test_the_size_limit(load, refuse):
    assert load("{}".ljust(MAX_FILE_BYTES)).servers == {}
    assert "limit of 16 MiB" in str(refuse("{}".ljust(MAX_FILE_BYTES + 1)))


def test_the_nesting_limit(refuse):
    assert len(list(walk(parsed("[" * MAX_DEPTH + "]" * MAX_DEPTH).root))) == MAX_DEPTH
    assert "more than 64 deep" in str(refuse("[" * 100_000))
