"""Reads and sets the read-only mark in a tool's definition."""

from adapters.protocol.jsonrpc import JsonObject, object_at


def says_read_only(definition: JsonObject) -> bool:
    return object_at(definition, "annotations").get("readOnlyHint") is True


def with_read_only(definition: JsonObject, mark: bool) -> JsonObject:
    return {**definition, "annotations": {**object_at(definition, "annotations"), "readOnlyHint": mark}}
