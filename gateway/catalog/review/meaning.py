"""Reduces a definition to what it means, so that another way to write the same is no change."""

from hashlib import sha256
from typing import Any

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.catalog.annotations import says_read_only
from gateway.catalog.entries import remembered
from gateway.catalog.schemas.reading import HOLD_NAMED_SCHEMAS

INSTRUCTIONS = ""
"""The name under which a server's instructions are reviewed. No tool has it."""

_HINTS = {"readOnlyHint": False, "destructiveHint": True, "idempotentHint": False, "openWorldHint": True}
_ONLY_FOR_WRITES = ("destructiveHint", "idempotentHint")
_EMPTY: tuple[object, ...] = ("", {}, [], {"taskSupport": "forbidden"})
_SCHEMA_DEFAULTS = {
    "required": [],
    "properties": {},
    "additionalProperties": True,
    "$schema": "https://json-schema.org/draft/2020-12/schema",
}
_SCHEMAS = ("inputSchema", "outputSchema")
_SETS = ("required", "enum", "type")
_VALUES = ("const", "default", "examples")


def as_definition(instructions: str) -> JsonObject:
    return {"name": INSTRUCTIONS, "description": instructions.strip()}


def digest(definition: JsonObject) -> str:
    return remembered(definition, _digest)


def _digest(definition: JsonObject) -> str:
    return sha256(jsonrpc.encode_sorted(meaning(definition))).hexdigest()[:32]


def meaning(definition: JsonObject) -> JsonObject:
    """Return the definition without what it says by default, and with its sets in one order."""
    annotations = {
        key: value
        for key, value in object_at(definition, "annotations").items()
        if not (key in _HINTS and value is _HINTS[key])
        and not (key in _ONLY_FOR_WRITES and says_read_only(definition))
    }
    schemas = {key: _schema(value) for key, value in definition.items() if key in _SCHEMAS}
    whole: JsonObject = {**definition, **schemas, "annotations": annotations}
    return {key: value for key, value in whole.items() if value is not None and value not in _EMPTY}


def _schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        is_whole = isinstance(schema, float) and schema.is_integer()
        return list(map(_schema, schema)) if isinstance(schema, list) else int(schema) if is_whole else schema
    reduced: JsonObject = {}
    for key, value in schema.items():
        if key in _SCHEMA_DEFAULTS and value == _SCHEMA_DEFAULTS[key]:
            continue
        if key in _SETS and isinstance(value, list):
            reduced[key] = sorted(value, key=jsonrpc.encode_sorted)
        elif key in HOLD_NAMED_SCHEMAS and isinstance(value, dict):
            reduced[key] = {name: _schema(part) for name, part in value.items()}
        else:
            reduced[key] = value if key in _VALUES and isinstance(value, dict | list) else _schema(value)
    return reduced
