"""Makes and reads results, and puts the server's prefix into their URIs. Other bytes pass unchanged."""

from array import array
from collections.abc import Callable
from io import BytesIO

from msgspec import Raw

from adapters.protocol import jsonrpc, scanning, shallow
from adapters.protocol.jsonrpc import JsonObject, Result
from adapters.turns import SMALL_BYTES, Work
from gateway.access.audit import Outcome
from gateway.catalog import uris
from gateway.catalog.server_catalog import ServerCatalog

MAX_DECODED_META_BYTES = 1 << 16
"""A result's `_meta` that is larger has lost its server's name by the time that it leaves the steps."""

Change = Callable[[Result], Work[None]]
"""Changes an object in place. Its values can be of any size, so it works in steps."""

_TRUE, _NULL, _INPUT_REQUIRED = jsonrpc.raw(True), jsonrpc.raw(None), jsonrpc.raw("input_required")
_RESOURCE = b'"resource'


def text_result(*texts: str, is_error: bool = False, meta: object = None) -> Result:
    result = {"content": [{"type": "text", "text": text} for text in texts], "isError": is_error}
    return jsonrpc.as_result({**result, "_meta": meta} if meta else result)


def outcome_of(result: Result) -> Outcome:
    if "isError" in result and result["isError"] == _TRUE:
        return "error"
    return "input_required" if needs_input(result) else "ok"


def needs_input(result: Result) -> bool:
    return "resultType" in result and result["resultType"] == _INPUT_REQUIRED


def has_structure(result: Result) -> bool:
    return "structuredContent" in result and result["structuredContent"] != _NULL


def value_of(result: Result) -> Work[bytes]:
    """Return what a script gets of a result: its structured content, else its text, else its blocks."""
    if has_structure(result):
        return bytes(result["structuredContent"])
    text, starts, others = yield from sorted_blocks(result)
    return text if starts or not others else b"[%b]" % others[1:]


def error_text(result: Result) -> Work[str]:
    text, _, _ = yield from sorted_blocks(result)
    return (text or bytes(result.get("structuredContent", b"It reported an error."))).decode(errors="replace")


def sorted_blocks(result: Result) -> Work[tuple[bytes, "array[int]", bytes]]:
    """Return the blocks' texts on a line each, where each starts, and the other blocks after a comma each."""
    text, starts, others = BytesIO(), array("Q"), BytesIO()
    for block in shallow.each_item(result.get("content", Raw(b"[]"))):
        yield
        if block is None:
            continue
        if (found := (yield from _text_in(block))) is None:
            others.writelines((b",", memoryview(block)))
            continue
        text.write(b"\n" if starts else b"")
        starts.append(text.tell())
        text.write(found[0].encode())
        for piece in shallow.text_of(found[1]):
            text.write(piece.encode())
            yield
    return text.getvalue(), starts, others.getvalue()


def _text_in(block: Raw) -> Work[tuple[str, Raw] | None]:
    """Return a block's heading and its text as JSON, or None if it holds no text."""
    holder, heading = (yield from shallow.members(block)) or {}, ""
    if (kind := jsonrpc.short_text(holder, "type")) == "resource":
        holder = (yield from shallow.members(holder.get("resource", Raw()))) or {}
        heading = f"{jsonrpc.short_text(holder, 'uri')}:\n"
    is_text = kind in ("text", "resource") and jsonrpc.starts_with(holder.get("text", Raw()), b'"')
    return (heading, holder["text"]) if is_text else None


def may_hold_uris(method: str, result: Result, upstream: ServerCatalog) -> bool:
    """Whether `expose_uris` can have anything to do. For a small result, this says no at little cost."""
    # A server without resources links to things that the client has to fetch by itself.
    if not upstream.has_resources and not upstream.has_apps:
        return False
    if method != "tools/call" or (upstream.has_apps and "_meta" in result):
        return True
    content = result.get("content", b"")
    return len(content) > SMALL_BYTES or _RESOURCE in bytes(content)


def expose_uris(method: str, result: Result, upstream: ServerCatalog) -> Work[None]:
    def expose(holder: Result) -> Work[None]:
        if (uri := jsonrpc.short_text(holder, "uri")) is not None:
            holder["uri"] = jsonrpc.raw(uris.expose(upstream.prefix, uri))
        yield

    def content_block(block: Result) -> Work[None]:
        kind = jsonrpc.short_text(block, "type")
        if kind == "resource_link":
            yield from expose(block)
        elif kind == "resource":
            yield from rewrite(block, "resource", expose)

    def view(meta: Result) -> Work[None]:
        value = yield from decoded_meta(meta)
        if uris.view_uri(value):
            meta |= jsonrpc.as_result(uris.with_exposed_view(upstream.prefix, value))

    if method == "resources/read":
        yield from rewrite(result, "contents", expose)
    elif method == "prompts/get" or (yield from scanning.contains(result.get("content", b""), _RESOURCE)):
        yield from rewrite_blocks(method, result, content_block)
    if method == "tools/call" and upstream.has_apps:
        yield from rewrite(result, "_meta", view)


def decoded_meta(meta: Result) -> Work[JsonObject]:
    """Decode what a `_meta` says about an App. The rest can be a view's data, of any size."""
    decoded: JsonObject = {}
    for key in ("ui", "ui/resourceUri"):
        if key in meta:
            decoded[key] = yield from shallow.decode(meta[key], longest_text=scanning.WINDOW)
    return decoded


def rewrite_blocks(method: str, result: Result, change: Change) -> Work[None]:
    """Apply `change` to each content block of a tool's result or a prompt."""
    if method == "prompts/get":
        yield from rewrite(result, "messages", lambda message: rewrite(message, "content", change))
    elif method == "tools/call":
        yield from rewrite(result, "content", change)


def rewrite(holder: Result, key: str, change: Change) -> Work[None]:
    """Apply `change` to the object at `key`, or to each object in the array there."""
    if (value := holder.get(key)) is None:
        return
    rewritten = BytesIO()
    if jsonrpc.starts_with(value, b"["):
        rewritten.write(b"[")
        for item in shallow.each_item(value):
            yield
            if item is not None:
                rewritten.write(b"," if rewritten.tell() > 1 else b"")
                yield from _write_changed(item, change, rewritten)
        rewritten.write(b"]")
    else:
        yield from _write_changed(value, change, rewritten)
    holder[key] = Raw(rewritten.getvalue())


def _write_changed(value: Raw, change: Change, target: BytesIO) -> Work[None]:
    try:
        members = yield from shallow.members(value)
    except (shallow.TooMany, *jsonrpc.MALFORMED):
        members = None
    if members is not None:
        yield from change(members)
        yield from shallow.write(members, target)
    else:
        target.write(memoryview(value))
