"""Running a gateway on a socket."""

import asyncio
import logging
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import cast
from urllib.parse import urlsplit

import uvicorn

from adapters.tasks import first_of
from gateway.app import Environment, Gateway, running
from gateway.config import Config
from gateway.config.values import is_loopback
from gateway.infra import descriptors
from gateway.infra.web.http_protocol import HttpProtocol
from gateway.infra.web.listener import Listener
from gateway.infra.web.urls import Urls

logger = logging.getLogger(__name__)

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}  # and how this machine reaches it
_BACKLOG = 2048
_LAST_WRITES_SECONDS = 2
# Longer than clients and balancers keep an idle connection, so that it is they who close it.
_KEEP_ALIVE_SECONDS = 75
_OWN_DESCRIPTORS = 100  # for the database, the model and the logs
_CALLS_OF_ONE_PERSON = 200


class UnsafeConfig(Exception):
    """The gateway would be open to others, or could not keep a promise that the configuration makes."""


class ListenError(Exception):
    """The address cannot be had."""


def check_exposure(config: Config, host: str) -> None:
    public = urlsplit(config.public_url or "http://localhost")
    if config.auth.enabled:
        if public.scheme != "https" and not is_loopback(public.hostname):
            raise UnsafeConfig(
                "publicUrl must start with https://, or keys and tokens would travel in the clear."
            )
        if not config.public_url and not is_loopback(host) and host not in _EVERY_ADDRESS:
            raise UnsafeConfig(f"With --host {host}, set publicUrl to the https address that clients use.")
        return
    why = 'Without sign-in, whoever reached the gateway could use every server. Add "auth": {"enabled": true}'
    if not is_loopback(host):
        raise UnsafeConfig(f"--host {host} is not a loopback address. {why}, or use 127.0.0.1.")
    if not is_loopback(public.hostname):
        raise UnsafeConfig(f"publicUrl is not a loopback address. {why}, or remove publicUrl.")


def descriptors_needed(config: Config) -> int:
    """How many files are open when the limits are reached. One person stays far below the defaults."""
    limits, is_team = config.limits, config.auth.enabled
    calls, streams = limits.max_calls_in_flight, limits.max_open_streams
    connections, processes = limits.max_connections, limits.process_cap
    if not is_team:
        calls = calls if limits.is_set("max_calls_in_flight") else _CALLS_OF_ONE_PERSON
        streams = streams if limits.is_set("max_open_streams") else 0
        connections = processes = len(config.servers)
    # A call has a socket on each side, and a child has three pipes and its sandbox's lock.
    return _OWN_DESCRIPTORS + 2 * calls + streams + connections + 4 * processes


def _provide_descriptors(config: Config) -> None:
    if (limit := descriptors.raise_limit(needed := descriptors_needed(config))) < needed:
        text = "The limit of %d open files is too low: at the configured limits, %d would be open. %s"
        logger.warning(text, limit, needed, descriptors.HOW_TO_RAISE)


def _log_warnings(gateway: Gateway) -> None:
    """Log them once the stored servers are merged in, since a rule may name one of those."""
    for warning in gateway.current.config.warnings:
        logger.warning("%s", warning)


@dataclass(frozen=True)
class Served:
    gateway: Gateway
    url: str
    """Where it listens, which need not be its publicUrl."""

    def reload(self, config: Config) -> None:
        before = self.gateway.current.config
        if (config.auth.enabled, config.public_url) != (before.auth.enabled, before.public_url):
            raise UnsafeConfig("Switching sign-in on or off, or changing publicUrl, needs a restart.")
        self.gateway.reload(config)
        _log_warnings(self.gateway)
        if descriptors_needed(config) > descriptors_needed(before):
            _provide_descriptors(config)


@asynccontextmanager
async def serving(config: Config, env: Environment, host: str, port: int) -> AsyncIterator[Served]:
    """Serve for the length of the block, then drain. Port 0 takes any free one."""
    check_exposure(config, host)
    _provide_descriptors(config)
    with _listen(host, port) as listener:
        name = _EVERY_ADDRESS.get(host) or (f"[{host}]" if ":" in host else host)
        url = f"http://{name}:{listener.getsockname()[1]}"
        async with running(config, env, Urls(config.public_url or url)) as gateway:
            _log_warnings(gateway)
            server = _Server(gateway, listener)
            task = asyncio.create_task(server.serve([]))
            try:
                await first_of(task, server.listening)
                if task.done():
                    task.result()
                yield Served(gateway, url)
            finally:
                # The socket stays open meanwhile, because answers to questions come as new requests.
                try:
                    await gateway.drain()
                finally:
                    server.stopping.set_result(None)
                    await task


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError as error:
        cause = (error.strerror or "").partition(" (while")[0]
        raise ListenError(f"Cannot listen on {host}:{port}: {cause}. Choose another --port.") from None
    # Inherited by accepted sockets. Without it, asyncio's own loop holds small responses back for 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Server(uvicorn.Server):
    def __init__(self, gateway: Gateway, listening: socket.socket) -> None:
        config = uvicorn.Config(
            gateway.asgi,
            interface="asgi3",
            lifespan="off",
            http=HttpProtocol,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_LAST_WRITES_SECONDS + 1,
        )
        super().__init__(config)
        self._connections = cast(set[HttpProtocol], self.server_state.connections)
        protocol = partial(HttpProtocol, config, self.server_state, {})
        self._listener = Listener(listening, protocol, self._connections)
        self.listening: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # signals belong to the command, which drains before it stops the server

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._listener.start()
        self.listening.set_result(None)

    async def main_loop(self) -> None:
        """Renew the Date header and keep house once a second. uvicorn's own loop wakes ten times as often."""
        while not self.stopping.done():
            await self.on_tick(0)
            self._listener.keep_house()
            await first_of(self.stopping, timeout=1)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Give the last responses a moment, and then drop the clients that are still sending or reading."""
        await self._listener.close()
        stopping = asyncio.ensure_future(super().shutdown(sockets))
        await first_of(stopping, timeout=_LAST_WRITES_SECONDS)
        for connection in list(self._connections):
            connection.transport.abort()
        await stopping
