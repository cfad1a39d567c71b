"""The handshake: finds out which era a server speaks, and exchanges capabilities in that era."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from mcp.shared.inbound import NAME_BEARING_METHODS, encode_header_value
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from adapters.client.rpc import JsonRpcClient
from adapters.protocol import jsonrpc, mcp
from adapters.protocol.errors import NotRun, RpcError, TimedOut, UpstreamError
from adapters.protocol.jsonrpc import JsonObject, Result, object_at
from adapters.transports.base import Frame

PROBE_PATIENCE_SECONDS = 3.0
_SETTLING_SECONDS = 1.0


@dataclass(frozen=True)
class ClientInfo:
    """What we tell a server about ourselves. A legacy server is told once, for all callers."""

    info: JsonObject
    capabilities: JsonObject
    legacy_only: bool = False
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """The personal secrets that the server was given. They are masked in its messages."""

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

    @property
    def modern(self) -> bool:
        return self.revision == mcp.MODERN


class ProbeEndedConnection(UpstreamError):
    """The connection ended after the probe. Some legacy servers exit unless `initialize` comes first."""


def envelope(info: JsonObject, capabilities: Mapping[str, Any]) -> JsonObject:
    """The `_meta` keys that every modern request carries."""
    return {mcp.VERSION_KEY: mcp.MODERN, mcp.CAPABILITIES_KEY: capabilities, mcp.CLIENT_INFO_KEY: info}


def routing_headers(method: str, params: JsonObject) -> dict[str, str]:
    headers = {"mcp-protocol-version": mcp.MODERN, "mcp-method": method}
    if key := NAME_BEARING_METHODS.get(method):
        headers["mcp-name"] = encode_header_value(params[key])
    return headers


async def negotiate(rpc: JsonRpcClient, client_info: ClientInfo) -> ServerInfo:
    """Do the handshake: in the modern era unless that is ruled out, and failing that in the legacy one."""
    if client_info.legacy_only:
        return await _initialize(rpc, client_info)
    probe = asyncio.create_task(_discover(rpc, client_info))
    try:
        # Silence can mean a legacy server that ignores the probe, or any server that is slow to
        # start. So the probe stays open while `initialize` is tried.
        await asyncio.wait([probe], timeout=PROBE_PATIENCE_SECONDS)
        if probe.done() and isinstance(server_info := probe.result(), ServerInfo):
            return server_info
        try:
            return await _initialize(rpc, client_info)
        except UpstreamError as error:
            if rpc.failure.done() and not rpc.transport.stream_per_request:
                raise ProbeEndedConnection.like(rpc.failure.result()) from None
            if isinstance(error.__cause__, RpcError):
                await asyncio.wait([probe], timeout=PROBE_PATIENCE_SECONDS)
                if probe.done() and isinstance(server_info := probe.result(), ServerInfo):
                    return server_info
            # A modern server may turn `initialize` away before it looks at credentials.
            refusal = probe.result() if probe.done() else None
            if isinstance(refusal, NotRun) and not isinstance(error, NotRun):
                raise refusal from None
            raise
    finally:
        probe.cancel()
        await asyncio.wait([probe])


async def _discover(rpc: JsonRpcClient, client_info: ClientInfo) -> ServerInfo | NotRun | None:
    method, params = "server/discover", {"_meta": envelope(client_info.info, client_info.capabilities)}
    try:
        result = await rpc.request(rpc.prepare(), method, params, headers=routing_headers(method, params))
        versions = jsonrpc.member(result, "supportedVersions")
        modern = isinstance(versions, list) and mcp.MODERN in versions
        return _server_info(mcp.MODERN, result) if modern else None
    except NotRun as refusal:
        return refusal
    except (RpcError, UpstreamError):
        return None  # legacy servers refuse in every way imaginable; a real fault recurs in `initialize`


async def _initialize(rpc: JsonRpcClient, ours: ClientInfo) -> ServerInfo:
    params = {"protocolVersion": mcp.LEGACY, "capabilities": ours.capabilities, "clientInfo": ours.info}
    try:
        result = await rpc.request(rpc.prepare(), "initialize", params)
        revision = jsonrpc.member(result, "protocolVersion")
        if revision not in HANDSHAKE_PROTOCOL_VERSIONS:
            raise UpstreamError(f"it speaks a protocol revision that is not supported: {revision!r}")
        rpc.transport.session_started(revision)
        await rpc.transport.send(Frame(jsonrpc.notification("notifications/initialized")))
    except RpcError as error:
        raise UpstreamError(f"it refused the handshake: {error.message}") from error
    # Some servers now ask for roots, to replace the folders that the operator gave them. After two more
    # round trips that request has arrived, so it cannot be attributed to the first call.
    with suppress(RpcError, TimedOut, NotRun):
        for _ in range(2):
            await rpc.request(rpc.prepare(), "ping", {}, timeout=_SETTLING_SECONDS)
    return _server_info(revision, result)


def _server_info(revision: str, result: Result) -> ServerInfo:
    instructions = jsonrpc.member(result, "instructions")
    capabilities = object_at(jsonrpc.member(result, "capabilities"))
    return ServerInfo(revision, capabilities, instructions if isinstance(instructions, str) else "")
