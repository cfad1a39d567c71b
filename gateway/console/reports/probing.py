"""Checks whether a server, or a URL that the operator listed, answers right now."""

import asyncio
import time

import httpx2
from msgspec.structs import replace

from adapters.protocol.errors import Unauthorized, UpstreamError
from gateway.access.identity import User
from gateway.console.reports.health import ServerHealth, Servers
from gateway.infra.web.safe_fetch import FetchRefused, Outbound
from gateway.upstream.pool import AuthRequired, Failure, Pool, Unavailable

PATIENCE_SECONDS = 5.0


def _milliseconds_since(started: float) -> float:
    return round((time.monotonic() - started) * 1000, 2)


class Prober:
    def __init__(self, servers: Servers, pool: Pool, outbound: Outbound) -> None:
        self._servers, self._pool, self._outbound = servers, pool, outbound

    async def server(self, before: ServerHealth, user: User) -> ServerHealth:
        if before.state == "unconnected":
            return before
        server, owner = before.name, self._servers.owner_to_ask(before.name, user)
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                latency = await self._ping(server, owner)
        except TimeoutError:
            reason = f"it did not answer a ping within {PATIENCE_SECONDS:g} s"
            return self._unanswered(Failure(server, "is down", reason, "timeout"), owner, user)
        except Unavailable as error:
            return self._unanswered(error.failure, owner, user)
        if latency is not None:
            self._pool.troubles.reached(server, owner)
        return replace(self._servers.one(server, user), latency_ms=latency)

    def _unanswered(self, failure: Failure, owner: str, user: User) -> ServerHealth:
        """Keep the finding, so that it lasts beyond this report. One person's connection counts for them."""
        server = failure.server
        if (supervised := self._pool.existing(server, owner)) and supervised.open_connection:
            self._pool.went_silent(owner, failure)
        after = self._servers.one(server, user)
        if after.state in ("down", "starting", "unconnected"):
            return after
        problem, step = failure.text(stderr=user.admin, advice=False), self._servers.next_step(server, user)
        return replace(after, state="down", problem=problem, next_step=step)

    async def _ping(self, server: str, owner: str) -> float | None:
        with self._pool.get(server, owner) as supervised:
            try:
                connection = await supervised.connection()
                started = time.monotonic()
                await connection.ping(2 * PATIENCE_SECONDS)
            except (AuthRequired, Unauthorized):
                return None
            except UpstreamError as error:
                raise Unavailable(supervised.explain("is down", error)) from None
        return _milliseconds_since(started)

    async def url(self, name: str, url: str) -> ServerHealth:
        """Probe a URL, following no redirect. The report omits URL and body, which may hold secrets."""
        transport, started = self._outbound.transport(url, seconds=PATIENCE_SECONDS), time.monotonic()
        try:
            # Not through a client, which would log the URL.
            status = (await transport.handle_async_request(httpx2.Request("GET", url))).status_code
            if status < 400:
                return ServerHealth(name, "up", "url", None, _milliseconds_since(started))
            problem = f"It answered with HTTP {status}."
        except FetchRefused as refusal:
            problem = f"It could not be fetched: {refusal}."
        except httpx2.HTTPError as error:
            problem = f"It could not be reached ({type(error).__name__})."
        step = "Check the service, or its address under dashboard.probeUrls."
        return ServerHealth(name, "down", "url", None, None, problem, step)
