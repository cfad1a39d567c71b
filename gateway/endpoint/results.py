"""Converts a result to the client's era. Only the members that differ between eras are touched."""

from msgspec import Raw

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.jsonrpc import Result
from gateway import IMPLEMENTATION
from gateway.catalog.lists.lists import LISTS

_CACHED_METHODS = frozenset({"server/discover", "resources/read", *LISTS})
_SERVER_INFO = jsonrpc.raw(IMPLEMENTATION)
_COMPLETE, _ZERO, _PRIVATE = jsonrpc.raw("complete"), jsonrpc.raw(0), jsonrpc.raw("private")


def for_modern(method: str, result: Result) -> Result:
    result.setdefault("resultType", _COMPLETE)
    if method in _CACHED_METHODS and result["resultType"] == _COMPLETE:
        result.setdefault("ttlMs", _ZERO)
        result["cacheScope"] = _PRIVATE  # what is public on the server may not be for all of our users
    meta = jsonrpc.members_of(result["_meta"]) if "_meta" in result else None
    result["_meta"] = jsonrpc.raw({**(meta or {}), mcp.SERVER_INFO_KEY: _SERVER_INFO})
    return result


def for_legacy(result: Result) -> Result:
    for key in ("resultType", "ttlMs", "cacheScope"):
        result.pop(key, None)
    if "_meta" in result and (meta := jsonrpc.members_of(result["_meta"])) and mcp.SERVER_INFO_KEY in meta:
        del meta[mcp.SERVER_INFO_KEY], result["_meta"]
        if meta:
            result["_meta"] = jsonrpc.raw(meta)
    # This era allows only an object here, and its clients fail the call on anything else.
    if (value := result.get("structuredContent")) is not None and not jsonrpc.starts_with(value, b"{"):
        del result["structuredContent"]
        if value != Raw(b"null"):
            result["structuredContent"] = jsonrpc.raw({"result": value})
    return result
