"""Opens a connection from a server's `ConnectionSpec`."""

import asyncio
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from urllib.parse import parse_qsl, urlsplit

from adapters.client.connection import Connection, TransportFactory, connect
from adapters.client.handshake import ClientInfo
from adapters.client.incoming import OnNotification
from adapters.openapi.sources import ApiSource, ApiSources, SourceSettings
from adapters.openapi.transport import OpenApiTransport
from adapters.protocol.errors import Unauthorized, UpstreamError
from adapters.protocol.jsonrpc import JsonObject
from adapters.protocol.mcp import SHOWS_APPS
from adapters.transports.bearer import Bearer, NoAccount
from adapters.transports.http import HttpTransport
from adapters.transports.http_base import WebTransport
from adapters.transports.inprocess import InProcessTransport, SdkServer
from adapters.transports.sse import SseTransport
from adapters.transports.stdio import StdioTransport
from adapters.transports.websocket import WebSocketTransport
from gateway import IMPLEMENTATION
from gateway.config import ExpandedServer, ExpansionError, expand_server
from gateway.config.credentials import find_secrets, is_a_setting, is_ordinary, names_a_credential
from gateway.config.variables import (
    PERSON_DIR,
    PERSON_NAME,
    inputs_as_personal,
    person_variables_in,
    personal_names_in,
)
from gateway.infra.web.safe_fetch import Outbound
from gateway.upstream.credentials import Broker
from gateway.upstream.pool.pinning import to_checked_address
from gateway.upstream.registry import ConnectionSpec, InProcess
from gateway.upstream.sandbox.launching import Plan, SandboxedTransport
from gateway.upstream.sandbox.packages import Packages
from gateway.upstream.sandbox.planning import Planner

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
        self,
        environ: Mapping[str, str],
        broker: Broker,
        outbound: Outbound,
        in_process: Callable[[str], SdkServer],
    ) -> None:
        """`in_process` finds a server that runs inside the gateway by its name."""
        self.instance = secrets.token_urlsafe(12)
        self._environ, self._broker, self._in_process = environ, broker, in_process
        self._packages, self._apis = Packages(), ApiSources()
        self._guard = partial(to_checked_address, outbound)

    async def close(self) -> None:
        await self._packages.close()
        await self._apis.close()

    async def prepare(self, spec: ConnectionSpec, owner: str) -> tuple[ConnectionSpec, Bearer | None]:
        """Return the spec with the owner's own values filled in, and the source of the owner's tokens."""
        if spec.requirements is None:
            return await self._for_owner(spec, owner, {}), None
        try:
            credentials = await self._broker.credentials(spec.requirements, owner)
        except Unauthorized:
            if not spec.entry.lists_alike_for_all:
                raise
            return spec, NoAccount()  # the connection can list, and every call is refused
        return await self._for_owner(spec, owner, credentials.secrets), credentials.bearer

    async def _for_owner(self, spec: ConnectionSpec, owner: str, own: Mapping[str, str]) -> ConnectionSpec:
        if not (own or spec.entry.person_variables) or isinstance(spec.address, InProcess):
            return spec
        person = {PERSON_NAME: owner} | ({PERSON_DIR: str(spec.folders.of(owner))} if spec.folders else {})
        try:
            address = expand_server(spec.entry, self._environ, own, person)
            if spec.folders and not spec.sandbox:
                await asyncio.to_thread(spec.folders.create, owner, address.cwd)
        except ExpansionError as error:
            raise UpstreamError(str(error)) from None
        except OSError as error:
            raise UpstreamError(f"its folder {error.filename} cannot be created: {error.strerror}") from None
        address = replace(address, secrets=address.secrets | spec.secrets)
        personal = [value for name, value in own.items() if not is_ordinary(name, value)]
        return replace(spec, address=address, personal=tuple(personal))

    async def connect(
        self,
        spec: ConnectionSpec,
        owner: str,
        bearer: Bearer | None,
        on_notification: OnNotification,
        on_stderr: Callable[[bytes], None],
    ) -> Connection:
        client_info = ClientInfo(IMPLEMENTATION, _capabilities(spec), spec.legacy_only, spec.personal)
        transports: list[TransportFactory]
        if spec.sandbox and isinstance(spec.address, ExpandedServer):
            plan, limit = await self._plan(spec, spec.address, owner, on_stderr), spec.max_message_bytes
            transports = [partial(SandboxedTransport, plan, max_message_bytes=limit, on_stderr=on_stderr)]
        elif (source := self.api_source(spec)) and isinstance(spec.address, ExpandedServer):
            await source.load()
            has_accounts = spec.requirements is not None and not spec.requirements.oauth_on_401
            settings = self._headers(spec.address), spec.max_message_bytes, spec.keep_alive_seconds, bearer
            transports = [partial(OpenApiTransport, source, *settings, has_accounts=has_accounts)]
            client_info = replace(client_info, secrets=_credentials_in(spec.address, spec.personal))
        else:
            transports = self._transports(spec, bearer, on_stderr)
        return await connect(transports, client_info, on_notification)

    def api_source(self, spec: ConnectionSpec) -> ApiSource | None:
        """What reads the server's OpenAPI document, if it has one. Every owner gets the same."""
        if not isinstance(address := spec.address, ExpandedServer) or not address.spec:
            return None
        common = {k: v for k, v in address.headers.items() if not _is_personal(spec.entry.headers[k])}
        return self._apis.get(SourceSettings.of(address.spec, address.url, self._headers(address), common))

    def _headers(self, address: ExpandedServer) -> dict[str, str]:
        return {**address.headers, VIA_HEADER: self.instance}

    async def _plan(
        self, spec: ConnectionSpec, address: ExpandedServer, owner: str, on_stderr: Callable[[bytes], None]
    ) -> Plan:
        """Plan the owner's sandbox, once the server's packages are there."""
        assert spec.sandbox
        planner, installed = Planner.of(spec.sandbox, spec.entry, self._environ), None
        if fetch := planner.fetch:
            server, settings = spec.sandbox.folders.server, (spec.sandbox, planner.common)
            installed = await self._packages.installed(server, settings, fetch, planner.for_fetch, on_stderr)
        return await asyncio.to_thread(planner.for_child, owner, address, installed)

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
        headers, kinds = self._headers(address), _WEB_TRANSPORTS[address.transport]
        guard = None if spec.private_networks is None else self._guard
        return [
            partial(kind, address.url, headers, limit, spec.keep_alive_seconds, bearer, guard)
            for kind in kinds
        ]


def _is_personal(template: str) -> bool:
    return bool(personal_names_in(inputs_as_personal(template)) or person_variables_in([template]))


def _credentials_in(address: ExpandedServer, personal: tuple[str, ...]) -> tuple[str, ...]:
    """The credentials to mask in an API's responses. Many have an operation or an error that echoes them."""
    parts = urlsplit(address.url or "")
    named = [*address.headers.items(), *parse_qsl(parts.query)]
    secret = ((k, v) for k, v in named if not (is_ordinary(k, v) or is_a_setting(k, v)))
    credentials = {name: value for name, value in secret if names_a_credential(name)}
    with_password = f"{parts.scheme}://{parts.netloc}" if parts.password else ""
    found = {*personal, *find_secrets(variables=credentials, url=with_password)}
    return tuple(found | {secret.replace("/", "\\/") for secret in found})  # as PHP writes JSON


def _capabilities(spec: ConnectionSpec) -> JsonObject:
    """The capabilities to declare. Servers tailor lists to them, so we claim all and decline per caller."""
    declared = {"elicitation": {"form": {}, "url": {}}, "sampling": {"tools": {}}, "extensions": SHOWS_APPS}
    return {**declared, "roots": {"listChanged": True}} if spec.offers_roots else declared
