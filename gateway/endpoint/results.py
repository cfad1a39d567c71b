"""Converts a result to the client's era. Only the members that differ between eras are touched."""

from msgspec import Raw

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.jsonrpc import Result
from gateway import IMPLEMENTATION
from gateway.catalog.lists.lists import LISTS
from gateway.pipeline.results import MAX_DECODED_META_BYTES

_CACHED_METHODS = frozenset({"server/discover", "resources/read", *LISTS})
_SERVER_INFO = jsonrpc.raw(IMPLEMENTATION)
_NONE = Raw()
_COMPLETE, _ZERO, _PRIVATE = jsonrpc.raw("complete"), jsonrpc.raw(0), jsonrpc.raw("private")


def for_modern(method: str, result: Result) -> Result:
    result.setdefault("resultType", _COMPLETE)
    if method in _CACHED_METHODS and result["resultType"] == _COMPLETE:
        result.setdefault("ttlMs", _ZERO)
        result["cacheScope"] = _PRIVATE  # what is public on the server may not be for all of our users
    if len(given := result.get("_meta", _NONE)) > MAX_DECODED_META_BYTES and jsonrpc.starts_with(given, b"{"):
        result["_meta"] = _with_server_info(given)
        return result
    meta = jsonrpc.members_of(given) if given else None
    result["_meta"] = jsonrpc.raw({**(meta or {}), mcp.SERVER_INFO_KEY: _SERVER_INFO})
    return result


def _with_server_info(meta: Raw) -> Raw:
    """Add our name to a large object without decoding it."""
    ours = jsonrpc.encode({mcp.SERVER_INFO_KEY: _SERVER_INFO})
    return Raw(b"".join((ours[:-1], b",", memoryview(meta)[1:])))


def for_legacy(result: Result) -> Result:
    for key in ("resultType", "ttlMs", "cacheScope"):
        result.pop(key, None)
    is_small = 0 < len(result.get("_meta", _NONE)) <= MAX_DECODED_META_BYTES
    if is_small and (meta := jsonrpc.members_of(result["_meta"])) and mcp.SERVER_INFO_KEY in meta:
        del meta[mcp.SERVER_INFO_KEY], result["_meta"]
        if meta:
            result["_meta"] = jsonrpc.raw(meta)
    # This era allows only an object here, and its clients fail the call on anything else.
    if (value := result.get("structuredContent")) is not None and not jsonrpc.starts_with(value, b"{"):
        del result["structuredContent"]
        if value != Raw(b"null"):
            result["structuredContent"] = jsonrpc.raw({"result": value})
    return result
