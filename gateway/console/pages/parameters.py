"""Turns a tool's JSON Schema into the rows of a table that a person can read."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

from adapters.protocol.jsonrpc import JsonObject, object_at

MOST_ROWS = 200

# A schema can refer to itself, and a server can make it as wide as it likes.
_DEEPEST, _MOST_FORMS, _MOST_CHOICES = 4, 12, 30
_LIMITS = {
    "default": "default",
    "format": "format",
    "minimum": "at least",
    "maximum": "at most",
    "exclusiveMinimum": "above",
    "exclusiveMaximum": "below",
    "minLength": "shortest",
    "maxLength": "longest",
    "minItems": "fewest items",
    "maxItems": "most items",
    "pattern": "pattern",
}


@dataclass(frozen=True)
class Parameter:
    path: str
    """Such as `labels[].name`."""
    type: str
    required: bool
    description: str
    limits: list[tuple[str, str]]
    """The choices, the default and the bounds, each with its label."""


def parameters(schema: JsonObject) -> list[Parameter]:
    """Return the parameters, each followed by its members. One more than `MOST_ROWS` means a cut."""
    return list(islice(_members(_forms(schema, schema), schema, "", _DEEPEST), MOST_ROWS + 1))


def _list_at(schema: JsonObject, key: str) -> list[object]:
    return value if isinstance(value := schema.get(key), list) else []


def _forms(schema: object, root: JsonObject) -> list[JsonObject]:
    """Return a schema with those that it refers to or combines."""
    forms = [object_at(schema)]
    for form in forms:  # which grows meanwhile
        parts = [part for key in ("allOf", "anyOf", "oneOf") for part in _list_at(form, key)[:_MOST_FORMS]]
        if isinstance(reference := form.get("$ref"), str) and reference.startswith("#"):
            parts.insert(0, object_at(root, *reference.split("/")[1:]))
        forms += map(object_at, parts[: _MOST_FORMS - len(forms)])
    return forms


def _items(forms: list[JsonObject], root: JsonObject) -> list[JsonObject]:
    return next((_forms(form["items"], root) for form in forms if "items" in form), [])


def _type(forms: list[JsonObject], of_items: str = "") -> str:
    given = (name for form in forms for name in _list_at(form, "type") or [form.get("type")])
    names = sorted(dict.fromkeys(name for name in given if isinstance(name, str)), key="null".__eq__)
    return " or ".join(f"list of {of_items}" if name == "array" and of_items else name for name in names)


def _limits(forms: list[JsonObject]) -> Iterator[tuple[str, str]]:
    choices = [[form["const"]] if "const" in form else _list_at(form, "enum") for form in forms]
    if count := sum(map(len, choices)):
        rest = f" and {count - _MOST_CHOICES:,} more" if count > _MOST_CHOICES else ""
        yield "one of", ", ".join(map(_written, islice(chain(*choices), _MOST_CHOICES))) + rest
    for key, label in _LIMITS.items():
        yield from islice(((label, _written(form[key])) for form in forms if key in form), 1)


def _written(value: object) -> str:
    return value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _members(forms: list[JsonObject], root: JsonObject, parent: str, depth: int) -> Iterator[Parameter]:
    seen = set()
    for form in forms:
        for name, schema in object_at(form, "properties").items():
            if name in seen:
                continue
            seen.add(name)
            own = _forms(schema, root)
            items = _items(own, root)
            yield Parameter(
                parent + name,
                _type(own, _type(items)) or "any",
                name in _list_at(form, "required"),
                next((str(each["description"]) for each in own if each.get("description")), ""),
                list(_limits([*own, *items])),
            )
            if depth > 1:
                yield from _members(own, root, f"{parent}{name}.", depth - 1)
                yield from _members(items, root, f"{parent}{name}[].", depth - 1)
