"""Writes the argument `body` as JSON, a form, a multipart form or plain bytes."""

import base64
import mimetypes
import secrets
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from msgspec import Raw

from adapters.openapi import styles
from adapters.openapi.operations import BODY, BadArgument, Body, Field, Style, is_json
from adapters.protocol import jsonrpc, scanning
from adapters.protocol.jsonrpc import JsonObject

MAX_FORM_VALUES = 100_000

_REPEATED = Style("form", explode=True)
_IN_QUOTES = str.maketrans({'"': "%22", "\r": "%0D", "\n": "%0A", "\\": "%5C"})


class _Part(NamedTuple):
    name: str
    data: bytes
    content_type: str | None = None
    filename: str | None = None


def written(body: Body, given: Raw) -> tuple[str, bytes]:
    """The content type and the bytes to send. Raises `BadArgument`."""
    if body.kind == "json":
        return body.content_type, bytes(given)  # as they came, so no number changes
    outside_long_texts = (piece for kind, piece in scanning.pieces(given) if kind == "tokens")
    if sum(map(jsonrpc.most_values_in, outside_long_texts)) > MAX_FORM_VALUES:
        raise BadArgument(f'"{BODY}" is over the limit of {MAX_FORM_VALUES:,} values for a form.')
    value = jsonrpc.decode(given)
    if body.kind == "raw":
        file = _file(BODY, value, body.content_type)
        may_choose = body.content_type == "application/octet-stream"
        return (may_choose and file.content_type) or body.content_type, file.data
    if not isinstance(value, dict):
        raise BadArgument(f'"{BODY}" must be an object, with the fields of the form.')
    fields = list(_fields(body, value))
    if body.kind == "form":
        return body.content_type, styles.as_query([p for field in fields for p in _pairs(*field)]).encode()
    return _multipart([part for field in fields for part in _parts(*field)])


def _fields(body: Body, given: JsonObject) -> Iterator[tuple[str, object, Field]]:
    for name, value in given.items():
        field = body.fields.get(name, Field())
        if value is not None:
            yield styles.short(name), styles.with_integers(value, field.is_integer), field


def _pairs(name: str, value: object, field: Field) -> list[tuple[str, str]]:
    is_whole = isinstance(value, dict) or is_json(field.content_type or "")
    return styles.pairs(name, value, field.style or (Style("json") if is_whole else _REPEATED))


def _parts(name: str, value: object, field: Field) -> Iterator[_Part]:
    items = value if isinstance(value, list) else [value]
    if field.is_file or (field.may_be_file and all("base64" in jsonrpc.object_at(item) for item in items)):
        yield from (_file(name, item, field.content_type) for item in items)
    elif field.style:
        yield from (_Part(key, text.encode()) for key, text in styles.pairs(name, value, field.style, str))
    elif is_json(field.content_type or ""):
        yield _Part(name, jsonrpc.encode(value), field.content_type)
    else:
        for item in items:
            by_default = "application/json" if isinstance(item, dict | list) else None
            yield _Part(name, styles.text_of(item).encode(), field.content_type or by_default)


def _file(name: str, value: object, content_type: str | None) -> _Part:
    file: JsonObject = value if isinstance(value, dict) else {"text": value}
    if ("text" in file) == ("base64" in file) or not all(isinstance(each, str) for each in file.values()):
        raise BadArgument(f'{name!r:.60} must be text, or an object with either "text" or "base64".')
    try:
        data = file["text"].encode() if "text" in file else _from_base64(file["base64"])
    except ValueError:
        raise BadArgument(f'The "base64" of {name!r:.60} is not valid base64.') from None
    filename = file.get("filename") or name
    guessed = mimetypes.types_map.get(PurePosixPath(filename).suffix.lower(), "application/octet-stream")
    chosen = file.get("contentType") or content_type or guessed
    if not (chosen.isascii() and chosen.isprintable()):
        raise BadArgument(f'The "contentType" of {name!r:.60} must be a media type, such as image/png.')
    return _Part(name, data, chosen, filename)


def _from_base64(text: str) -> bytes:
    compact = "".join(text.split())
    return base64.b64decode(compact + "=" * (-len(compact) % 4), validate=True)


def _multipart(parts: list[_Part]) -> tuple[str, bytes]:
    boundary, pieces = secrets.token_hex(16), list[bytes]()
    for part in parts:
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="{part.name.translate(_IN_QUOTES)}"'
        head += f'; filename="{part.filename.translate(_IN_QUOTES)}"' if part.filename else ""
        head += f"\r\nContent-Type: {part.content_type}" if part.content_type else ""
        pieces += f"{head}\r\n\r\n".encode(), part.data, b"\r\n"
    return f"multipart/form-data; boundary={boundary}", b"".join([*pieces, f"--{boundary}--\r\n".encode()])
