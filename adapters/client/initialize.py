"""The legacy handshake: `initialize`, with fewer capabilities if need be, and then its notification."""

from mcp_types.jsonrpc import HEADER_MISMATCH, METHOD_NOT_FOUND, UNSUPPORTED_PROTOCOL_VERSION

from adapters.client.rpc import JsonRpcClient
from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import RequestError, RpcError, UpstreamError, is_busy
from adapters.protocol.jsonrpc import JsonObject, Result
from adapters.transports.base import Frame

_HAS_NO_HANDSHAKE = (UNSUPPORTED_PROTOCOL_VERSION, METHOD_NOT_FOUND, HEADER_MISMATCH)


async def initialize(rpc: JsonRpcClient, info: JsonObject, capabilities: JsonObject) -> tuple[str, Result]:
    """Returns the revision and the server's result. A refusal's `__cause__` is the server's own error."""
    try:
        result = await _offer(rpc, info, capabilities)
    except RpcError as cause:
        raise _refused(cause) from cause
    revision = jsonrpc.member(result, "protocolVersion")
    if revision not in mcp.LEGACY_REVISIONS:
        raise UpstreamError(f"it speaks a protocol revision that is not supported: {revision!r}")
    rpc.transport.session_started(revision)
    await _say_initialized(rpc)
    rpc.transport.listen()
    return revision, result


def _refused(cause: RpcError) -> UpstreamError:
    error = UpstreamError(f"it refused the handshake: {cause.message}")
    error.refusal = cause.refusal
    return error


def has_no_handshake(error: BaseException | None) -> bool:
    """Whether this answer to `initialize` is a modern server's."""
    return isinstance(error, RpcError) and error.code in _HAS_NO_HANDSHAKE


async def _offer(rpc: JsonRpcClient, info: JsonObject, capabilities: JsonObject) -> Result:
    """Send `initialize`, and offer less while it is refused. Some servers fail on members that are new."""
    offers = _ever_less(capabilities)
    errors: list[RequestError] = []
    while offers:
        params = {"protocolVersion": mcp.LEGACY, "capabilities": offers.pop(0), "clientInfo": info}
        try:
            return await rpc.request(rpc.prepare(), "initialize", params)
        except (RpcError, UpstreamError) as error:
            if not _may_dislike_the_offer(error):
                raise
            if not errors and error.refusal and error.refusal.status == 500:
                offers.insert(0, capabilities)  # a passing fault must not cost the capabilities
            errors.append(error)
    raise errors[0]


def _ever_less(capabilities: JsonObject) -> list[JsonObject]:
    """The capabilities in full, then as revision 2025-06-18 had them, and then none."""
    older: JsonObject = {name: value if name == "roots" else {} for name, value in capabilities.items()}
    older.pop("extensions", None)
    return [capabilities, older, {}] if capabilities else [{}]


def _may_dislike_the_offer(error: RequestError) -> bool:
    if isinstance(error, RpcError):
        return not (has_no_handshake(error) or is_busy(error))
    if error.refusal is None:
        return error.kind == "bad_answer"
    return error.refusal.status in (400, 422, 500) and error.kind != "credentials_refused"


async def _say_initialized(rpc: JsonRpcClient) -> None:
    """Send the notification, and go on if the server has no use for it.

    A 5xx is tried once more. It may be a passing fault, or what a proxy always makes of an empty answer.
    """
    for _ in range(2):
        try:
            await rpc.transport.send(Frame(jsonrpc.notification("notifications/initialized")))
        except RpcError:
            pass
        except UpstreamError as error:
            refusal = error.refusal
            if refusal is None or refusal.status in (401, 408, 429) or refusal.retry_after is not None:
                raise
            if refusal.status >= 500:
                continue
        return
