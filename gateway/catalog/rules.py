"""Applies the operator's `toolRules` to a tool's definition, and to the arguments of its calls."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, object_at
from gateway.access.policy import matches
from gateway.catalog.annotations import with_read_only
from gateway.catalog.schemas.arguments import BadArguments
from gateway.catalog.schemas.reading import COMBINATORS, Reader, TooIntricate, list_at
from gateway.catalog.schemas.validation import Validator
from gateway.config.tool_rules import SELF, ToolRule

MAX_CHECKED_BYTES = 256 << 10

_MOST_STEPS = 2_000
_KEYWORDS_OF_TYPE = {
    "string": {"pattern", "format", "minLength", "maxLength"},
    "number": {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
    "array": {"items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems"},
    "object": {"properties", "patternProperties", "additionalProperties", "propertyNames", "required"},
}
_BY_NAME = ("properties", "patternProperties")
_PARTS = (
    "items",
    "prefixItems",
    "contains",
    "additionalProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "then",
    "else",
)


@dataclass(frozen=True)
class RuleTable:
    """A server's rules, as a value that can be compared and hashed."""

    text: bytes
    rules: Mapping[str, ToolRule] = field(compare=False)

    @classmethod
    def of(cls, rules: Mapping[str, ToolRule]) -> "RuleTable":
        return cls(jsonrpc.encode({pattern: dict(rule) for pattern, rule in rules.items()}), rules)

    def for_tool(self, definition: JsonObject) -> "Rules | None":
        matching = [rule for pattern, rule in self.rules.items() if matches(definition["name"], [pattern])]
        return Rules(matching, object_at(definition, "inputSchema")) if matching else None


class Rules:
    """All the rules that match one tool."""

    def __init__(self, rules: Sequence[ToolRule], input_schema: JsonObject) -> None:
        self._schemas = [(name, schema) for rule in rules for name, schema in rule.arguments.items()]
        self._properties = object_at(input_schema, "properties")
        known = parameters_of(input_schema) if self._schemas else None
        self._parameters = {name for name, _ in self._schemas} if known is None else known
        self._declared = [(name, schema) for name, schema in self._schemas if name in self._parameters]
        self.fixed = {name: schema["const"] for name, schema in self._declared if "const" in schema}
        self._description = next((rule.description for rule in reversed(rules) if rule.description), None)
        marks = [rule.read_only for rule in rules if rule.read_only is not None]
        self.read_only = all(marks) if marks else None
        approvals = (() if rule.approval == SELF else rule.approval for rule in rules if rule.approval)
        self.approvals = sorted({tuple(sorted(groups)) for groups in approvals})
        """Each approval that a call needs, as the groups that can give it. No groups means the caller."""

    def applied_to(self, definition: JsonObject) -> JsonObject:
        """Return the definition that clients get."""
        ruled = dict(definition)
        if self._description:
            ruled["description"] = self._description
        if self.read_only is not None:
            ruled = with_read_only(ruled, self.read_only)
        if self._declared:
            schema = definition["inputSchema"]
            properties = dict(object_at(schema, "properties"))
            for name, rule in self._declared:
                properties[name] = _narrowed(object_at(properties, name), rule)
            required = dict.fromkeys([*list_at(schema, "required"), *(name for name, _ in self._declared)])
            narrowed = {**schema, "properties": properties, "required": list(required)}
            ruled["inputSchema"] = _without(narrowed, list(self.fixed))
        return ruled

    @property
    def limit_arguments(self) -> bool:
        return bool(self._schemas)

    def enforced(self, given: JsonObject) -> JsonObject:
        """Return the arguments to send, or raise `BadArguments`.

        A value is checked even if the tool does not declare its parameter, since it may take it all the same.
        """
        if self.contradiction:
            raise BadArguments(f"{self.contradiction}, so no call can run")
        arguments = {**self.fixed, **given}
        self._refuse_other_spellings(arguments)
        for name, _ in self._declared:
            if name not in arguments:
                raise BadArguments(f"{name} is required")
        for name, schema in self._schemas:
            if name in arguments:
                arguments[name] = _checked(name, arguments[name], schema)
        return arguments

    @cached_property
    def contradiction(self) -> str | None:
        """Say which parameter the rules leave no value, if there is one. No rule overrides another."""
        for name in dict(self._declared):
            rules = [schema for each, schema in self._declared if each == name]
            if (allowed := _allowed_values(rules)) is None:
                continue
            if not allowed:
                return f"the rules for {name} contradict each other"
            own = list_at(object_at(self._properties, name), "enum")
            # A fixed value is added after the check against the server's schema, so the server judges it.
            if own and name not in self.fixed and not any(value in own for value in allowed):
                return f"the rules for {name} allow none of the values that the server takes"
        return None

    def _refuse_other_spellings(self, arguments: JsonObject) -> None:
        """Go servers match keys in any case, and pydantic's can take `per_page` for `perPage`."""
        ruled = {_folded(name): name for name, _ in self._schemas}
        for key in arguments.keys() - ruled.values() - self._parameters:
            if name := ruled.get(_folded(key[:200])):
                raise BadArguments(f"{key!r:.80} is not a parameter; write {name}")


def _allowed_values(rules: list[JsonObject]) -> list[object] | None:
    """Return the values that all of a parameter's rules allow, or None if no rule lists any."""
    lists = [[rule["const"]] for rule in rules if "const" in rule]
    lists += [rule["enum"] for rule in rules if "enum" in rule]
    if not lists:
        return None
    checks = [_validator(jsonrpc.encode(rule)) for rule in rules]
    return [value for value in lists[0] if all(check.is_valid(jsonrpc.encode(value)) for check in checks)]


def parameters_of(input_schema: JsonObject) -> set[str] | None:
    """Return the names of a tool's parameters, or None if its schema is too intricate to tell."""
    try:
        parts = Reader(input_schema, _MOST_STEPS).applicable([input_schema])
    except TooIntricate:
        return None
    named = (name for part in parts for name in (*object_at(part, "properties"), *list_at(part, "required")))
    return {name for name in named if isinstance(name, str)}


def _without(input_schema: JsonObject, parameters: list[str]) -> JsonObject:
    """Return the schema without these parameters, also where it has them by `$ref`, `allOf` and the like."""
    is_flat = input_schema.keys().isdisjoint(("$ref", *COMBINATORS))
    schema: JsonObject = dict(input_schema) if is_flat else jsonrpc.decode(jsonrpc.encode(input_schema))
    try:
        parts = Reader(schema, _MOST_STEPS).applicable([schema])
    except TooIntricate:
        parts = [schema]
    for part in parts:
        if properties := object_at(part, "properties"):
            part["properties"] = {name: each for name, each in properties.items() if name not in parameters}
        if required := list_at(part, "required"):
            part["required"] = [name for name in required if name not in parameters]
    return schema


def _narrowed(own: JsonObject, rule: JsonObject) -> JsonObject:
    """Return a parameter's schema with a rule added: side by side, or in `allOf` where they collide."""
    narrowed = {key: value for key, value in own.items() if key != "default"}
    if "enum" in rule and isinstance(own.get("enum"), list):
        # Clients refuse an empty one. The call's refusal explains the contradiction.
        narrowed["enum"] = [value for value in own["enum"] if value in rule["enum"]] or own["enum"]
        rule = {key: value for key, value in rule.items() if key != "enum"}
    if all(narrowed.get(key, value) == value or key == "description" for key, value in rule.items()):
        return {**narrowed, **rule}
    return {**narrowed, "allOf": [*list_at(narrowed, "allOf"), rule]}


def _folded(name: str) -> str:
    return name.casefold().replace("_", "").replace("-", "")


def _checked(name: str, value: object, schema: JsonObject) -> object:
    """Return the value decoded whole, so that the server gets the very value that was checked."""
    if len(text := jsonrpc.encode(value)) > MAX_CHECKED_BYTES:
        raise BadArguments(f"{name} is over {MAX_CHECKED_BYTES:,} bytes, the most that a rule can check")
    try:
        value = jsonrpc.decode_strictly(text)
        if _validator(rule := jsonrpc.encode(schema)).is_valid(jsonrpc.encode(value)):
            return value
    except (ValueError, *jsonrpc.MALFORMED):
        raise BadArguments(f"{name} cannot be checked") from None
    if "const" in schema:
        raise BadArguments(f"{name} has a fixed value, so leave it out")
    raise BadArguments(f"{name} must fit {rule.decode()}")


@lru_cache(maxsize=1_024)
def _validator(schema: bytes) -> Validator:
    typed = _with_implied_types(jsonrpc.decode(schema))
    return Validator(typed, jsonrpc.encode(typed).decode(), formats=True)


def _with_implied_types(schema: Any) -> Any:
    """In JSON Schema, `maximum` lets any text pass, and `pattern` any list. A rule does not mean that."""
    if not isinstance(schema, dict):
        return list(map(_with_implied_types, schema)) if isinstance(schema, list) else schema
    parts = {key: _with_implied_types(schema[key]) for key in _PARTS if key in schema}
    for key in schema.keys() & _BY_NAME:
        parts[key] = {name: _with_implied_types(part) for name, part in schema[key].items()}
    types = [kind for kind, keywords in _KEYWORDS_OF_TYPE.items() if not keywords.isdisjoint(schema)]
    return {**({"type": types} if types else {}), **schema, **parts}
