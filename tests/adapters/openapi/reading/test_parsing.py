import json

import pytest

from adapters.openapi.reading.document import BadDocument
from adapters.openapi.reading.parsing import MAX_NESTING, parse
from adapters.protocol import jsonrpc

HEAD = "openapi: 3.0.3\n"


def test_yaml_is_read_as_json_would_have_it():
    text = """
codes: [NO, on, yes, 2024-01-01, 12:30, 007, 1_000, "true", !!str 5, =]
values: [true, null, ~, 5, -1.50, 12345678901234567890123]
200: a number as a key
base: &base {a: 1, b: 2}
merged: {b: 3, <<: *base}
"""
    root = parse((HEAD + text).encode()).root
    assert root["codes"] == ["NO", "on", "yes", "2024-01-01", "12:30", "007", "1_000", "true", "5", "="]
    assert jsonrpc.encode(root["values"]) == b"[true,null,null,5,-1.50,12345678901234567890123]"
    assert (root["200"], root["merged"]) == ("a number as a key", {"a": 1, "b": 3})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize(
    "text",
    [
        '\r\n{\r\n\t"openapi": "3.1.0", "x": "é"}',
        "# Ours\r\n---\r\nopenapi: 3.1\r\nx: é\r\n",
        "{openapi: 3.1.0, x: é}",
    ],
)
def test_a_file_is_read_however_it_was_saved(text, encoding):
    assert parse(text.encode(encoding)).root["x"] == "é"


def _laughs(levels):
    lines = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, levels)]
    return "\n".join([HEAD, "a0: &a0 ha", *lines])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('{"swagger": "2.0"}', "Swagger 2.0; convert it with `npx swagger2openapi"),
        ("swagger: '2.0'", "Swagger 2.0"),
        ("", "is not OpenAPI 3"),
        ('{"mcpServers": {}}', "is not OpenAPI 3"),
        ("<!DOCTYPE html><title>Swagger UI</title>", "is a web page"),
        ('{"openapi": "3.0.0",\n"hush": 1,\n}', "not valid JSON; see line 3"),
        (HEAD + "hush: a: b", "not valid YAML; see line 2"),
        (HEAD + "a: &a {hush: *a}", "alias on line 2"),
        (_laughs(12), "aliases that expand past the limit of 64 MiB"),
        (HEAD + "a: " + "[" * 200 + "]" * 200, "more than 128 levels"),
        ('{"a":' * 100_000, "more than 128 levels"),
        ('{"a":' * (MAX_NESTING + 1) + "1" + "}" * (MAX_NESTING + 1), "more than 128 levels"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_says_why_and_quotes_nothing(text, said):
    with pytest.raises(BadDocument) as refusal:
        parse(text.encode())
    assert said in str(refusal.value)
    assert "hush" not in str(refusal.value)


def test_nesting_up_to_the_limit_is_read():
    inner = "[" * (MAX_NESTING - 1) + "]" * (MAX_NESTING - 1)
    for text in (f"{HEAD}a: {inner}", f'{{"openapi": "3.0.0", "a": {inner}}}'):
        assert parse(text.encode()).root["a"] == json.loads(inner)


def test_a_path_that_is_written_twice_is_refused_and_not_lost():
    with pytest.raises(BadDocument, match="repeats a path on line 5"):
        parse(b"openapi: 3.0.3\npaths:\n  /a:\n    get: {}\n  /a:\n    post: {}\n")


def test_a_method_that_is_written_twice_is_refused_but_may_override_a_merged_one():
    with pytest.raises(BadDocument, match="repeats a method on line 5"):
        parse(b"openapi: 3.0.3\npaths:\n  /a:\n    get: {}\n    get: {}\n")
    merged = parse(b"openapi: 3.0.3\npaths:\n  /a:\n    <<: {get: 1}\n    get: 2\n")
    assert merged.root["paths"] == {"/a": {"get": 2}}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("openapi: 3.0.3\ninfo:\n  title: é\npaths:\n\t/a: {}", "line 5, and indent with spaces"),
        (HEAD + "info: {}\nx: Note: this", "line 3: mapping values are not allowed"),
        (HEAD + "a: éééé\nb: it\x92s\nc: 1", "control character U.0092 on line 3"),
        ('// ours\n{"openapi": "3.0.3"}', "not valid JSON; see line 1"),
        ('{\n  // ours\n  "openapi": "3.0.3"}', "not valid JSON; see line 2"),
    ],
)
def test_a_slip_of_the_hand_is_named(text, said):
    with pytest.raises(BadDocument, match=said):
        parse(text.encode())
