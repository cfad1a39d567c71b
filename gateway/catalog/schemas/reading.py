"""Finds the parts of a schema that apply to one value."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from adapters.protocol.jsonrpc import JsonObject, object_at

COMBINATORS = ("anyOf", "oneOf", "allOf")


def applicable(schemas: Iterable[object], root: JsonObject) -> list[JsonObject]:
    """Return these schemas and all that they refer to or combine, each once."""
    found: dict[int, JsonObject] = {}
    waiting = list(schemas)
    while waiting:
        if isinstance(schema := waiting.pop(), dict) and id(schema) not in found:
            found[id(schema)] = schema
            waiting += (part for key in COMBINATORS for part in list_at(schema, key))
            waiting.append(referred_to(schema, root))
    return list(found.values())


def referred_to(schema: JsonObject, root: JsonObject) -> object:
    """Return what a schema's `$ref` points at, or None unless that is a path within `root`."""
    reference = schema.get("$ref")
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    part: object = root
    for step in unquote(reference).split("/")[1:]:
        members = {str(n): item for n, item in enumerate(part)} if isinstance(part, list) else object_at(part)
        part = members.get(step.replace("~1", "/").replace("~0", "~"))
    return part


def list_at(schema: JsonObject, key: str) -> list[Any]:
    return value if isinstance(value := schema.get(key), list) else []
