"""Opens a connection from a server's `ConnectionSpec`."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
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
from gateway.config import ExpandedServer, ExpansionError, expand_server
from gateway.config.credentials import is_ordinary
from gateway.config.variables import PERSON_DIR, PERSON_NAME
from gateway.upstream.credentials import Broker
from gateway.upstream.registry import ConnectionSpec, InProcess

VIA_HEADER = "toolbooth-via"
"""The header that carries `Connector.instance`, by which a gateway recognizes a request from itself."""

_WEB_TRANSPORTS: dict[str, tuple[type[WebTransport], ...]] = {
    "http": (HttpTransport,),
    "sse": (SseTransport,),
    "ws": (WebSocketTransport,),
    "auto": (HttpTransport, SseTransport),
}


def launches(spec: ConnectionSpec) -> bool:
    """Whether each connection to this server is a child process."""
    return isinstance(spec.address, ExpandedServer) and spec.address.command is not None


class Connector:
    def __init__(
        self, environ: Mapping[str, str], broker: Broker, in_process: Callable[[str], SdkServer]
    ) -> None:
        """`in_process` finds a server that runs inside the gateway by its name."""
        self.instance = secrets.token_urlsafe(12)
        self._environ, self._broker, self._in_process = environ, broker, in_process

    async def prepare(self, spec: ConnectionSpec, owner: str) -> tuple[ConnectionSpec, Bearer | None]:
        """Return the spec with the owner's own values filled in, and the source of the owner's tokens."""
        if spec.requirements is None:
            return await self._for_owner(spec, owner, {}), None
        credentials = await self._broker.credentials(spec.requirements, owner)
        return await self._for_owner(spec, owner, credentials.secrets), credentials.bearer

    async def _for_owner(self, spec: ConnectionSpec, owner: str, own: Mapping[str, str]) -> ConnectionSpec:
        if not (own or spec.entry.person_variables) or isinstance(spec.address, InProcess):
            return spec
        person = {PERSON_NAME: owner} | ({PERSON_DIR: str(spec.folders.of(owner))} if spec.folders else {})
        try:
            address = expand_server(spec.entry, self._environ, own, person)
            if spec.folders:
                await asyncio.to_thread(spec.folders.create, owner, address.cwd)
        except ExpansionError as error:
            raise UpstreamError(str(error)) from None
        except OSError as error:
            raise UpstreamError(f"its folder {error.filename} cannot be created: {error.strerror}") from None
        personal = [value for name, value in own.items() if not is_ordinary(name, value)]
        return replace(spec, address=address, personal=tuple(personal))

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
        if isinstance(address, InProcess):
            return [partial(InProcessTransport, self._in_process(address.name))]
        if address.command is not None:
            launch = (address.command, address.args, address.env, address.cwd)
            return [partial(StdioTransport, *launch, max_message_bytes=limit, on_stderr=on_stderr)]
        assert address.url is not None
        headers = {**address.headers, VIA_HEADER: self.instance}
        kinds = _WEB_TRANSPORTS[address.transport]
        return [partial(kind, address.url, headers, limit, spec.keep_alive_seconds, bearer) for kind in kinds]


def _capabilities(spec: ConnectionSpec) -> JsonObject:
    """The capabilities to declare. Servers tailor lists to them, so we claim all and decline per caller."""
    declared = {"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}, "extensions": SHOWS_APPS}
    return {**declared, "roots": {"listChanged": True}} if spec.offers_roots else declared
