"""Splits an oversized result into the text to store and the result to return."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Raw

from adapters.protocol import jsonrpc
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from gateway.catalog.schemas.validation import Validator, compile_schema
from gateway.pipeline.large_results import paging
from gateway.pipeline.large_results.truncate_json import shrunk


def cut(result: Result, schema: JsonObject | None, result_id: str, budget: int) -> tuple[str, Result] | None:
    """Return the whole text and the truncated result, or None if it fits. Media and links stay untouched."""
    blocks = jsonrpc.decode_items(result["content"]) if "content" in result else []
    texts = [_text_in(jsonrpc.decode(block)) for block in blocks]
    present = [text for text in texts if text is not None]
    whole, structured = "\n".join(present), jsonrpc.member(result, "structuredContent")
    compact = jsonrpc.encode(structured)
    if structured is not None and not _repeats(structured, present):
        as_text = compact.decode()
        whole = f"{whole}\n\nstructuredContent:\n{as_text}" if whole else as_text
    if max(len(whole.encode()), len(result.get("structuredContent", b""))) <= budget:
        return None

    first, notes = {key: value for key, value in result.items() if key != "structuredContent"}, []
    if structured is not None and len(compact) <= budget // 2:
        first["structuredContent"], budget = Raw(compact), budget - len(compact)
    elif structured is not None and schema is not None:
        budget //= 2  # a client may show both the text and the structured content
        note = f'[Cut short. read_result with id "{result_id}" gives all {len(whole)} characters.]'
        smaller = shrunk(structured, note, budget, _schema_check(schema, compact))
        first["structuredContent"] = Raw(smaller) if smaller else result["structuredContent"]
        if not smaller:
            notes.append("[structuredContent is whole, because its schema allows no shorter form.]")
    parts = [{"type": "text", "text": text} for text in (*paging.page(whole, result_id, 0, budget), *notes)]
    first["content"] = jsonrpc.raw(
        [*parts, *(b for b, text in zip(blocks, texts, strict=True) if text is None)]
    )
    return whole, first


def _text_in(block: Any) -> str | None:
    kind, resource = object_at(block).get("type"), object_at(block, "resource")
    if kind == "text" and isinstance(block.get("text"), str):
        return str(block["text"])
    if kind == "resource" and isinstance(resource.get("text"), str):
        return f"{resource.get('uri')}:\n{resource['text']}"
    return None


def _schema_check(schema: JsonObject, original: bytes) -> Callable[[bytes], bool]:
    """Return a schema check. It covers formats if the original met them: the TypeScript SDK checks them."""
    if (validator := compile_schema(schema)) is None:
        return lambda text: False
    if validator.is_valid(original):
        strict = Validator(jsonrpc.encode(schema).decode(), validate_formats=True, offline=True)
        if strict.is_valid(original):
            return strict.is_valid
    return validator.is_valid


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Whether the texts only repeat the structured content, as the specification recommends.

    SDKs wrap a lone value in an object, and send a list as one block for each item.
    """
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()
    return any(
        _encodes("\n".join(texts), form)
        or (isinstance(form, list) and len(form) == len(texts) > 0 and all(map(_encodes, texts, form)))
        for form in forms
    )


def _encodes(text: str, value: Any) -> bool:
    with suppress(*jsonrpc.MALFORMED):
        return bool(text == value or jsonrpc.decode_strictly(text) == value)
    return False
