"""Finds the parts of a schema that apply to one value."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from adapters.protocol.jsonrpc import JsonObject, object_at

COMBINATORS = ("anyOf", "oneOf", "allOf")
HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions", "dependentSchemas")


class TooIntricate(Exception):
    """Following a schema would take too long, so its server is left to judge."""


class Reader:
    """Follows the references in one schema, for a bounded number of steps."""

    def __init__(self, root: JsonObject, steps: int) -> None:
        self.root, self._steps_left = root, steps

    def spend(self, steps: int) -> None:
        self._steps_left -= steps
        if self._steps_left < 0:
            raise TooIntricate

    def applicable(self, schemas: Iterable[object]) -> list[JsonObject]:
        """Return these schemas and all that they refer to or combine, each once."""
        found: dict[int, JsonObject] = {}
        waiting = list(schemas)
        while waiting:
            self.spend(1)
            if isinstance(schema := waiting.pop(), dict) and id(schema) not in found:
                found[id(schema)] = schema
                waiting += (part for key in COMBINATORS for part in list_at(schema, key))
                waiting.append(referred_to(schema, self.root))
        return list(found.values())


def referred_to(schema: JsonObject, root: JsonObject) -> object:
    """Return what a schema's `$ref` points at, or None unless that is a path within `root`."""
    reference = schema.get("$ref")
    if not isinstance(reference, str) or reference.partition("/")[0] != "#":
        return None
    part: object = root
    for step in unquote(reference).split("/")[1:]:
        if not isinstance(part, list):
            part = object_at(part).get(step.replace("~1", "/").replace("~0", "~"))
        else:
            part = part[int(step)] if step.isdecimal() and len(step) < 10 and int(step) < len(part) else None
    return part


def list_at(schema: JsonObject, key: str) -> list[Any]:
    return value if isinstance(value := schema.get(key), list) else []
