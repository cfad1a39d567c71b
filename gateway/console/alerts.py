"""Tells the team's chat of a call that waits, a changed definition, and a server that stays down."""

import asyncio
import html
import logging
from contextlib import suppress

from adapters.protocol import jsonrpc
from adapters.tasks import Tasks
from gateway.access.approvals import ApprovalDesk, Asked
from gateway.access.approvals.decisions import waits_for
from gateway.access.identity import User
from gateway.catalog.review.reviewer import ChangeFound
from gateway.console.reports import Prober, Servers
from gateway.console.reports.trial import try_server
from gateway.infra.events.bus import EventBus
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.visible_text import visible
from gateway.infra.web.urls import Urls
from gateway.infra.web.webhooks import WebhookFailed, Webhooks
from gateway.store import Store, StoreError, Vault
from gateway.upstream.pool import Failed, Pool
from gateway.upstream.pool.connector import launches
from gateway.upstream.pool.troubles import TroubleChanged
from gateway.upstream.registry import CurrentRegistry

logger = logging.getLogger(__name__)

PER_MINUTE = 10
"""The most alerts about one person's calls, or about one server."""

_MAX_ANSWER_BYTES = 64 << 10
_LAST_ALERTS_SECONDS = 2.0
_DOWN, _MARK_SECONDS = "down", 30


def quoted(text: str) -> str:
    """Return others' text as code, in which Slack and Mattermost make no link or mention."""
    return f"`{html.escape(' '.join(visible(text[:500]).split()), quote=False).replace('`', chr(39))}`"


class Alerts:
    def __init__(
        self,
        current: CurrentRegistry,
        urls: Urls,
        store: Store,
        vault: Vault,
        webhooks: Webhooks,
        desk: ApprovalDesk,
        pool: Pool,
        servers: Servers,
        prober: Prober,
        bus: EventBus,
    ) -> None:
        self._current, self._urls, self._store, self._vault = current, urls, store, vault
        self._webhooks, self._desk = webhooks, desk
        self._pool, self._servers, self._prober = pool, servers, prober
        self._limiter, self._sending, self._watching = RateLimiter(), Tasks(), Tasks()
        self._watched: set[str] = set()
        self.down: set[str] = set()
        """The watched servers that have stayed down."""
        self._closed = False
        bus.subscribe(Asked, self._asked)
        bus.subscribe(ChangeFound, self._change_found)
        bus.subscribe(Failed, lambda event: self._failed(event.failure.server))
        bus.subscribe(TroubleChanged, self._trouble_changed)

    async def close(self) -> None:
        self._closed = True
        await self._watching.cancel()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._sending.join(), _LAST_ALERTS_SECONDS)
        await self._sending.cancel()

    def _asked(self, event: Asked) -> None:
        approval = event.approval
        what = f"{quoted(approval.user)} wants to run {quoted(approval.tool)} on {quoted(approval.server)}."
        who = f"It needs approval from {quoted(waits_for(approval))}: {self._desk.page(approval)}"
        self._send(f"person {approval.user}", f"{what} {who}")

    def _change_found(self, event: ChangeFound) -> None:
        what = f"{quoted(event.server)} has changed its definitions: {quoted(event.summary)}."
        self._send(f"changes {event.server}", f"{what} Review them at {self._urls.to('/admin/review')}")

    def _trouble_changed(self, event: TroubleChanged) -> None:
        """Calls can fail while their connections stay open, as behind a proxy."""
        # A slow call proves little, and a frozen server loses its connection anyway.
        if event.failure and event.stage != "signing in" and event.failure.kind != "timeout":
            self._failed(event.server)

    def _failed(self, server: str) -> None:
        if self._current.config.alerts and not self._closed and server not in self._watched:
            self._watched.add(server)
            self._watching.spawn(self._watch(server))

    async def _watch(self, server: str) -> None:
        """Try a server that failed at intervals, and say if it is still down and when it is back."""
        subject, page = f"health {server}", self._urls.to("/admin/servers")
        try:
            while alerts := self._current.config.alerts:
                await asyncio.sleep(seconds := alerts.down_after / 1000)
                if server not in self._current.registry.specs:
                    return
                said = _DOWN if server in self.down else None
                if not await self._is_down(server):
                    if said and await self._is_first_to_say(server, said, None, seconds):
                        self._send(subject, f"{quoted(server)} is up again.")
                    return
                if await self._is_first_to_say(server, said, _DOWN, seconds) and not said:
                    self._send(subject, f"{quoted(server)} is down. See {page}")
                self.down.add(server)
        finally:
            self._watched.discard(server)
            self.down.discard(server)

    async def _is_down(self, server: str) -> bool:
        """Try the gateway's own connection, since one person's can fail for reasons of their own."""
        gateway = User(self._current.registry.shared_owner)
        state = (await self._prober.server(self._servers.one(server, gateway), gateway)).state
        spec = self._current.registry.specs.get(server)
        if state == "unconnected" and spec and not launches(spec):
            # The gateway has no account there. A server that is up at least asks for one.
            return (await try_server(self._pool, spec, gateway)).outcome == "unavailable"
        return state == "down"

    async def _is_first_to_say(
        self, server: str, before: str | None, after: str | None, interval: float
    ) -> bool:
        """Change the mark by which replicas know what was said. It lapses once none of them renews it."""
        try:
            mark = f"alert {server}", before, after, 2 * interval + _MARK_SECONDS
            return await self._store.writing.run(self._vault.swap, *mark)
        except StoreError:
            return True

    def _send(self, subject: str, text: str) -> None:
        if not (alerts := self._current.config.alerts) or self._limiter.try_acquire(subject, PER_MINUTE):
            return

        async def send() -> None:
            try:
                await self._webhooks.post(alerts, jsonrpc.encode({"text": text}), _MAX_ANSWER_BYTES)
            except WebhookFailed as failure:
                logger.warning("An alert was not delivered: %s.", failure)

        self._sending.spawn(send())
