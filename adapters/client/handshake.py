"""The handshake: finds out which era a server speaks, and exchanges capabilities in that era.

The specification's way is to *probe* with `server/discover`, but a method that they do not know crashes
some legacy servers. A child can be started again, so it gets the probe first. A remote server would stay
broken for all its clients, so it gets `initialize` first, and the probe only once that is known to be safe.
"""

import asyncio
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from mcp.shared.inbound import NAME_BEARING_METHODS, encode_header_value
from mcp_types.jsonrpc import INVALID_REQUEST, METHOD_NOT_FOUND

from adapters.client.initialize import has_no_handshake, initialize
from adapters.client.rpc import JsonRpcClient
from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import NotRun, RequestError, RpcError, UpstreamError, is_busy, is_sign_of_life
from adapters.protocol.jsonrpc import JsonObject, Result, object_at

PROBE_PATIENCE_SECONDS = 3.0
_SETTLING_SECONDS = 1.0
_LEGACY_COMPLAINT = re.compile("session|version", re.IGNORECASE)


@dataclass(frozen=True)
class ClientInfo:
    """What we tell a server about ourselves. A legacy server is told once, for all callers."""

    info: JsonObject
    capabilities: JsonObject
    legacy_only: bool = False
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """The personal secrets that the server was given. They are masked in its messages."""
    expects_modern: bool = False
    """Whether the server has just shown that it knows the modern era."""

    @property
    def ping_method(self) -> str:
        """How to get a sign of life from a legacy server. One that a probe crashes may not know `ping`."""
        return "tools/list" if self.legacy_only else "ping"

    def on_behalf_of(self, declared: Mapping[str, Any]) -> JsonObject:
        """A caller's capabilities, less those that cannot work through us, such as tasks."""
        if not declared:
            return {}
        ours = object_at(self.capabilities, "extensions")
        extensions = {k: v for k, v in object_at(declared, "extensions").items() if k in ours}
        shared = {k: v for k, v in declared.items() if k in self.capabilities and k != "extensions"}
        return {**shared, "extensions": extensions} if extensions else shared


@dataclass(frozen=True)
class ServerInfo:
    """What a server told us about itself."""

    revision: str
    capabilities: JsonObject
    instructions: str
    survives_cancellation: bool = True
    ping_method: str = "server/discover"
    """The request that gets a sign of life from it."""

    @property
    def modern(self) -> bool:
        return self.revision == mcp.MODERN


class StartOver(Exception):
    """The handshake needs a new connection, on which it goes by `client_info`."""

    def __init__(self, client_info: ClientInfo) -> None:
        super().__init__()
        self.client_info = client_info


def envelope(info: JsonObject, capabilities: Mapping[str, Any]) -> JsonObject:
    """The `_meta` keys that every modern request carries."""
    return {mcp.VERSION_KEY: mcp.MODERN, mcp.CAPABILITIES_KEY: capabilities, mcp.CLIENT_INFO_KEY: info}


def routing_headers(method: str, params: JsonObject) -> dict[str, str]:
    headers = {mcp.VERSION_HEADER: mcp.MODERN, "mcp-method": method}
    if key := NAME_BEARING_METHODS.get(method):
        headers["mcp-name"] = encode_header_value(params[key])
    return headers


async def negotiate(rpc: JsonRpcClient, ours: ClientInfo) -> ServerInfo:
    """Do the handshake: in the modern era if that can be had, and failing that in the legacy one."""
    if ours.legacy_only:
        server_info = await _initialize(rpc, ours)
    elif rpc.transport.is_remote and not ours.expects_modern:
        server_info = await _initialize_then_probe(rpc, ours)
    else:
        server_info = await _probe_then_initialize(rpc, ours)
    if server_info.modern:
        return server_info
    ping_method = await _settle(rpc, ours)
    if rpc.failure.done():  # it has crashed: on the probe, on the ping, or for being refused its roots
        if not ours.legacy_only:
            raise StartOver(replace(ours, legacy_only=True))
        if "roots" in ours.capabilities:
            others = {name: value for name, value in ours.capabilities.items() if name != "roots"}
            raise StartOver(replace(ours, capabilities=others))
    return replace(server_info, ping_method=ping_method)


async def _probe_then_initialize(rpc: JsonRpcClient, ours: ClientInfo) -> ServerInfo:
    probe = asyncio.create_task(_discover(rpc, ours))
    try:
        # Silence can mean a legacy server that ignores the probe, or any server that is slow to
        # start. So the probe stays open while `initialize` is tried.
        await asyncio.wait([probe], timeout=PROBE_PATIENCE_SECONDS)
        if probe.done() and isinstance(server_info := probe.result(), ServerInfo):
            return server_info
        try:
            return await _initialize(rpc, ours)
        except UpstreamError:
            await asyncio.wait([probe], timeout=PROBE_PATIENCE_SECONDS)
            if probe.done() and isinstance(server_info := probe.result(), ServerInfo):
                return server_info
            raise StartOver(replace(ours, legacy_only=True)) from None  # the probe may be to blame
    finally:
        probe.cancel()
        await asyncio.wait([probe])


async def _initialize_then_probe(rpc: JsonRpcClient, ours: ClientInfo) -> ServerInfo:
    started = time.monotonic()

    async def probe() -> ServerInfo | Exception | None:
        patience = PROBE_PATIENCE_SECONDS + time.monotonic() - started
        return await _discover(rpc, ours, patience) if await _is_safe_to_probe(rpc, ours, patience) else None

    try:
        server_info = await _initialize(rpc, ours)
    except UpstreamError as error:
        if is_busy(error):
            raise
        found = await (_discover(rpc, ours) if has_no_handshake(error.__cause__) else probe())
        if isinstance(found, ServerInfo):
            return found
        # A modern server may turn `initialize` away before it looks at credentials or at its load.
        if isinstance(found, NotRun) and found.kind != "wrong_transport":
            raise found from None
        raise
    # A server that speaks both eras knows the newest legacy revision.
    found = await probe() if server_info.revision == mcp.LEGACY else None
    # On a single stream, the first request has fixed the era.
    is_fixed = isinstance(found, RpcError) and found.code == INVALID_REQUEST
    if isinstance(found, ServerInfo) or (is_fixed and not rpc.transport.stream_per_request):
        raise StartOver(replace(ours, expects_modern=True))
    return server_info


async def _is_safe_to_probe(rpc: JsonRpcClient, ours: ClientInfo, timeout: float) -> bool:
    """Send methods that every legacy server knows, as modern requests, and see what the server makes of them.

    One that serves them as legacy requests would let the probe in as well. One that refuses them either
    is modern, or will refuse the probe in the same way. `ping` goes first only because it costs less.
    """
    for method in ("ping", "tools/list"):
        try:
            if "resultType" in await _modern_request(rpc, ours, method, timeout):
                return True
        except (RpcError, UpstreamError) as error:
            if is_busy(error) or rpc.failure.done():
                return False
            if error.refusal and 400 <= error.refusal.status < 500:
                return not _is_legacy_complaint(error)
            if method == "tools/list":
                return isinstance(error, RpcError) and error.refusal is None
    return False


def _is_legacy_complaint(error: RequestError) -> bool:
    """Whether a refusal is about a session or a revision. A modern server has no `ping`, and says 404."""
    if error.refusal is None or (isinstance(error, RpcError) and error.code == METHOD_NOT_FOUND):
        return False
    return error.refusal.status != 404 and _LEGACY_COMPLAINT.search(error.refusal.reason) is not None


async def _discover(
    rpc: JsonRpcClient, ours: ClientInfo, timeout: float | None = None
) -> ServerInfo | Exception | None:
    try:
        result = await _modern_request(rpc, ours, "server/discover", timeout)
        versions = jsonrpc.member(result, "supportedVersions")
        modern = isinstance(versions, list) and mcp.MODERN in versions
        return _server_info(mcp.MODERN, result) if modern else None
    except (RpcError, UpstreamError) as error:
        return error  # legacy servers refuse in every way imaginable


async def _modern_request(rpc: JsonRpcClient, ours: ClientInfo, method: str, timeout: float | None) -> Result:
    params = {"_meta": envelope(ours.info, ours.capabilities)}
    return await rpc.request(
        rpc.prepare(), method, params, headers=routing_headers(method, params), timeout=timeout
    )


async def _initialize(rpc: JsonRpcClient, ours: ClientInfo) -> ServerInfo:
    return _server_info(*await initialize(rpc, ours.info, ours.capabilities))


async def _settle(rpc: JsonRpcClient, ours: ClientInfo) -> str:
    """Try `ping` while no call is at stake, and return the method that gets a sign of life.

    If roots are on offer there are two round trips, so that a request for them that follows the handshake
    has arrived. Some servers make one, to replace the folders that the operator gave them. It must not be
    attributed to the first call.
    """
    method = "tools/list" if ours.legacy_only else "ping"  # a server that the probe crashes may know no ping
    for _ in range(2 if "roots" in ours.capabilities else int(method == "ping")):
        try:
            await rpc.request(rpc.prepare(), method, {}, timeout=_SETTLING_SECONDS)
        except (RpcError, UpstreamError) as error:
            if not is_sign_of_life(error):
                return "tools/list"
    return method


def _server_info(revision: str, result: Result) -> ServerInfo:
    instructions = jsonrpc.member(result, "instructions")
    capabilities = object_at(jsonrpc.member(result, "capabilities"))
    version = str(object_at(jsonrpc.member(result, "serverInfo")).get("version"))
    # Before 1.12.3, a cancellation ends a session of the Python SDK. That SDK declares an empty
    # `experimental`. Up to 1.9 the revision shows its age, and later the version that it reports by default.
    is_old = revision < "2025-06-18" or re.fullmatch(r"1\.(1[01]\.\d|12\.[012])", version)
    is_fragile = capabilities.get("experimental") == {} and is_old
    return ServerInfo(
        revision, capabilities, instructions if isinstance(instructions, str) else "", not is_fragile
    )
