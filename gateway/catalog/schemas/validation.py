"""Compiles untrusted JSON Schemas, and explains why a value does not fit one."""

from functools import cache, cached_property, partial
from itertools import islice
from typing import Any

import jsonschema_rs

from adapters.protocol import jsonrpc, scanning
from adapters.protocol.jsonrpc import JsonObject, object_at
from adapters.protocol.patterns import is_portable
from adapters.turns import at_once
from gateway.catalog.schemas.effort import steps_per_value
from gateway.catalog.schemas.reading import HOLD_NAMED_SCHEMAS

MAX_SCHEMA_BYTES = 512 << 10

_MAX_PROBLEMS = 5
_HOLD_DATA = ("const", "default", "enum", "examples")
_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)
_LEAST_STEPS, _STEPS_PER_BYTE, _MOST_STEPS = 100_000, 50, 3_000_000
_ANY_DEPTH = 100


class Validator:
    """A compiled schema. Ask `can_judge` before `is_valid`, unless the schema is the gateway's own."""

    def __init__(self, schema: JsonObject, text: str, *, formats: bool) -> None:
        self._schema = schema
        self._compiled = jsonschema_rs.JsonTextValidator(
            text, validate_formats=formats, pattern_options=_PATTERNS, offline=True
        )
        self.is_valid = self._compiled.is_valid
        self._steps = cache(partial(steps_per_value, schema))

    def can_judge(self, value: bytes) -> bool:
        """Whether checking this JSON is sure to take a short time, and one in proportion to its size."""
        allowed = min(_LEAST_STEPS + _STEPS_PER_BYTE * len(value), _MOST_STEPS)
        if self._steps(_ANY_DEPTH) * len(value) <= allowed:
            return True
        values = jsonrpc.most_values_in(value) + len(value) // 64
        return self._steps(at_once(scanning.depth_of(value))) * values <= allowed

    def problems_in(self, value: bytes) -> list[str]:
        """Describe the first few ways in which this JSON does not fit the schema."""
        errors = self._explainer._compiled.iter_errors(value) if self._explainer else ()
        return [_describe(error) for error in islice(errors, _MAX_PROBLEMS)]

    @cached_property
    def _explainer(self) -> "Validator | None":
        return compile_schema(_with_closed_alternatives(self._schema))


def compile_schema(schema: JsonObject, *, formats: bool = False) -> Validator | None:
    """Compile a schema. Return None if it is huge, is invalid, or refers to another document."""
    try:
        text = jsonrpc.encode(schema).decode()
        return Validator(schema, text, formats=formats) if len(text) <= MAX_SCHEMA_BYTES else None
    except (ValueError, jsonschema_rs.ReferencingError):
        return None


def _with_closed_alternatives(schema: Any) -> Any:
    """Wrap each anyOf and oneOf in a double `not`, under which the validator judges without explaining.

    Explaining every branch takes time exponential in the depth of a recursive schema.
    """
    if not isinstance(schema, dict):
        return [_with_closed_alternatives(item) for item in schema] if isinstance(schema, list) else schema
    closed = {
        k: v if k in _HOLD_DATA and isinstance(v, list) else _with_closed_alternatives(v)
        for k, v in schema.items()
    }
    if choices := {key: closed.pop(key) for key in ("anyOf", "oneOf") if isinstance(closed.get(key), list)}:
        closed["allOf"] = [*closed.get("allOf", ()), {"not": {"not": choices}}]
    return closed


def _describe(error: jsonschema_rs.ValidationError) -> str:
    message = "not one of the forms that the schema allows" if error.kind.name == "not" else error.message
    if len(message) > 200:
        message = f"{message[:60]} … {message[-130:]}"
    where = ".".join(map(str, error.instance_path))
    return f"{where:.100}: {message}" if where else message


def clients_can_compile(schema: JsonObject) -> bool:
    return compile_schema(schema) is not None and not _stops_ajv(schema)


def _stops_ajv(schema: object) -> bool:
    """Whether the schema has something that we accept and ajv, the TypeScript SDK's validator, does not."""
    if not isinstance(schema, dict):
        return isinstance(schema, list) and any(map(_stops_ajv, schema))
    candidates = (schema.get("pattern"), *object_at(schema, "patternProperties"))
    patterns = [pattern for pattern in candidates if isinstance(pattern, str)]
    inner = [
        list(value.values()) if key in HOLD_NAMED_SCHEMAS and isinstance(value, dict) else value
        for key, value in schema.items()
        if key not in _HOLD_DATA
    ]
    return (
        not all(map(is_portable, patterns))
        or "id" in schema
        or ("nullable" in schema and "type" not in schema)
        or _stops_ajv(inner)
    )
