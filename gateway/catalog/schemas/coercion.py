"""Turns "5" into 5 where a schema wants a number and would not take a string.

This walks the value once, beside the schema. Going by a validator's errors instead would take time
exponential in the depth of a recursive anyOf.
"""

from typing import Any

from adapters.protocol import jsonrpc, scanning, shallow
from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.turns import Work
from gateway.catalog.schemas.reading import COMBINATORS, Reader, list_at

MAX_NESTING = 64
MAX_PARSED_LENGTH = 128 << 10

_MOST_STEPS = 20_000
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
    """Parse a string as JSON. Return None if it is malformed, nests too deeply, or needs `parse_in_steps`."""
    if len(text) > MAX_PARSED_LENGTH:
        return None
    try:
        value = jsonrpc.decode_strictly(text)
    except jsonrpc.MALFORMED:
        return None
    return None if jsonrpc.nests_deeper_than(value, MAX_NESTING) else value


def parse_in_steps(text: str) -> Work[Any]:
    """Do what `parse` does, for a string of any length. Its bulky arrays and objects stay `Raw`."""
    yield
    data = text.encode()
    try:
        yield from scanning.check(data, MAX_NESTING)
        return (yield from shallow.decode(data))
    except jsonrpc.MALFORMED:
        return None


def coerce(arguments: JsonObject, schema: JsonObject) -> Any:
    """Raises `TooIntricate`."""
    reader = Reader(schema, _MOST_STEPS)
    known: dict[tuple[int, ...], tuple[list[JsonObject], set[str]]] = {}

    def walk(value: Any, given: list[object], levels_left: int) -> Any:
        reader.spend(len(given))
        if (key := tuple(map(id, given))) not in known:
            schemas = reader.applicable(given)
            reader.spend(sum(len(list_at(each, "enum")) for each in schemas) // 8)
            known[key] = schemas, _types(schemas)
        schemas, wanted = known[key]
        if not schemas or not levels_left:
            return value
        if isinstance(value, str) and "string" not in wanted:
            held = parse(value)
            value = held if _TYPE_NAMES.get(type(held)) in wanted else value
        if isinstance(value, dict):
            return {
                k: walk(v, [_of_member(s, k) for s in schemas], levels_left - 1) for k, v in value.items()
            }
        if isinstance(value, list):
            return [walk(v, [_of_item(s, n) for s in schemas], levels_left - 1) for n, v in enumerate(value)]
        return value

    return walk(arguments, [schema], MAX_NESTING)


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
