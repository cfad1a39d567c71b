"""Makes and reads results, and puts the server's prefix into their URIs. Other bytes pass unchanged."""

import re
from collections.abc import Callable

from msgspec import Raw

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import Result
from gateway.access.audit import Outcome
from gateway.catalog import uris
from gateway.catalog.server_catalog import ServerCatalog

_MENTIONS_RESOURCE = re.compile(rb'"resource(?:_link)?"')


def text_result(*texts: str, is_error: bool = False, meta: object = None) -> Result:
    result = {"content": [{"type": "text", "text": text} for text in texts], "isError": is_error}
    return jsonrpc.as_result({**result, "_meta": meta} if meta else result)


def outcome_of(result: Result) -> Outcome:
    if "isError" in result and bytes(result["isError"]) == b"true":
        return "error"
    return "input_required" if needs_input(result) else "ok"


def needs_input(result: Result) -> bool:
    return "resultType" in result and bytes(result["resultType"]) == b'"input_required"'


def expose_uris(method: str, result: Result, upstream: ServerCatalog) -> None:
    def expose(holder: Result) -> None:
        if isinstance(uri := jsonrpc.member(holder, "uri"), str):
            holder["uri"] = jsonrpc.raw(uris.expose(upstream.prefix, uri))

    def content_block(block: Result) -> None:
        kind = jsonrpc.member(block, "type")
        if kind == "resource_link":
            expose(block)
        elif kind == "resource":
            _rewrite(block, "resource", expose)

    # A server without resources links to things that the client has to fetch by itself.
    if not upstream.has_resources and not upstream.has_apps:
        return
    if method == "resources/read":
        rewrite_contents(result, expose)
    elif method == "prompts/get":
        rewrite_blocks(method, result, content_block)
    elif method == "tools/call":
        if "content" in result and _MENTIONS_RESOURCE.search(memoryview(result["content"])):
            rewrite_blocks(method, result, content_block)
        if upstream.has_apps and uris.view_uri(meta := jsonrpc.object_at(jsonrpc.member(result, "_meta"))):
            result["_meta"] = jsonrpc.raw(uris.with_exposed_view(upstream.prefix, meta))


def rewrite_contents(result: Result, change: Callable[[Result], None]) -> None:
    """Apply `change` to each of the contents of a resource that was read."""
    _rewrite(result, "contents", change)


def rewrite_blocks(method: str, result: Result, change: Callable[[Result], None]) -> None:
    """Apply `change` to each content block of a tool's result or a prompt."""
    if method == "prompts/get":
        _rewrite(result, "messages", lambda message: _rewrite(message, "content", change))
    elif method == "tools/call":
        _rewrite(result, "content", change)


def _rewrite(holder: Result, key: str, rewrite: Callable[[Result], None]) -> None:
    """Apply `rewrite` to the object at `key`, or to each object in the array there."""

    def rewritten(value: Raw) -> Raw | Result:
        if (members := jsonrpc.members_of(value)) is None:
            return value
        rewrite(members)
        return members

    if key in holder and jsonrpc.starts_with(holder[key], b"["):
        holder[key] = jsonrpc.raw([rewritten(item) for item in jsonrpc.decode_items(holder[key])])
    elif key in holder:
        holder[key] = jsonrpc.raw(rewritten(holder[key]))
