"""Splits an oversized result into the text to store and the result to return."""

import codecs
from collections.abc import Callable, Iterable
from contextlib import suppress
from io import BytesIO

from msgspec import Raw

from adapters.protocol import jsonrpc, scanning, shallow
from adapters.protocol.jsonrpc import JsonObject, Result
from adapters.turns import Work
from gateway.catalog.schemas.validation import compile_schema
from gateway.pipeline.large_results import paging
from gateway.pipeline.large_results.comparing import compacted, repeats
from gateway.pipeline.large_results.truncate_json import beginning_of, shrunk
from gateway.pipeline.results import sorted_blocks

PART_LENGTH = 1 << 18
STRUCTURE_HEADING = "\n\nstructuredContent:\n"


def cut(
    result: Result, schema: JsonObject | None, result_id: str, budget: int
) -> Work[tuple[list[str], Result] | None]:
    """Return the whole text in parts and the truncated result, or None if it fits. Media and links stay."""
    text, starts, others = yield from sorted_blocks(result)
    structured, sections = result.get("structuredContent", Raw(b"null")), [text]
    compact = yield from _joined(compacted(structured))
    if (has_structure := compact != b"null") and not (yield from repeats(compact, text, starts)):
        sections = [text, STRUCTURE_HEADING.encode(), compact] if text else [compact]
    if max(sum(map(len, sections)), len(structured)) <= budget:
        return None
    parts = yield from in_parts(sections)
    length = sum(map(len, parts))

    first, notes = {key: value for key, value in result.items() if key != "structuredContent"}, []
    if has_structure and len(compact) <= budget // 2:
        first["structuredContent"], budget = Raw(compact), budget - len(compact)
    elif has_structure and schema is not None:
        budget //= 2  # a client may show both the text and the structured content
        note = f'[Cut short. read_result with id "{result_id}" gives all {length} characters.]'
        smaller = None
        with suppress(shallow.TooMany):
            value = yield from beginning_of(Raw(compact), budget)
            smaller = yield from shrunk(value, note, budget, _schema_check(schema, jsonrpc.encode(value)))
        first["structuredContent"] = Raw(smaller) if smaller else structured
        if not smaller:
            notes.append("[structuredContent is whole, because its schema allows no shorter form.]")
    page = paging.page(paging.Text(list(map(len, parts)), parts.__getitem__), result_id, 0, budget)
    blocks = jsonrpc.encode([{"type": "text", "text": each} for each in (*page, *notes)])
    first["content"] = Raw(b"".join((blocks[:-1], others, b"]")))
    yield
    return parts, first


def _joined(pieces: Iterable[bytes]) -> Work[bytes]:
    joined = BytesIO()
    for piece in pieces:
        joined.write(piece)
        yield
    return joined.getvalue()


def in_parts(sections: list[bytes]) -> Work[list[str]]:
    decode, parts = codecs.getincrementaldecoder("utf-8")("replace").decode, [""]
    for window in (window for section in sections for window in scanning.windows(section)):
        if len(parts[-1]) >= PART_LENGTH:
            parts.append("")
        parts[-1] += decode(window)
        yield
    return parts


def _schema_check(schema: JsonObject, original: bytes) -> Callable[[bytes], bool]:
    """Return a schema check. It covers formats unless the original broke only those: clients check them."""
    lax, strict = compile_schema(schema), compile_schema(schema, formats=True)
    if lax is None or strict is None:
        return lambda text: False
    chosen = (
        lax
        if lax.can_judge(original) and lax.is_valid(original) and not strict.is_valid(original)
        else strict
    )
    return lambda text: chosen.can_judge(text) and chosen.is_valid(text)
