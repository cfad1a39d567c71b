"""Parses and checks a client's JSON-RPC message."""

from codecs import BOM_UTF8
from collections.abc import Mapping

from mcp_types.jsonrpc import INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR
from msgspec import Raw, Struct

from adapters import turns
from adapters.protocol import jsonrpc, mcp, scanning, shallow
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, RequestId
from gateway.access.identity import User
from gateway.catalog.lists.routes import Route

MAX_NESTING = 100
MAX_BATCH = 100
_MAX_ID_LENGTH = 256
_TOO_DEEP = f"The message nests more than {MAX_NESTING} levels deep."
_BATCH_SIZE = f"A batch must hold from 1 to {MAX_BATCH} messages. Nothing ran."
_TOO_WIDE = (
    f'A request may have {shallow.MAX_MEMBERS:,} members in its messages, their "params" and their "_meta". '
    "Nothing ran."
)
_ENVELOPE_KEYS = frozenset(
    {"progressToken", mcp.VERSION_KEY, mcp.CAPABILITIES_KEY, mcp.CLIENT_INFO_KEY, mcp.LOG_LEVEL_KEY}
)
_OPTIONAL_PARAMS = frozenset({"arguments", "context", *mcp.ROUND_TRIP_KEYS})


class HttpRpcError(RpcError):
    """A JSON-RPC error that is sent with an HTTP status of its own."""

    def __init__(
        self,
        status: int,
        message: str,
        code: int = INVALID_REQUEST,
        data: object = None,
        *,
        request_id: RequestId | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(code, message, data)
        self.status, self.request_id, self.headers = status, request_id, headers or {}


class Message(Struct, frozen=True):
    """A JSON-RPC message. A notification has no id, and a response has no method."""

    id: RequestId | None
    method: str | None
    params: JsonObject
    meta: JsonObject
    body: JsonObject


class AuthenticatedRequest(Struct, frozen=True):
    """An HTTP request whose user and route are known, but not yet its era."""

    user: User
    route: Route
    headers: Mapping[str, str]


Batch = list[Message | HttpRpcError]
"""The members of a JSON-RPC batch. A malformed one is the error that answers it."""


async def parse_in_turns(data: bytes) -> Message | Batch:
    """Parse a request's body of any size. In a large one, the bulky arrays and objects stay `Raw`."""
    if len(data) <= turns.SMALL_BYTES:
        return parse(data)
    await turns.turn(len(data))
    if shallow.is_light(data):
        return parse(data)
    body = await turns.in_turns(_decode_shallowly(data))
    await turns.turn(len(data))
    return _checked(body)


def parse(data: bytes) -> Message | Batch:
    """Parse a small body. What the gateway reads is encoded anew, so no duplicate key slips past it."""
    return _checked(_decode(data))


def _checked(body: object) -> Message | Batch:
    if not isinstance(body, list):
        return as_message(body)
    if not 0 < len(body) <= MAX_BATCH:
        raise HttpRpcError(400, _BATCH_SIZE)
    batch: Batch = []
    for member in body:
        try:
            batch.append(as_message(member))
        except HttpRpcError as error:
            batch.append(error)
    return batch


def as_message(body: object) -> Message:
    """Check a decoded message. Some clients write null for each member that it does not have."""
    if not isinstance(body, dict):
        raise HttpRpcError(400, _TOO_WIDE if _is_too_wide(body) else "A JSON-RPC message must be an object.")
    request_id, method, params = body.get("id"), body.get("method"), body.get("params")
    valid_id = type(request_id) is int or (isinstance(request_id, str) and len(request_id) <= _MAX_ID_LENGTH)
    if (
        not valid_id
        and "id" in body
        and not (request_id is None and str(method).startswith("notifications/"))
    ):
        raise HttpRpcError(400, f'"id" must be an integer or a string of up to {_MAX_ID_LENGTH}.')
    is_response = method is None and valid_id and _has_one_outcome(body)
    if body.get("jsonrpc") != "2.0" or not (isinstance(method, str) or is_response):
        text = 'A message needs "jsonrpc": "2.0", and a "method" or else a "result" or an "error".'
        raise HttpRpcError(400, text, request_id=request_id)
    if not isinstance(params, dict | None) or not isinstance((params or {}).get("_meta"), dict | None):
        text = '"params" and its "_meta" must be objects.'
        if _is_too_wide(params) or _is_too_wide(jsonrpc.object_at(params).get("_meta")):
            text = _TOO_WIDE
        raise HttpRpcError(400, text, INVALID_PARAMS, request_id=request_id)
    return Message(request_id, method, params or {}, jsonrpc.object_at(params, "_meta"), body)


def _has_one_outcome(response: JsonObject) -> bool:
    return "result" in response if response.get("error") is None else response.get("result") is None


def _is_too_wide(value: object) -> bool:
    return isinstance(value, Raw) and jsonrpc.starts_with(value, b"{")


def _decode(data: bytes) -> object:
    try:
        body = jsonrpc.decode_strictly(data.decode("utf-8-sig"))
    except jsonrpc.MALFORMED as error:
        raise _unreadable(error) from None
    if data.count(b"{") + data.count(b"[") > MAX_NESTING and jsonrpc.nests_deeper_than(body, MAX_NESTING):
        raise HttpRpcError(400, _TOO_DEEP)
    return body


def _decode_shallowly(data: bytes) -> turns.Work[object]:
    body = shallow.stripped(memoryview(data)[len(BOM_UTF8) if data.startswith(BOM_UTF8) else 0 :])
    if not (yield from scanning.is_utf8(body)):
        raise _unreadable("it holds a byte that is not UTF-8")
    try:
        yield from scanning.check(body, MAX_NESTING)
        if not jsonrpc.starts_with(body, b"["):
            # A `requestState` is bound to the arguments, which must read the same in the retry.
            return (yield from shallow.decode(body, apart=("params", "arguments")))
        messages, batch = (yield from shallow.items(body, MAX_BATCH)), []
        for message in messages:
            batch.append((yield from shallow.decode(message, sharers=len(messages))))
        return batch
    except shallow.TooMany:
        raise HttpRpcError(400, _BATCH_SIZE) from None
    except jsonrpc.MALFORMED as error:
        # The decoder saw one piece, so the place that it names would mislead.
        raise _unreadable(
            error if isinstance(error, RecursionError) else str(error).split(" (byte")[0]
        ) from None


def _unreadable(cause: Exception | str) -> HttpRpcError:
    if isinstance(cause, RecursionError):
        return HttpRpcError(400, _TOO_DEEP)
    return HttpRpcError(400, f"The body is not valid UTF-8 JSON: {cause}", PARSE_ERROR)


def without_envelope(message: Message) -> JsonObject:
    """Return the params without the keys that concern only the gateway, or that are null for "absent"."""
    # We declare no tasks, and an upstream that made one would hand out an id that nobody can follow.
    params = {
        key: value
        for key, value in message.params.items()
        if key not in ("_meta", "task") and (value is not None or key not in _OPTIONAL_PARAMS)
    }
    meta = {key: value for key, value in message.meta.items() if key not in _ENVELOPE_KEYS}
    return {**params, "_meta": meta} if meta else params
