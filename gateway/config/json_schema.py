"""A JSON Schema of the configuration, for completion in editors. It is made from the models."""

from typing import Any

from gateway.config import keys, presets
from gateway.config.schema import Settings

_KEYWORDS = {"ge": "minimum", "le": "maximum"}  # pydantic leaves these as they are behind a validator
_TEXT = {"type": ["string", "number", "boolean"]}
_TEXTS_BY_NAME = {"type": "object", "additionalProperties": {"type": [*_TEXT["type"], "null"]}}


def json_schema() -> dict[str, Any]:
    schema: dict[str, Any] = _for_editors(Settings.model_json_schema(by_alias=True))
    # What validators accept or demand beyond the annotated types.
    schema["$defs"]["ServerConfig"]["properties"] |= {
        "preset": {"enum": list(presets.PRESETS)},
        "type": {"enum": ["stdio", "http", "sse", "ws", "openapi", "streamable-http"]},
        "args": {"type": "array", "items": _TEXT},
        "env": _TEXTS_BY_NAME,
        "headers": _TEXTS_BY_NAME,
        "oauth": {"anyOf": [{"$ref": "#/$defs/OAuthConfig"}, {"type": "boolean"}]},
    }
    schema["$defs"]["OAuthConfig"]["properties"]["scopes"] = {"type": ["array", "string"]}
    for section, foreign in ((schema, keys.TOP_LEVEL), (schema["$defs"]["ServerConfig"], keys.SERVER)):
        section["properties"]["sandbox"] = {"anyOf": [{"$ref": "#/$defs/SandboxConfig"}, {"type": "boolean"}]}
        section["properties"] |= {key: {"doNotSuggest": True} for key in sorted(foreign.harmless)}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Toolbooth configuration",
        "allowComments": True,
        "allowTrailingCommas": True,
        **schema,
    }


def _for_editors(part: Any) -> Any:
    """The schema without what describes Python rather than the file, such as class names and docstrings."""
    if isinstance(part, list):
        return [_for_editors(item) for item in part]
    if not isinstance(part, dict):
        return part
    return {
        _KEYWORDS.get(key, key): _for_editors(value)
        for key, value in part.items()
        if not (key in ("title", "description") and isinstance(value, str))
        and not (key == "default" and (value is None or isinstance(value, dict)))
    }
