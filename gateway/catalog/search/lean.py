"""Leaves out of a definition what tells a model nothing. The schema accepts the same arguments as before."""

import re
import textwrap
from typing import Any

from adapters.protocol.jsonrpc import JsonObject
from gateway.catalog.schemas.reading import HOLD_NAMED_SCHEMAS

# These keywords hold schemas too. Others, such as `default` and `enum`, hold values, which stay.
_NESTED = {
    *("items", "prefixItems", "additionalItems", "contains", "additionalProperties", "propertyNames"),
    *("anyOf", "oneOf", "allOf", "not", "if", "then", "else"),
}
_STEP = "    "
_SEPARATORS = re.compile(r"[\s_-]+")
_GENERATED_ENDINGS = ("", "arguments", "input", "params", "schema")  # as in "list_issuesArguments"


def lean_text(text: str) -> str:
    """Drop a docstring's margin, and shrink steps of four spaces to one. Other indentation may be syntax."""
    first, *rest = (line.rstrip() for line in text.strip().split("\n"))
    if all(line.startswith((_STEP, "\t")) for line in rest if line) and not first.endswith(":"):
        rest = textwrap.dedent("\n".join(rest)).split("\n") if rest else []
    widths = [len(line) - len(line.lstrip(" ")) for line in rest]
    if all(width % len(_STEP) == 0 for width in widths):
        rest = [line[width - width // len(_STEP) :] for line, width in zip(rest, widths, strict=True)]
    return "\n".join([first, *rest])


def lean_schema(schema: JsonObject, name: str) -> JsonObject:
    """`name` is that of the tool, property or definition whose schema this is."""
    lean: JsonObject = {}
    for keyword, value in schema.items():
        if keyword in HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            lean[keyword] = {own: _lean_part(part, own) for own, part in value.items()}
        elif keyword in _NESTED:
            lean[keyword] = _lean_part(value, name)
        elif keyword == "description" and isinstance(value, str):
            lean[keyword] = lean_text(value)
        elif keyword != "$schema" and not (keyword == "title" and _repeats(str(value), name)):
            lean[keyword] = value
    return lean


def _lean_part(part: Any, name: str) -> object:
    if isinstance(part, list):
        return [_lean_part(each, name) for each in part]
    return lean_schema(part, name) if isinstance(part, dict) else part


def _repeats(title: str, name: str) -> bool:
    title, name = (_SEPARATORS.sub("", text).casefold() for text in (title, name))
    return any(title == name + ending for ending in _GENERATED_ENDINGS)
