"""Parses and checks a client's JSON-RPC message."""

from collections.abc import Mapping

from mcp_types.jsonrpc import INVALID_PARAMS, INVALID_REQUEST, PARSE_ERROR
from msgspec import Struct

from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import RpcError
from adapters.protocol.jsonrpc import JsonObject, RequestId
from gateway.access.identity import User
from gateway.catalog.lists.routes import Route

MAX_NESTING = 100
MAX_BATCH = 100
_MAX_ID_LENGTH = 256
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


def parse(data: bytes) -> Message | Batch:
    """Parse a request's body. All of it is decoded, so duplicate keys cannot slip past the gateway."""
    if not isinstance(body := _decode(data), list):
        return as_message(body)
    if not 0 < len(body) <= MAX_BATCH:
        raise HttpRpcError(400, f"A batch must hold from 1 to {MAX_BATCH} messages. Nothing ran.")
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
        raise HttpRpcError(400, "A JSON-RPC message must be an object.")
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
        raise HttpRpcError(400, text, INVALID_PARAMS, request_id=request_id)
    return Message(request_id, method, params or {}, jsonrpc.object_at(params, "_meta"), body)


def _has_one_outcome(response: JsonObject) -> bool:
    return "result" in response if response.get("error") is None else response.get("result") is None


def _decode(data: bytes) -> object:
    too_deep = f"The message nests more than {MAX_NESTING} levels deep."
    try:
        body = jsonrpc.decode_strictly(data.decode("utf-8-sig"))
    except RecursionError:
        raise HttpRpcError(400, too_deep) from None
    except jsonrpc.MALFORMED as error:
        raise HttpRpcError(400, f"The body is not valid UTF-8 JSON: {error}", PARSE_ERROR) from None
    if data.count(b"{") + data.count(b"[") > MAX_NESTING and jsonrpc.nests_deeper_than(body, MAX_NESTING):
        raise HttpRpcError(400, too_deep)
    return body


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
