"""An entry of a server's `toolRules`."""

import json
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import jsonschema_rs
from pydantic import AfterValidator, BeforeValidator, Field

from gateway.config.jsonc import Numeral
from gateway.config.keys import did_you_mean, nearest
from gateway.config.section import OptionalText, Section, Switch

SELF = "self"

_KEYWORDS = {
    *("type", "const", "enum", "pattern", "format", "minLength", "maxLength", "multipleOf"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *(
        "items",
        "prefixItems",
        "contains",
        "minContains",
        "maxContains",
        "minItems",
        "maxItems",
        "uniqueItems",
    ),
    *("properties", "patternProperties", "additionalProperties", "propertyNames", "required"),
    *("minProperties", "maxProperties", "dependentRequired", "unevaluatedItems", "unevaluatedProperties"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "title", "description", "examples", "$comment"),
}
_BY_NAME = ("properties", "patternProperties")
_NESTED = (
    "items",
    "prefixItems",
    "contains",
    "additionalProperties",
    "propertyNames",
    "allOf",
    "anyOf",
    "oneOf",
)
_CONDITIONS = ("not", "if", "then", "else")


class ArgumentSchema(dict[str, Any]):
    """A JSON Schema, in which a null is a value and not the default."""


def _with_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_numbers(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    return json.loads(value) if isinstance(value, Numeral) else value


def _argument_schema(schema: Any) -> ArgumentSchema:
    if not isinstance(schema, dict):
        raise ValueError('must be a JSON Schema, like { "const": "acme" } or { "enum": ["a", "b"] }.')
    _refuse_unknown_keywords(schema := _with_numbers(schema))
    try:
        jsonschema_rs.validator_for(schema, validate_formats=True, ignore_unknown_formats=False)
    except jsonschema_rs.ValidationError as error:
        at = ".".join(map(str, error.instance_path))
        raise ValueError(f"is not a valid JSON Schema. Correct its {at or 'keywords'}.") from None
    return ArgumentSchema(schema)


def _refuse_unknown_keywords(schema: object) -> None:
    """JSON Schema ignores a keyword that it does not know, so a mistyped rule would allow everything."""
    if isinstance(schema, list):
        for each in schema:
            _refuse_unknown_keywords(each)
    for keyword, value in schema.items() if isinstance(schema, dict) else ():
        if keyword not in _KEYWORDS:
            hint = did_you_mean(nearest(keyword, _KEYWORDS)) or " Remove it."
            raise ValueError(f"has {json.dumps(keyword)}, which is no keyword that a rule can use.{hint}")
        if keyword in _BY_NAME and isinstance(value, dict):
            _refuse_unknown_keywords(list(value.values()))
        elif keyword in (*_NESTED, *_CONDITIONS):
            _refuse_unknown_keywords(value)


def _approvers(value: object) -> object:
    if isinstance(value, str) and value.strip().lower() == SELF:
        return SELF
    if isinstance(value, list | tuple) and value and all(isinstance(g, str) and g.strip() for g in value):
        groups = tuple(group.strip() for group in value)
        if SELF in map(str.lower, groups):
            raise ValueError(
                'has "self" among its groups, where nobody could give it. Write "approval": "self".'
            )
        return groups
    raise ValueError('must be "self", or a list of groups, like ["leads"].')


class ToolRule(Section):
    arguments: Mapping[str, Annotated[Any, AfterValidator(_argument_schema)]] = Field(default_factory=dict)
    """For each parameter, a schema that its value must satisfy as well."""
    approval: Annotated[Literal["self"] | tuple[str, ...], BeforeValidator(_approvers)] | None = None
    description: OptionalText = None
    read_only: Switch | None = None
