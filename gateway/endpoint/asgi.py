"""From an HTTP request on an MCP route to a message in the hands of its era."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from mcp_types.jsonrpc import HEADER_MISMATCH, INVALID_REQUEST
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.types import ASGIApp, Receive, Scope, Send

from adapters.deadline import Deadline
from adapters.protocol import jsonrpc, mcp
from gateway.config.current import Live
from gateway.endpoint.authenticate import Gate
from gateway.endpoint.legacy.handler import Legacy
from gateway.endpoint.messages import Arrival, Message, Rejection, parse
from gateway.endpoint.modern.handler import Modern
from gateway.endpoint.modern.replica_forwarding import TUNNELLED, Elsewhere, Tunnel
from gateway.endpoint.response import STALLED_SECONDS, Exchange
from gateway.infra.web.urls import is_mcp_route
from gateway.upstream.pool import VIA_HEADER


class Endpoint:
    """Serves the MCP routes and passes every other path to `others`."""

    def __init__(
        self,
        others: ASGIApp,
        live: Live,
        gate: Gate,
        legacy: Legacy,
        modern: Modern,
        tunnel: Tunnel,
        instance: str,
    ) -> None:
        self._others, self._live, self._gate = others, live, gate
        self._legacy, self._modern, self._instance = legacy, modern, instance
        self._tunnel, tunnel.app = tunnel, self

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].removesuffix("/")
        if scope["type"] != "http" or not is_mcp_route(path):
            await self._others(scope, receive, send)
            return
        exchange, message = Exchange(receive, send), None
        try:
            headers = _headers(scope["headers"])
            if headers.get(VIA_HEADER) == self._instance:
                raise Rejection(508, INVALID_REQUEST, "This gateway is configured as its own upstream.")
            admit = partial(self._gate.admit, path, headers, (scope.get("client") or [""])[0])
            arrival = await admit()
            if scope["method"] == "POST":
                message = parse(body := await self._read_body(arrival, receive))
                arrival = await admit()  # again, because a body can take long enough to miss a revocation
                if not _is_modern(arrival, message):
                    await self._legacy.post(arrival, message, exchange)
                    return
                try:
                    await self._modern.post(arrival, message, exchange, here=TUNNELLED in scope)
                except Elsewhere as elsewhere:
                    if not await self._tunnel.forward(elsewhere.replica, scope, body, receive, send):
                        await self._modern.post(await admit(), message, exchange, here=True)
            elif scope["method"] == "GET" and not _is_modern(arrival, None):
                await receive()  # the empty body
                await self._legacy.get(await admit(), exchange)
            else:
                text = "Use POST. Sessions hold nothing, so there is nothing to delete."
                raise Rejection(405, INVALID_REQUEST, text, headers={"allow": "GET, POST"})
        except Rejection as rejection:
            exchange.add_headers(rejection.headers)
            request_id = message.id if message else rejection.request_id
            exchange.finish(jsonrpc.error_reply(request_id, rejection.to_json()), rejection.status)
            await exchange.deliver()

    async def _read_body(self, arrival: Arrival, receive: Receive) -> bytes:
        # A web page can send other types without the browser asking first.
        if arrival.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Rejection(415, INVALID_REQUEST, "Content-Type must be application/json.")
        limit = self._live.config.limits.max_request_bytes
        size, body, more = int(arrival.headers.get("content-length", 0)), bytearray(), True
        try:
            with Deadline(STALLED_SECONDS):
                while more and size <= limit:
                    received = await receive()
                    if received["type"] != "http.request":
                        raise Rejection(400, INVALID_REQUEST, "The request ended early.")
                    body += received["body"]
                    size, more = max(size, len(body)), received["more_body"]
        except TimeoutError:
            raise Rejection(
                408, INVALID_REQUEST, f"The request took more than {STALLED_SECONDS:g} s to arrive."
            ) from None
        if size > limit:
            raise Rejection(
                413, INVALID_REQUEST, f"The request is over {limit:,} bytes (limits.maxRequestBytes)."
            )
        return bytes(body)


def _headers(pairs: Sequence[tuple[bytes, bytes]]) -> dict[str, str]:
    headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in pairs}
    if len(headers) < len(pairs):
        for name, count in Counter(name.decode("latin-1") for name, _ in pairs).items():
            # A proxy in front of us might act on the other copy.
            if count > 1 and (name.startswith("mcp-") or name == "authorization"):
                raise Rejection(400, HEADER_MISMATCH, f"The header {name} appears more than once.")
    return headers


def _is_modern(arrival: Arrival, message: Message | None) -> bool:
    """Any revision that we do not know is taken for a newer one, and told which ones we speak."""
    revision = arrival.headers.get("mcp-protocol-version")
    if message and mcp.VERSION_KEY in message.meta:
        return True
    is_handshake = message is not None and message.method == "initialize"
    return revision is not None and revision not in HANDSHAKE_PROTOCOL_VERSIONS and not is_handshake
