"""Reads and writes JSON-RPC as bytes, so that a message passes through the gateway unchanged."""

import re
from codecs import BOM_UTF8
from typing import Any, Self

import msgspec
from msgspec import Raw

from adapters.protocol.errors import UpstreamError

JsonObject = dict[str, Any]
RequestId = int | str

Result = dict[str, Raw]
"""A result decoded one level deep: every member is still the bytes that its sender wrote."""

MALFORMED = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
"""The exceptions that decoding raises on bad input."""

# Bounds on a member of a result that the gateway must decode in one step, such as `requestState`.
_MOST_BYTES, _MOST_VALUES, _LONGEST_NAME = 16 << 20, 100_000, 4 << 20


class ExactFloat(float):
    """A number that is written back as it was read: `1E5`, `1.0`, or more digits than a double has."""

    __slots__ = ("text",)
    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number


def _read_float(text: str) -> float:
    """Parse a float. Use an `ExactFloat`, which costs far more, only if a plain one would change the text."""
    number = float(text)
    return number if encode(number) == text.encode() else ExactFloat(text)


def _encode_exact(value: object) -> Raw:
    if isinstance(value, ExactFloat):
        return Raw(value.text)
    raise NotImplementedError(type(value))


encode = msgspec.json.Encoder(enc_hook=_encode_exact).encode
encode_sorted = msgspec.json.Encoder(enc_hook=_encode_exact, order="sorted").encode
decode_strictly = msgspec.json.Decoder(float_hook=_read_float).decode
decode_members = msgspec.json.Decoder(Result).decode
decode_items = msgspec.json.Decoder(list[Raw]).decode


def raw(value: object) -> Raw:
    return Raw(encode(value))


def as_result(members: JsonObject) -> Result:
    return {key: raw(value) for key, value in members.items()}


def decode(data: bytes | Raw) -> Any:
    """Decode a part of an upstream's message. Bytes that are not UTF-8 become U+FFFD."""
    return decode_strictly(str(data, "utf-8", "replace"))


def members_of(data: bytes | Raw) -> Result | None:
    """Decode a JSON object one level deep. Returns None for any other value."""
    try:
        return decode_members(data)
    except MALFORMED:
        return None


def starts_with(value: Raw, character: bytes) -> bool:
    """Whether the value's first byte is `character`. This spots an object or an array without decoding."""
    return bytes(memoryview(value)[:1]) == character


def most_values_in(data: bytes) -> int:
    """An upper bound on the values in JSON, found without decoding. Commas in strings count too."""
    return 1 + data.count(b",") + data.count(b"[") + data.count(b"{")


def member(result: Result, key: str) -> Any:
    """The decoded value of one member, or None if it is absent."""
    if key not in result:
        return None
    if len(value := result[key]) > _MOST_VALUES and _is_too_much(value):
        limits = f"{_MOST_BYTES:,} bytes or {_MOST_VALUES:,} values"
        raise UpstreamError(f"it sent a value for {key} of more than {limits}")
    try:
        return decode(value)
    except MALFORMED:
        raise UpstreamError(f"it sent a value for {key} that cannot be read") from None


def _is_too_much(value: Raw) -> bool:
    if len(value) > _MOST_BYTES:
        return True
    return not starts_with(value, b'"') and most_values_in(bytes(value)) > _MOST_VALUES


def short_text(members: Result, key: str) -> str | None:
    """A member that is a name or a URI, or None if it is absent, not a string, or far too long to be one."""
    value = members.get(key)
    return decode(value) if value and len(value) <= _LONGEST_NAME and starts_with(value, b'"') else None


def object_at(value: object, *path: str) -> JsonObject:
    """The object at `path` in untrusted JSON, or an empty one if the path leads to anything else."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def nests_deeper_than(value: object, limit: int) -> bool:
    level = [value]
    for _ in range(limit + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [c for item in containers for c in (item.values() if isinstance(item, dict) else item)]
    return True


def request(request_id: RequestId, method: str, params: JsonObject) -> bytes:
    return encode({"jsonrpc": "2.0", "id": request_id, "method": method, "params": params})


def notification(method: str, params: JsonObject | None = None) -> bytes:
    message = {"jsonrpc": "2.0", "method": method}
    return encode({**message, "params": params} if params else message)


def reply(request_id: RequestId, result: JsonObject) -> bytes:
    return encode({"jsonrpc": "2.0", "id": request_id, "result": result})


def error_reply(request_id: RequestId | None, error: JsonObject) -> bytes:
    return encode({"jsonrpc": "2.0", "id": request_id, "error": error})


class Message(msgspec.Struct):
    """An upstream's message. Absent members are empty."""

    jsonrpc: str = ""
    id: RequestId | None = None
    method: str | None = None
    params: Raw = Raw()
    error: Raw = Raw()
    result: Result | None = None
    """Split into members in the same pass, since a second one would double the cost. None if no object."""


class _OddMessage(msgspec.Struct):
    """A message whose id is written as a float, or whose result is not an object."""

    jsonrpc: str = ""
    id: RequestId | float | None = None
    method: str | None = None
    params: Raw = Raw()
    error: Raw = Raw()
    result: Raw = Raw()

    def as_message(self) -> Message:
        request_id = as_number(self.id) if isinstance(self.id, float) else self.id
        return Message(
            self.jsonrpc, request_id, self.method, self.params, self.error, members_of(self.result)
        )


_decode_messages = msgspec.json.Decoder(Message | list[Message]).decode
_decode_odd_messages = msgspec.json.Decoder(_OddMessage | list[_OddMessage]).decode
# A string is matched only to be skipped. Its optional end keeps the time linear on broken input.
_NOT_A_NUMBER = re.compile(rb'(?P<string>"(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity')
_ESCAPE = re.compile(
    rb"\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>\\ud[89a-f][0-9a-f]{2})|\\\\", re.IGNORECASE
)
_REPLY_ID = re.compile(rb'\A\s*\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?"id":\s*(\d{1,18})\s*,\s*"(?:result|error)"')
_TRAILING_ID = re.compile(rb'"jsonrpc":\s*"2\.0",\s*"id":\s*(\d{1,18})\s*\}\s*\Z')


def mend_surrogates(data: bytes) -> bytes:
    """Replace each half of a surrogate pair that stands alone by U+FFFD.

    JavaScript writes one whenever it cuts a string inside an emoji, and strict parsers refuse it.
    """
    return _ESCAPE.sub(lambda match: rb"\ufffd" if match["half"] else match[0], data)


def mend(data: bytes) -> bytes:
    """Make strict JSON of what an official client can read. NaN and Infinity become null."""
    data = mend_surrogates(as_utf8(data).removeprefix(BOM_UTF8))
    if b"NaN" in data or b"Infinity" in data:
        return _NOT_A_NUMBER.sub(lambda match: match["string"] or b"null", data)
    return data


def as_utf8(data: bytes) -> bytes:
    """Replace the bytes that are not UTF-8 by U+FFFD."""
    return data if data.isascii() else data.decode(errors="replace").encode()


def as_number(echoed: object) -> int | None:
    """The number that we sent as an id or a progress token, which can come back as `"7"` or `7.0`."""
    if type(echoed) is int:
        return echoed
    try:
        return (
            int(number)
            if isinstance(echoed, str | float) and (number := float(echoed)).is_integer()
            else None
        )
    except ValueError:
        return None


def read_sound_messages(data: bytes) -> list[Message] | None:
    """Decode the message or the batch in `data`. Returns None if it needs mending, or is not JSON."""
    try:
        decoded = _decode_messages(data)
    except MALFORMED:
        return None
    messages = [decoded] if isinstance(decoded, Message) else decoded
    return [message for message in messages if message.jsonrpc == "2.0"]


def read_messages(data: bytes) -> list[Message]:
    """Decode the message or the batch in `data`. Returns no messages if it is not JSON-RPC."""
    if (messages := read_sound_messages(data)) is not None:
        return messages
    try:
        odd = _decode_odd_messages(mend(data))
    except MALFORMED:
        return []
    return [each.as_message() for each in (odd if isinstance(odd, list) else [odd]) if each.jsonrpc == "2.0"]


def id_of_broken_reply(data: bytes) -> int | None:
    """Find the request id in a reply that is not valid JSON, so that its call fails without a timeout."""
    match = _REPLY_ID.match(data, 0, 1000) or _TRAILING_ID.search(data[-80:])
    return int(match[1]) if match else None
