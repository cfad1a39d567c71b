"""Turns content that a client's revision does not know into text. An unknown block fails a whole result."""

import re
from io import BytesIO

from msgspec import Raw

from adapters.protocol import jsonrpc, scanning, shallow
from adapters.protocol.jsonrpc import Result
from adapters.turns import Work
from gateway.pipeline.results import rewrite_blocks

UNKNOWN_BLOCKS = {"2024-11-05": ("resource_link", "audio"), "2025-03-26": ("resource_link",)}
"""The types of content block that came after each revision."""

_FIRST_BLOCK = re.compile(rb"\[\s*+[^\s\]]")
_KEPT = ("annotations", "_meta")
_LINK_FIELDS = ("uri", "name", "title", "description", "mimeType", "size")


def convert_content(method: str, result: Result, revision: str) -> Work[None]:
    def convert(block: Result) -> Work[None]:
        if (kind := jsonrpc.short_text(block, "type")) in UNKNOWN_BLOCKS[revision]:
            text = _audio_text(block, revision) if kind == "audio" else _link_text(block)
            kept = {key: block[key] for key in _KEPT if key in block}
            block.clear()
            block.update(jsonrpc.as_result({"type": "text", "text": text}), **kept)
        yield

    blocks = result.get("messages" if method == "prompts/get" else "content", b"")
    if (yield from scanning.contains(blocks, b'"resource_link"', b'"audio"')):
        yield from rewrite_blocks(method, result, convert)
    # These revisions have no structured content either, so alone it would make an empty result.
    content = memoryview(result.get("content", b""))
    if "structuredContent" in result and not _FIRST_BLOCK.match(content, 0, scanning.WINDOW):
        (block := BytesIO()).write(b'[{"type":"text","text":')
        for piece in shallow.quoted(result["structuredContent"]):
            block.write(piece)
            yield
        block.write(b"}]")
        result["content"] = Raw(block.getvalue())


def _field(block: Result, key: str) -> object:
    is_small = len(block.get(key, b"")) <= scanning.WINDOW
    return jsonrpc.member(block, key) if is_small else jsonrpc.short_text(block, key)


def _link_text(block: Result) -> str:
    fields = ((key, _field(block, key)) for key in _LINK_FIELDS)
    return "\n".join(
        ["Link to a resource", *(f"{key}: {value}" for key, value in fields if value is not None)]
    )


def _audio_text(block: Result, revision: str) -> str:
    kind = _field(block, "mimeType") or "unknown type"
    return f"[Audio ({kind}) is left out, because this client's MCP revision, {revision}, has no audio.]"
