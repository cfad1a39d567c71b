"""Reads an upstream's large message in short steps, with the same outcome as `jsonrpc.read_messages`."""

import codecs
from io import BytesIO
from typing import Any

from msgspec import Raw

from adapters.protocol import jsonrpc, scanning, shallow
from adapters.protocol.jsonrpc import Message
from adapters.turns import Work

ONE_PASS_BYTES = 2 << 20
"""The size up to which the decoder reads a sound message by itself, which is several times cheaper."""
MAX_BATCH = 1000

_MAX_NESTING = 900  # about where the decoder gives up
_LONGEST_TEXT = 4 << 20
_HEAD = ("jsonrpc", "id", "method")


def as_utf8(data: bytes, charset: str = "utf-8") -> Work[bytes]:
    """Convert what is not UTF-8 from its charset. Java labels UTF-8 as Latin-1, so the bytes decide."""
    if data.isascii() or (yield from scanning.is_utf8(data)):
        return data
    decoder, converted = codecs.getincrementaldecoder(charset)("replace"), BytesIO()
    for window in scanning.windows(data):
        converted.write(decoder.decode(window).encode(errors="replace"))
        yield
    converted.write(decoder.decode(b"", final=True).encode(errors="replace"))
    return converted.getvalue()


def messages_in(data: bytes) -> Work[list[Message]]:
    """Decode the message or the batch in `data`, if it is JSON-RPC. Raises `shallow.TooMany`."""
    if len(data) <= ONE_PASS_BYTES and (sound := jsonrpc.read_sound_messages(data)) is not None:
        return sound
    try:
        try:
            yield from scanning.check(data, _MAX_NESTING)
        except jsonrpc.MALFORMED:
            data = yield from _mended(data)
            yield from scanning.check(data, _MAX_NESTING)
    except jsonrpc.MALFORMED:
        return []
    whole, messages = shallow.stripped(data), []
    each = (yield from shallow.items(whole, MAX_BATCH)) if jsonrpc.starts_with(whole, b"[") else [whole]
    for text in each:
        messages += yield from _message(text)
    return messages


def _mended(data: bytes) -> Work[bytes]:
    mended = BytesIO()
    for kind, piece in scanning.pieces(data):
        mended.write(jsonrpc.mend(piece) if kind == "tokens" else jsonrpc.mend_surrogates(piece))
        yield
    return mended.getvalue()


def _message(text: Raw) -> Work[list[Message]]:
    yield
    members = (yield from shallow.members(text)) or {}
    head = {key: members[key] for key in _HEAD if key in members}
    if sum(map(len, head.values())) > scanning.WINDOW:
        return []
    for message in (messages := jsonrpc.read_messages(jsonrpc.encode(head))):
        message.params, message.error = members.get("params", Raw()), members.get("error", Raw())
        message.result = yield from shallow.members(members.get("result", Raw()))
    return messages


def details_of(message: Message) -> Work[Any]:
    """Decode a message's params, or a reply's error. Their bulk stays `Raw`, and is passed on so."""
    if not (text := message.error if message.method is None else message.params):
        return None
    details = yield from shallow.decode(text, longest_text=_LONGEST_TEXT)
    if message.method is None and isinstance(said := jsonrpc.object_at(details).get("message"), Raw):
        details["message"] = str(memoryview(said)[: scanning.WINDOW], "utf-8", "ignore").lstrip('"') + "…"
    return details
