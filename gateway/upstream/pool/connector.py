"""From a server's entry in the configuration to an open connection."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from adapters.client.connection import Connection, TransportFactory, connect
from adapters.client.handshake import ClientInfo
from adapters.client.incoming import OnNotification
from adapters.protocol.errors import UpstreamError
from adapters.protocol.jsonrpc import JsonObject
from adapters.protocol.mcp import SHOWS_APPS
from adapters.transports.bearer import Bearer
from adapters.transports.http import HttpTransport
from adapters.transports.http_base import WebTransport
from adapters.transports.inprocess import InProcessTransport, SdkServer
from adapters.transports.sse import SseTransport
from adapters.transports.stdio import StdioTransport
from adapters.transports.websocket import WebSocketTransport
from gateway import IMPLEMENTATION
from gateway.config import Config, ExpandedServer, ExpansionError, ServerConfig, expand_server
from gateway.config.built_in import is_built_in
from gateway.upstream.credentials import AuthRequirements, Broker

VIA_HEADER = "toolbooth-via"
"""Carries `Connector.instance`, by which a gateway knows a request from itself."""

_WEB_TRANSPORTS: dict[str, tuple[type[WebTransport], ...]] = {
    "http": (HttpTransport,),
    "sse": (SseTransport,),
    "ws": (WebSocketTransport,),
    "auto": (HttpTransport, SseTransport),
}


@dataclass(frozen=True)
class ConnectionSpec:
    """All that a connection depends on. A server restarts when its target changes, and only then."""

    address: ExpandedServer | SdkServer | str
    """Where the server is; a string says why that is not known."""
    shared: bool
    max_message_bytes: int
    keep_alive_seconds: float
    legacy_only: bool
    offers_roots: bool
    requirements: AuthRequirements | None
    entry: ServerConfig = field(compare=False, repr=False)
    """For filling in a person's secrets."""
    personal: tuple[str, ...] = field(default=(), repr=False)
    """Their values, once they are filled in."""

    @property
    def secrets(self) -> frozenset[str]:
        return self.address.secrets if isinstance(self.address, ExpandedServer) else frozenset()


class Connector:
    def __init__(
        self, environ: Mapping[str, str], in_process: Mapping[str, SdkServer], broker: Broker
    ) -> None:
        self.instance = secrets.token_urlsafe(12)
        self.dashboard: SdkServer | str = "it is not part of this gateway"
        """Set once it is made, since it reports on the pool that dials it."""
        self._environ, self._in_process, self._broker = environ, in_process, broker

    def spec(self, config: Config, server: str) -> ConnectionSpec:
        entry = config.servers[server]
        try:
            address: ExpandedServer | SdkServer | str
            inside = self.dashboard if is_built_in(entry) else self._in_process.get(server)
            address = inside or expand_server(entry, self._environ)
        except ExpansionError as error:
            address = str(error)
        shared = entry.isolation == "shared"
        # A server keeps the roots that it is given: a shared one would apply them to everybody, and
        # a team's child process would open whichever folder of our machine a person named.
        offers_roots = not shared and not (config.auth.enabled and entry.command)
        requirements = self._broker.requirements.get(server) if isinstance(address, ExpandedServer) else None
        limit, keep_alive = config.limits.max_upstream_message_bytes, entry.keep_alive_timeout / 1000
        return ConnectionSpec(
            address, shared, limit, keep_alive, entry.era == "legacy", offers_roots, requirements, entry
        )

    async def prepare(self, spec: ConnectionSpec, owner: str) -> tuple[ConnectionSpec, Bearer | None]:
        """The target with the owner's secrets filled in, and where the owner's tokens come from."""
        if spec.requirements is None:
            return spec, None
        credentials = await self._broker.credentials(spec.requirements, owner)
        if credentials.secrets:
            try:
                address = expand_server(spec.entry, self._environ, credentials.secrets)
            except ExpansionError as error:
                raise UpstreamError(str(error)) from None
            spec = replace(spec, address=address, personal=tuple(credentials.secrets.values()))
        return spec, credentials.bearer

    async def connect(
        self,
        spec: ConnectionSpec,
        bearer: Bearer | None,
        on_notification: OnNotification,
        on_stderr: Callable[[bytes], None],
    ) -> Connection:
        client_info = ClientInfo(IMPLEMENTATION, _capabilities(spec), spec.legacy_only, spec.personal)
        return await connect(self._transports(spec, bearer, on_stderr), client_info, on_notification)

    def _transports(
        self, spec: ConnectionSpec, bearer: Bearer | None, on_stderr: Callable[[bytes], None]
    ) -> list[TransportFactory]:
        address, limit = spec.address, spec.max_message_bytes
        if isinstance(address, str):
            raise UpstreamError(address)
        if not isinstance(address, ExpandedServer):
            return [partial(InProcessTransport, address)]
        if address.command is not None:
            launch = (address.command, address.args, address.env, address.cwd)
            return [partial(StdioTransport, *launch, max_message_bytes=limit, on_stderr=on_stderr)]
        assert address.url is not None
        headers = {**address.headers, VIA_HEADER: self.instance}
        kinds, alive = _WEB_TRANSPORTS[address.transport], spec.keep_alive_seconds
        return [
            partial(
                kind, address.url, headers, max_message_bytes=limit, keep_alive_seconds=alive, bearer=bearer
            )
            for kind in kinds
        ]


def _capabilities(spec: ConnectionSpec) -> JsonObject:
    """Servers shape their lists by these, so we declare all, and decline what a caller cannot do."""
    declared = {"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}, "extensions": SHOWS_APPS}
    return {**declared, "roots": {"listChanged": True}} if spec.offers_roots else declared
