"""From an oversized result to the text that is kept and the result that is returned."""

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
    """None if the text and JSON in it fit after all. Images, audio and links stay as they are."""
    blocks = jsonrpc.decode_items(result["content"]) if "content" in result else []
    texts = [_text_in(jsonrpc.decode(block)) for block in blocks]
    said = [text for text in texts if text is not None]
    whole, structured = "\n".join(said), jsonrpc.member(result, "structuredContent")
    compact = jsonrpc.encode(structured)
    if structured is not None and not _repeats(structured, said):
        as_text = compact.decode()
        whole = f"{whole}\n\nstructuredContent:\n{as_text}" if whole else as_text
    if max(len(whole.encode()), len(result.get("structuredContent", b""))) <= budget:
        return None

    first, remarks = {key: value for key, value in result.items() if key != "structuredContent"}, []
    if structured is not None and len(compact) <= budget // 2:
        first["structuredContent"], budget = Raw(compact), budget - len(compact)
    elif structured is not None and schema is not None:
        budget //= 2  # a client may show both
        note = f'[Cut short. read_result with id "{result_id}" gives all {len(whole)} characters.]'
        smaller = shrunk(structured, note, budget, _judge(schema, compact))
        first["structuredContent"] = Raw(smaller) if smaller else result["structuredContent"]
        if not smaller:
            remarks.append("[structuredContent is whole, because its schema allows no shorter form.]")
    parts = [{"type": "text", "text": text} for text in (*paging.page(whole, result_id, 0, budget), *remarks)]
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


def _judge(schema: JsonObject, original: bytes) -> Callable[[bytes], bool]:
    """The TypeScript SDK checks formats such as `uri`, so they must hold wherever the server kept to them."""
    if (validator := compile_schema(schema)) is None:
        return lambda text: False
    if validator.is_valid(original):
        strict = Validator(jsonrpc.encode(schema).decode(), validate_formats=True, offline=True)
        if strict.is_valid(original):
            return strict.is_valid
    return validator.is_valid


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Servers are told to send their structured content as text too.

    SDKs wrap a lone value, and send a list as one block for each item.
    """
    forms = [structured]
    if isinstance(structured, dict) and len(structured) == 1:
        forms += structured.values()
    return any(
        _says("\n".join(texts), form)
        or (isinstance(form, list) and len(form) == len(texts) > 0 and all(map(_says, texts, form)))
        for form in forms
    )


def _says(text: str, value: Any) -> bool:
    with suppress(*jsonrpc.MALFORMED):
        return bool(text == value or jsonrpc.decode_strictly(text) == value)
    return False
