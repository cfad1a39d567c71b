"""Rewrites OpenAPI's schemas as plain JSON Schema 2020-12, for the arguments of a tool.

Only known keywords with values of the right type are kept, so what comes out is valid whatever went in.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from msgspec import Raw

from adapters.openapi.reading.document import Document, Names, Unservable, flag_at, list_at, text_at
from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.protocol.patterns import is_portable

MAX_DEFS_BYTES = 128 << 10
"""The size of one tool's `$defs`. Past it, those that are farthest from the arguments accept anything."""
MAX_DEPTH = 24
"""Schemas inside each other, not counting references. Deeper ones accept anything."""

FILE: JsonObject = {
    "anyOf": [
        {"type": "string", "description": "The file's content, as text"},
        {
            "type": "object",
            "properties": {key: {"type": "string"} for key in ("base64", "text", "filename", "contentType")},
            "additionalProperties": False,
            "description": "A file, with its content in either base64 or text",
        },
    ]
}

_LONGEST_EXAMPLE = 200
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_ANNOTATIONS = ("title", "description", "default", "examples", "deprecated")
_FOR_OTHER_PROPERTIES = ("additionalProperties", "unevaluatedProperties")
_ONE_SCHEMA = (
    *("items", *_FOR_OTHER_PROPERTIES, "unevaluatedItems", "propertyNames"),
    *("contains", "not", "if", "then", "else"),
)
_SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SIZES = ("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


_PLAIN: dict[str, Callable[[Any], bool]] = {
    **dict.fromkeys(("title", "description", "format"), lambda value: isinstance(value, str) and value != ""),
    **dict.fromkeys(("contentEncoding", "contentMediaType"), lambda value: isinstance(value, str)),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_number),
    **dict.fromkeys(_SIZES, lambda value: type(value) is int and value >= 0),
    **dict.fromkeys(("uniqueItems", "deprecated"), lambda value: value is True),
    **dict.fromkeys(("const", "default"), lambda _: True),
    "multipleOf": lambda value: _is_number(value) and value > 0,
    "enum": lambda value: isinstance(value, list) and value != [],
    "pattern": lambda value: isinstance(value, str) and is_portable(value),
}


@dataclass(frozen=True)
class _Definition:
    encoded: Raw
    references: list[str]


class Schemas:
    """Converts each schema that is referred to once, however many tools reach it.

    With `files`, a binary string becomes `FILE`. Its methods raise `Unservable`.
    """

    def __init__(self, document: Document, *, files: bool = False) -> None:
        self._document, self._files = document, files
        self._names: dict[str, str] = {}
        self._taken = Names()
        self._definitions: dict[str, _Definition] = {}

    def of_argument(self, schema: object, references: list[str]) -> JsonObject:
        """Convert a schema, and add its references to the list. One at the top is written out."""
        return self._convert(self._written_out(schema), references, 0)

    def reachable(self, references: Iterable[str]) -> dict[str, Raw]:
        """The `$defs` that these references need, nearest first."""
        defs: dict[str, Raw] = {}
        waiting, room = list(references), MAX_DEFS_BYTES
        for reference in waiting:
            if (name := self._name(reference)) not in defs:
                definition = self._definition(reference)
                if len(definition.encoded) > room:
                    defs[name] = Raw(b"{}")
                    continue
                defs[name], room = definition.encoded, room - len(definition.encoded)
                waiting += definition.references
        return defs

    def _written_out(self, schema: object) -> object:
        """Replace a reference by its target. Keywords beside it win, unless both have to hold."""
        self._document.resolved(schema)  # which refuses a circle
        while isinstance(schema, dict) and isinstance(reference := schema.get("$ref"), str):
            target = object_at(self._document.target(reference))
            own = {key: value for key, value in schema.items() if key != "$ref"}
            if own.keys() & {"properties", "required", *_ONE_SCHEMA, *_SCHEMA_LISTS}:
                return {**own, "allOf": [target, *list_at(own, "allOf")]}
            schema = {**target, **own}
        return schema

    def _definition(self, reference: str) -> _Definition:
        if reference not in self._definitions:
            references: list[str] = []
            target = self._document.target(reference)
            self._document.resolved(target)  # a circle of bare references would never end in a validator
            converted = self._convert(target, references, 0)
            self._definitions[reference] = _Definition(jsonrpc.raw(converted), references)
        return self._definitions[reference]

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]+", "_", unquote(reference[1:]).rpartition("/")[2])[:80] or "_"
            self._names[reference] = self._taken.unique(name)
        return self._names[reference]

    def _convert(
        self, schema: object, references: list[str], depth: int, hidden: frozenset[str] = frozenset()
    ) -> JsonObject:
        """`hidden` are the read-only properties of the schemas that this one is combined with."""
        if not isinstance(schema, dict) or depth > MAX_DEPTH:
            return {"not": {}} if schema is False else {}
        if self._files and is_binary(schema):
            return {**FILE, **({"description": text} if (text := text_at(schema, "description")) else {})}

        def inner(child: object, hidden: frozenset[str] = frozenset()) -> JsonObject:
            return self._convert(child, references, depth + 1, hidden)

        if hidden and isinstance(schema.get("$ref"), str) and self._mentions(schema["$ref"], hidden):
            schema = object_at(self._written_out(schema))  # the shared definition would ask for them
        schema = _with_enum_on_items(schema)
        hidden |= self._read_only_properties(schema)
        converted = _plain_keywords(schema)
        if isinstance(reference := schema.get("$ref"), str):
            references.append(reference)
            converted["$ref"] = f"#/$defs/{self._name(reference)}"
        if properties := object_at(schema, "properties"):
            converted["properties"] = {k: inner(v) for k, v in properties.items() if k not in hidden}
        if required := [k for k in list_at(schema, "required") if isinstance(k, str) and k not in hidden]:
            converted["required"] = list(dict.fromkeys(required))
        if patterned := object_at(schema, "patternProperties"):
            converted["patternProperties"] = {
                k if is_portable(k) else "": inner(v) if is_portable(k) else {} for k, v in patterned.items()
            }
        for key in _ONE_SCHEMA:
            if isinstance(child := schema.get(key), dict | bool):
                converted[key] = child if isinstance(child, bool) else inner(child)
        if hidden and any(converted.get(key, True) not in (True, {}) for key in _FOR_OTHER_PROPERTIES):
            # Or an object that was read could not be written back.
            converted.setdefault("patternProperties", {})[_pattern_of(hidden)] = {}
        for key in _SCHEMA_LISTS:
            if children := list_at(schema, key):
                converted[key] = [inner(c, frozenset() if key == "prefixItems" else hidden) for c in children]
        if "discriminator" in schema and "oneOf" in converted and "anyOf" not in converted:
            converted["anyOf"] = converted.pop("oneOf")  # without the discriminator, several may fit
        if "array" in types_of(schema):
            converted.setdefault("items", {})  # some models' APIs refuse an array without it
        is_nullable = flag_at(schema, "nullable") or flag_at(schema, "x-nullable")
        return _or_null(converted) if is_nullable else converted

    def _read_only_properties(self, schema: JsonObject) -> set[str]:
        if not schema.keys() & {"properties", "required", "allOf", "$ref"}:
            return set()
        parts = self._document.parts(schema, "allOf")
        return {
            k for part in parts for k, v in object_at(part, "properties").items() if self._is_read_only(v)
        }

    def _is_read_only(self, schema: object) -> bool:
        try:
            return any(flag_at(part, "readOnly") for part in self._document.parts(schema, "allOf"))
        except Unservable:  # which converting it reports, if it comes to that
            return False

    def _mentions(self, reference: str, names: frozenset[str]) -> bool:
        """Whether the schema that is referred to has one of these properties, and does not hide it itself."""
        schema = object_at(self._document.target(reference))
        parts = self._document.parts(schema, "allOf")
        named = {
            str(k) for part in parts for k in (*object_at(part, "properties"), *list_at(part, "required"))
        }
        return bool(names & named - self._read_only_properties(schema))


def is_binary(schema: JsonObject) -> bool:
    """Whether a schema stands for a file's bytes, in the words of OpenAPI 2.0, 3.0 or 3.1."""
    if schema.get("type") == "file" or (schema.get("format") == "binary" and "array" not in types_of(schema)):
        return True
    return "contentMediaType" in schema and not schema.keys() & {"contentEncoding", "contentSchema"}


def types_of(schema: JsonObject) -> list[str]:
    declared = list_at(schema, "type") or ([schema["type"]] if "type" in schema else [])
    names = dict.fromkeys("null" if name is None else str(name).lower() for name in declared)
    return list(names) if names.keys() <= {*_TYPES} else []


def _pattern_of(names: Iterable[str]) -> str:
    """`re.escape` also escapes characters such as "-", which JavaScript then refuses."""
    escaped = (re.sub(r"[$()*+.?[\\\]^{|}]", r"\\\g<0>", name) for name in sorted(names))
    return f"^(?:{'|'.join(escaped)})$"


def _with_enum_on_items(schema: JsonObject) -> JsonObject:
    """Authors put the choices for a list's items on the list, which nothing would then satisfy."""
    choices = list_at(schema, "enum")
    if not choices or {*types_of(schema)} - {"null"} != {"array"} or list in map(type, choices):
        return schema
    return {**schema, "enum": None, "items": {"enum": choices, **object_at(schema, "items")}}


def _plain_keywords(schema: JsonObject) -> JsonObject:
    types = types_of(schema)
    kept: JsonObject = {"type": types if types[1:] else types[0]} if types else {}
    kept |= {key: value for key, value in schema.items() if key in _PLAIN and _PLAIN[key](value)}
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if flag_at(schema, flag) and bound in kept:
            kept[flag] = kept.pop(bound)
    kept |= {key: _as_one_of(types, kept[key]) for key in ("const", "default") if key in kept}
    if "enum" in kept:
        values = (_as_one_of(types, value) for value in kept["enum"])
        kept["enum"] = list({jsonrpc.encode(value): value for value in values}.values())
    examples = [schema["example"]] if "example" in schema else list_at(schema, "examples")[:1]
    if examples and len(jsonrpc.encode(examples)) <= _LONGEST_EXAMPLE:
        kept["examples"] = examples
    if notes := list(_in_words(schema)):
        kept["description"] = "\n".join(filter(None, [text_at(schema, "description"), *notes]))
    return kept


def _in_words(schema: JsonObject) -> Iterator[str]:
    """What a model has to know, and a client's validator cannot take."""
    if (pattern := text_at(schema, "pattern")) and not is_portable(pattern):
        yield f"It must match {pattern}"
    discriminator = object_at(schema, "discriminator")
    choices = (
        text_at(object_at(each), "$ref") for key in ("oneOf", "anyOf") for each in list_at(schema, key)
    )
    meanings = {
        str(to).rpartition("/")[2]: value for value, to in object_at(discriminator, "mapping").items()
    }
    meanings = {name: name for each in choices if (name := each.rpartition("/")[2])} | meanings
    if meanings and (name := text_at(discriminator, "propertyName")):
        yield f'Set "{name}" to ' + ", ".join(f'"{value}" for {kind}' for kind, value in meanings.items())


def _as_one_of(types: list[str], value: object) -> object:
    """Authors put quotes wrongly, as in `type: string, enum: [1.0, true]`, which nothing would satisfy."""
    named = {*types} - {"null"}
    if named == {"string"} and isinstance(value, int | float):
        return jsonrpc.encode(value).decode()
    if named and "string" not in named and isinstance(value, str):
        with suppress(*jsonrpc.MALFORMED):
            return jsonrpc.decode_strictly(re.sub(r"^(-?)\.", r"\g<1>0.", value.removeprefix("+")))
    return value


def _or_null(schema: JsonObject) -> JsonObject:
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "not", "const"}:
        rules = {key: value for key, value in schema.items() if key not in _ANNOTATIONS}
        return {**{k: schema[k] for k in _ANNOTATIONS if k in schema}, "anyOf": [rules, {"type": "null"}]}
    if "type" in schema:
        schema["type"] = list(dict.fromkeys([*types_of(schema), "null"]))
    if None not in schema.get("enum", [None]):
        schema["enum"] = [*schema["enum"], None]
    return schema
