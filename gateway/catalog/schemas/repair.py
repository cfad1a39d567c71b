"""Repairs listed definitions just enough that strict clients accept the list.

One bad entry makes the official clients reject a whole list, and behind a gateway that would cost
every server's tools. A sound definition comes back equal to what went in.
"""

from collections.abc import Callable, Mapping
from typing import Any

from mcp.shared.inbound import X_MCP_HEADER_KEY, find_invalid_x_mcp_header
from pydantic import AwareDatetime, TypeAdapter, ValidationError

from adapters.protocol.jsonrpc import JsonObject, nests_deeper_than
from gateway.catalog.schemas.validation import clients_can_compile

MAX_NESTING = 64

Check = Callable[[Any], bool]


class Malformed(Exception):
    """An entry cannot be repaired. The message says why."""


def _is(kind: type) -> Check:
    return lambda value: isinstance(value, kind)


def _list_of(check: Check) -> Check:
    return lambda value: isinstance(value, list) and all(map(check, value))


def _fits(checks: Mapping[str, Check], required: str | None = None) -> Check:
    return lambda value: (
        isinstance(value, dict) and _without_misfits(value, checks) == value and required in (None, *value)
    )


def _one_of(*choices: str) -> Check:
    return lambda value: value in choices


def _is_timestamp(value: object) -> bool:
    try:
        return isinstance(value, str) and "T" in value and bool(_TIMESTAMP.validate_python(value))
    except ValidationError:
        return False


_TIMESTAMP = TypeAdapter(AwareDatetime)
_TEXT, _FLAG, _OBJECT = _is(str), _is(bool), _is(dict)
_ICON = {"src": _TEXT, "mimeType": _TEXT, "sizes": _list_of(_TEXT), "theme": _one_of("light", "dark")}
_COMMON = {"title": _TEXT, "description": _TEXT, "_meta": _OBJECT, "icons": _list_of(_fits(_ICON, "src"))}
_TOOL = {
    **_COMMON,
    "annotations": _OBJECT,
    "outputSchema": _OBJECT,
    "execution": _fits({"taskSupport": _one_of("forbidden", "optional", "required")}),
}
_HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
_TOOL_ANNOTATIONS = {"title": _TEXT, **dict.fromkeys(_HINTS, _FLAG)}
_SCHEMA = {"$schema": _TEXT, "properties": _OBJECT, "required": _list_of(_TEXT)}
_PROMPT = {**_COMMON, "arguments": _is(list)}
_PROMPT_ARGUMENT = {"title": _TEXT, "description": _TEXT, "required": _FLAG}
_RESOURCE = {
    **_COMMON,
    "name": _TEXT,
    "mimeType": _TEXT,
    "annotations": _OBJECT,
    "size": lambda v: type(v) is int,
}
_RESOURCE_ANNOTATIONS = {
    "audience": _list_of(_one_of("user", "assistant")),
    "priority": lambda v: isinstance(v, int | float) and not isinstance(v, bool) and 0 <= v <= 1,
    "lastModified": _is_timestamp,
}


def _without_misfits(value: JsonObject, checks: Mapping[str, Check]) -> JsonObject:
    """Drop the optional fields that have the wrong type. Unknown fields stay."""
    return {key: field for key, field in value.items() if key not in checks or checks[key](field)}


def _entry(
    value: object, key: str, checks: Mapping[str, Check], annotations: Mapping[str, Check]
) -> JsonObject:
    if not isinstance(value, dict):
        raise Malformed("it is not an object")
    if not isinstance(value.get(key), str) or not value[key]:
        raise Malformed(f"it has no {key}")
    if nests_deeper_than(value, MAX_NESTING):
        raise Malformed(f"it nests more than {MAX_NESTING} levels deep")
    entry = _without_misfits(value, checks)
    if isinstance(entry.get("annotations"), dict):
        entry["annotations"] = _without_misfits(entry["annotations"], annotations)
    return entry


def tool(value: object) -> JsonObject:
    entry = _entry(value, "name", _TOOL, _TOOL_ANNOTATIONS)
    entry["inputSchema"] = _input_schema(entry.get("inputSchema"))
    if "outputSchema" in entry:
        entry["outputSchema"] = _schema(entry["outputSchema"])
        # Clients compile it as they list, and one that does not compile fails the list.
        if not clients_can_compile(entry["outputSchema"]):
            del entry["outputSchema"]
    return entry


def _input_schema(value: object) -> JsonObject:
    schema = {} if value is None or value is True else value
    if not isinstance(schema, dict):
        raise Malformed("its inputSchema is not an object")
    kind = schema.get("type") or "object"
    if kind != "object" and not (isinstance(kind, list) and "object" in kind):
        raise Malformed('the type of its inputSchema is not "object"')
    repaired = {**_schema(schema), "type": "object"}
    # Modern clients must hide a tool whose header marks are invalid.
    return _without_header_marks(repaired) if find_invalid_x_mcp_header(repaired) else repaired


def _schema(value: JsonObject) -> JsonObject:
    schema = _without_misfits(value, _SCHEMA)
    if "properties" in schema:
        schema["properties"] = {name: _as_object(sub) for name, sub in schema["properties"].items()}
    return schema


def _as_object(schema: object) -> JsonObject:
    """Turn a boolean schema into the equivalent object, since the TypeScript SDK 1.x refuses booleans."""
    return schema if isinstance(schema, dict) else {"not": {}} if schema is False else {}


def _without_header_marks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_header_marks(sub) for key, sub in value.items() if key != X_MCP_HEADER_KEY}
    return [_without_header_marks(item) for item in value] if isinstance(value, list) else value


def prompt(value: object) -> JsonObject:
    entry = _entry(value, "name", _PROMPT, {})
    if "arguments" in entry:
        try:
            entry["arguments"] = [_entry(each, "name", _PROMPT_ARGUMENT, {}) for each in entry["arguments"]]
        except Malformed:
            raise Malformed("one of its arguments has no name") from None
    return entry


def resource(value: object, key: str = "uri") -> JsonObject:
    entry = _entry(value, key, _RESOURCE, _RESOURCE_ANNOTATIONS)
    entry.setdefault("name", entry[key])
    return entry


def template(value: object) -> JsonObject:
    return resource(value, "uriTemplate")
