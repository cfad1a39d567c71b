"""Reduces a tool's schema to what every server reads alike, so that we never refuse what it would accept.

Most servers check arguments with code of their own, and the schema only describes that. Patterns lose
their flags and dialect on the way, `multipleOf` is rounded differently, and `oneOf` often means `anyOf`.
So only the keywords named here are kept, and the server judges the rest.
"""

from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.catalog.schemas.reading import Reader, list_at, referred_to

_BOUNDS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum")
_SIZES = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")
_MOST_STEPS = 20_000


def loosened(root: JsonObject) -> JsonObject:
    """Return a schema that accepts all that `root` does, and all that its author may have meant it to.

    Raises `TooIntricate`.
    """
    numbers: dict[int, int] = {}
    targets: list[JsonObject] = []
    reader = Reader(root, _MOST_STEPS)

    def reference_to(target: JsonObject) -> JsonObject:
        # Loosening moves parts about, so whatever is referred to gets a place of its own.
        if numbers.setdefault(id(target), len(targets)) == len(targets):
            targets.append(target)
        return {"$ref": f"#/$defs/{numbers[id(target)]}"}

    def loosen(schema: object) -> JsonObject | bool:
        reader.spend(1)
        if not isinstance(schema, dict):
            return schema is not False
        if schema.get("not") == {}:
            return False
        if "$ref" in schema:  # before draft 2019-09, the keywords beside it did not count
            kept = reference_to(target) if isinstance(target := referred_to(schema, root), dict) else {}
        else:
            kept = {**_plain_keywords(schema), **members(schema), **items(schema), **combined(schema)}
        return {"if": {"enum": values}, "else": kept} if (values := _always_accepted(schema)) else kept

    def members(schema: JsonObject) -> JsonObject:
        properties = object_at(schema, "properties")
        required = [name for name in list_at(schema, "required") if isinstance(name, str)]
        return {
            "properties": {name: loosen(each) for name, each in properties.items()},
            "required": [name for name in required if not _may_be_left_out(properties.get(name), reader)],
            "additionalProperties": "patternProperties" in schema
            or loosen(schema.get("additionalProperties")),
        }

    def items(schema: JsonObject) -> JsonObject:
        leading = list_at(schema, "prefixItems") or list_at(schema, "items")
        rest = {"items": loosen(schema.get("items"))}
        return {**rest, "prefixItems": list(map(loosen, leading))} if leading else rest

    def combined(schema: JsonObject) -> JsonObject:
        choices = (list_at(schema, "anyOf"), list_at(schema, "oneOf"))
        parts = [{"anyOf": list(map(loosen, each))} for each in choices if each]
        all_of = [*parts, *map(loosen, list_at(schema, "allOf"))]
        return {"allOf": all_of} if all_of else {}

    whole = reference_to(root)
    # `targets` grows while it is walked.
    return {**whole, "$defs": {str(number): loosen(target) for number, target in enumerate(targets)}}


def _plain_keywords(schema: JsonObject) -> JsonObject:
    kept = {key: schema[key] for key in ("type", "enum", "const") if key in schema}
    # In draft 4 and OpenAPI 3.0, an exclusive bound is a flag.
    return kept | {k: schema[k] for k in (*_BOUNDS, *_SIZES) if not isinstance(schema.get(k, False), bool)}


def _always_accepted(schema: JsonObject) -> list[object]:
    """The schema's own default, and null where it is allowed in OpenAPI's words."""
    is_nullable = schema.get("nullable") is True or schema.get("x-nullable") is True
    return [*([schema["default"]] if "default" in schema else []), *([None] if is_nullable else [])]


def _may_be_left_out(schema: object, reader: Reader) -> bool:
    """Whether the server fills this property in. A schema made from its output type lists it as required."""
    return any("default" in each or each.get("readOnly") is True for each in reader.applicable([schema]))
