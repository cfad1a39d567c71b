"""Estimates the work of checking a value against a schema. The validator cannot be stopped once it runs.

A few `$ref`s or nested `anyOf`s are enough to make that work exponential.
"""

import math

from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.catalog.schemas.reading import COMBINATORS, list_at, referred_to

_MAX_VISITS = 20_000
_ON_THE_VALUE = ("not", "if", "then", "else")
_ON_EVERY_CHILD = ("contains", "propertyNames", "unevaluatedItems", "unevaluatedProperties")
_ON_SOME_CHILDREN = ("items", "additionalItems", "additionalProperties")
_UNFOLLOWED = ("$dynamicRef", "$recursiveRef")
_PATTERN_STEPS = 50


def steps_per_value(root: JsonObject, depth: int) -> float:
    """The most steps that the validator takes for each value in JSON that nests `depth` levels deep."""
    known: dict[tuple[int, int], float] = {}

    def steps(schema: object, levels: int) -> float:
        if not isinstance(schema, dict) or levels < 0:
            return 0
        if (key := (id(schema), levels)) not in known:
            known[key] = math.inf  # which stands if the schema applies itself to the same value
            if len(known) > _MAX_VISITS:
                raise RecursionError
            every = [*map(schema.get, _ON_EVERY_CHILD), *object_at(schema, "patternProperties").values()]
            known[key] = (
                _own_steps(schema, root)
                + sum(steps(part, levels) for part in _on_the_value(schema, root))
                + sum(steps(part, levels - 1) for part in every if part)
                + max((steps(part, levels - 1) for part in _on_some_children(schema) if part), default=0)
            )
        return known[key]

    try:
        return steps(root, depth)
    except RecursionError:
        return math.inf


def _own_steps(schema: JsonObject, root: JsonObject) -> float:
    if any(key in schema for key in _UNFOLLOWED) or ("$ref" in schema and referred_to(schema, root) is None):
        return math.inf
    choices, patterns = (
        list_at(schema, "enum"),
        ("pattern" in schema) + len(object_at(schema, "patternProperties")),
    )
    per_choice = 1 / 16 if set(map(type, choices)) == {str} else 1
    return 1 + len(list_at(schema, "required")) + len(choices) * per_choice + patterns * _PATTERN_STEPS


def _on_the_value(schema: JsonObject, root: JsonObject) -> list[object]:
    parts = [part for key in COMBINATORS for part in list_at(schema, key)]
    parts += (*map(schema.get, _ON_THE_VALUE), referred_to(schema, root))
    parts += (*object_at(schema, "dependentSchemas").values(), *object_at(schema, "dependencies").values())
    return [part for part in parts if part is not None]


def _on_some_children(schema: JsonObject) -> list[object]:
    leading = (*list_at(schema, "prefixItems"), *list_at(schema, "items"))
    return [*object_at(schema, "properties").values(), *leading, *map(schema.get, _ON_SOME_CHILDREN)]
