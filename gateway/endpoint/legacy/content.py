"""Turns content that a client's revision does not know into text. An unknown block fails a whole result."""

import re

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import Result
from gateway.pipeline.results import rewrite_blocks

UNKNOWN_BLOCKS = {"2024-11-05": ("resource_link", "audio"), "2025-03-26": ("resource_link",)}
"""The types of content block that came after each revision."""

_MENTIONS_ONE = re.compile(rb'"(?:resource_link|audio)"')
_FIRST_BLOCK = re.compile(rb"\[\s*[^\s\]]")
_KEPT = ("annotations", "_meta")
_LINK_FIELDS = ("uri", "name", "title", "description", "mimeType", "size")


def convert_content(method: str, result: Result, revision: str) -> None:
    def convert(block: Result) -> None:
        if (kind := jsonrpc.member(block, "type")) in UNKNOWN_BLOCKS[revision]:
            text = _audio_text(block, revision) if kind == "audio" else _link_text(block)
            kept = {key: block[key] for key in _KEPT if key in block}
            block.clear()
            block.update(jsonrpc.as_result({"type": "text", "text": text}), **kept)

    if any(_MENTIONS_ONE.search(memoryview(result[key])) for key in ("content", "messages") if key in result):
        rewrite_blocks(method, result, convert)
    # These revisions have no structured content either, so alone it would make an empty result.
    if "structuredContent" in result and not _FIRST_BLOCK.match(memoryview(result.get("content", b""))):
        text = str(result["structuredContent"], "utf-8", "replace")
        result["content"] = jsonrpc.raw([{"type": "text", "text": text}])


def _link_text(block: Result) -> str:
    fields = ((key, jsonrpc.member(block, key)) for key in _LINK_FIELDS)
    return "\n".join(
        ["Link to a resource", *(f"{key}: {value}" for key, value in fields if value is not None)]
    )


def _audio_text(block: Result, revision: str) -> str:
    kind = jsonrpc.member(block, "mimeType") or "unknown type"
    return f"[Audio ({kind}) is left out, because this client's MCP revision, {revision}, has no audio.]"
