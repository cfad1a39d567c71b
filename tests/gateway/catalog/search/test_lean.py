import pytest

from gateway.catalog.search.lean import lean_schema, lean_text

YAML = "Like this.\nsteps:\n  - name: a\n    run: b"


def test_only_keywords_that_say_nothing_are_left_out():
    values = {"default": {"$schema": "kept", "title": "Page"}, "enum": [{"description": "a\n    b"}]}
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "list_issuesArguments",
        "properties": {
            "per_page": {"title": "Per Page", "description": "One.\n        Two."},
            "page": values,
            "rate": {"title": "Rate (%)"},
            "title": {"title": "Title", "type": "string"},
            "$schema": {"anyOf": [{"title": "$schema", "type": "string"}, True]},
        },
        "$defs": {"Label": {"title": "Label", "items": {"$schema": "x"}}},
        "required": ["title"],
    }
    assert lean_schema(schema, "list_issues") == {
        "properties": {
            "per_page": {"description": "One.\nTwo."},
            "page": values,
            "rate": {"title": "Rate (%)"},
            "title": {"type": "string"},
            "$schema": {"anyOf": [{"type": "string"}, True]},
        },
        "$defs": {"Label": {"items": {}}},
        "required": ["title"],
    }


@pytest.mark.parametrize(
    ("text", "lean"),
    [
        (
            "\n    Lists.\n    \n    Args:\n        a: one\n            more\n    ",
            "Lists.\n\nArgs:\n a: one\n  more",
        ),
        ("Lists.\r\n\r\nlist:\r\n\t- one\r\n", "Lists.\n\nlist:\n\t- one"),
        ("steps:\n    a: 1", "steps:\n a: 1"),
        (YAML, YAML),
        ("Two  spaces\tand a tab stay.", "Two  spaces\tand a tab stay."),
        ("", ""),
    ],
)
def test_indentation_shrinks_and_keeps_its_levels(text, lean):
    assert lean_text(text) == lean
