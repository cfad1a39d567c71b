"""Turns "5" into 5 where a schema wants a number and would not take a string.

This walks the value once, beside the schema. Going by a validator's errors instead would take time
exponential in the depth of a recursive anyOf.
"""

from typing import Any

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.catalog.schemas.reading import COMBINATORS, applicable, list_at

MAX_NESTING = 64

_CONSTRAINS_TYPE = ("type", "enum", "const", "$ref", *COMBINATORS)
_TYPE_NAMES = {
    bool: "boolean",
    int: "number",
    float: "number",
    jsonrpc.ExactFloat: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def parse(text: str) -> Any:
    """Parse a string as JSON. Return None if it is malformed or nests too deeply."""
    try:
        value = jsonrpc.decode_strictly(text)
    except jsonrpc.MALFORMED:
        return None
    return None if jsonrpc.nests_deeper_than(value, MAX_NESTING) else value


def coerce(arguments: JsonObject, schema: JsonObject) -> Any:
    return _walk(arguments, applicable([schema], schema), schema, MAX_NESTING)


def _walk(value: Any, schemas: list[JsonObject], root: JsonObject, levels_left: int) -> Any:
    if not schemas or not levels_left:
        return value
    if isinstance(value, str) and "string" not in (wanted := _types(schemas)):
        held = parse(value)
        value = held if _TYPE_NAMES.get(type(held)) in wanted else value
    if isinstance(value, dict):
        return {
            key: _walk(item, applicable((_of_member(s, key) for s in schemas), root), root, levels_left - 1)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [
            _walk(item, applicable((_of_item(s, position) for s in schemas), root), root, levels_left - 1)
            for position, item in enumerate(value)
        ]
    return value


def _of_member(schema: JsonObject, key: str) -> object:
    return object_at(schema, "properties").get(key, schema.get("additionalProperties"))


def _of_item(schema: JsonObject, position: int) -> object:
    items = schema.get("items")
    leading = schema.get("prefixItems", items)
    return leading[position] if isinstance(leading, list) and position < len(leading) else items


def _types(schemas: list[JsonObject]) -> set[str]:
    names: list[object] = []
    for schema in schemas:
        names += (schema.get("type"), *list_at(schema, "type"))
        names += (_TYPE_NAMES.get(type(value)) for value in (schema.get("const"), *list_at(schema, "enum")))
        alternatives = map(object_at, (*list_at(schema, "anyOf"), *list_at(schema, "oneOf")))
        if "type" not in schema and any(each.keys().isdisjoint(_CONSTRAINS_TYPE) for each in alternatives):
            names.append("string")  # one of the alternatives takes anything
    return {"number" if name == "integer" else name for name in names if isinstance(name, str)}
