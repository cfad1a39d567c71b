"""The only wiring: how the parts are put together, started, reloaded and stopped."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from fastapi import FastAPI

from adapters.tasks import Tasks
from adapters.transports.inprocess import SdkServer
from gateway.access.audit import AuditRecord, AuditWriter
from gateway.access.browser_sessions import Browsers, is_browsers
from gateway.access.identity import Authenticator, Revoked
from gateway.access.oauth_server import Authorization, Clients, TokenEndpoint, oauth_routes
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists.lists import ListCache
from gateway.catalog.refresh.cache import ListingCache
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.search.search import ToolSearch, open_index
from gateway.catalog.search.skipped_servers import SkippedServers
from gateway.config import Config
from gateway.console.client_setup import launch_command
from gateway.console.dashboard import dashboard_server
from gateway.console.health import METRICS_TOKEN, health_routes, metrics_route
from gateway.console.pages.page import Parts
from gateway.console.pages.routes import console_routes
from gateway.console.pages.site import Site
from gateway.console.reports import History, Prober, Reports, Servers
from gateway.endpoint.asgi import Endpoint
from gateway.endpoint.authenticate import RequestAuthenticator
from gateway.endpoint.hosts import HostGuard, under_prefix
from gateway.endpoint.in_flight import InFlightCalls
from gateway.endpoint.legacy.handler import Legacy
from gateway.endpoint.methods import Methods
from gateway.endpoint.modern.handler import Modern
from gateway.endpoint.modern.replica_forwarding import ForwardedRequests, ReplicaForwarder
from gateway.endpoint.streams import Streams
from gateway.infra.buffers import Buffers
from gateway.infra.events.bus import EventBus
from gateway.infra.events.notify import PgNotify
from gateway.infra.events.postgres import PostgresEventBridge
from gateway.infra.rate_limit import RateLimiter
from gateway.infra.web.safe_fetch import Outbound, Resolve, resolve_with_system
from gateway.infra.web.urls import Urls
from gateway.pipeline.call import Step
from gateway.pipeline.large_results import LargeResults
from gateway.pipeline.pipeline import Pipeline
from gateway.pipeline.steps.apps import drop_bound_domain
from gateway.pipeline.steps.authorize import authorize, limit_rate, validate_arguments
from gateway.pipeline.steps.connect_prompt import prompt_to_connect
from gateway.pipeline.steps.forward import forward, learn, subscribe, truncate
from gateway.pipeline.steps.gateway_tools import GatewayTools
from gateway.pipeline.steps.playwright import confine_browser
from gateway.pipeline.steps.record import record, trace
from gateway.pipeline.steps.resolve import Resolver, parse, relist_on_header_mismatch
from gateway.pipeline.steps.server_share import ServerShares
from gateway.pipeline.telemetry.logs import log_record
from gateway.pipeline.telemetry.metrics import Gauges, Metrics
from gateway.pipeline.telemetry.request_ids import with_request_ids
from gateway.pipeline.telemetry.tracing import tracing_for
from gateway.store import Store, StoreError, Vault, derive_key, open_store, secret_keys
from gateway.store.postgresql import PostgresDatabase
from gateway.upstream.credentials import AccountChanged, AccountLinking, Broker, LinkedAccountCache
from gateway.upstream.pool import Pool
from gateway.upstream.pool.connector import Connector
from gateway.upstream.pool.subscriptions import Subscriptions
from gateway.upstream.registry import (
    CurrentRegistry,
    ServerRegistry,
    build_registry,
)

logger = logging.getLogger(__name__)

_HOUSEKEEPING_SECONDS = 1.0
_TIDYING_SECONDS = 300.0


@dataclass(frozen=True)
class Environment:
    """What the gateway is given apart from its configuration. None of it changes while it runs."""

    data_dir: Path
    environ: Mapping[str, str] = field(repr=False)
    in_process: Mapping[str, SdkServer] = field(default_factory=dict)
    """Servers that run inside the gateway, in the place of the configured entries of the same names."""
    resolve: Resolve = resolve_with_system
    launch: Sequence[str] = field(default_factory=launch_command)
    """The command with which a desktop client can start a gateway like this one."""


class Gateway:
    def __init__(self, config: Config, env: Environment, urls: Urls, store: Store, secret: bytes) -> None:
        """Make the parts, from the lowest layer up."""
        self._env, self.urls, self.store, self._key = env, urls, store, partial(derive_key, secret)
        self.current = current = CurrentRegistry(self._registry_for(config))
        self.bus = bus = EventBus()
        bus.subscribe(Revoked, self._shut_out)
        bus.subscribe(AccountChanged, self._account_changed)
        keys, database = partial(secret_keys, env.data_dir, env.environ), store.database
        notify = PgNotify(database) if isinstance(database, PostgresDatabase) else None
        self._bridge = notify and PostgresEventBridge(bus, notify, keys)
        outbound = Outbound(lambda: current.config.auth.private_networks, env.resolve)

        self.audit = AuditWriter(current, store, self._configured_secrets)
        self.authenticator = Authenticator(current, urls, store, bus)

        vault, accounts = Vault(database, keys), LinkedAccountCache(store, bus)
        self.broker = broker = Broker(current, urls, vault, accounts, outbound, self._key("connect links"))
        connector = Connector(env.environ, broker, self._in_process_server)
        self.pool = pool = Pool(current, connector, bus)
        self._subscriptions = Subscriptions(pool, bus)

        self.catalog = catalog = Catalog(current, bus)
        cache = ListingCache(current, store, self._key("catalog"))
        self.refresher = refresher = Refresher(current, catalog, pool, cache, broker, bus)
        skipped = SkippedServers(refresher, broker)
        self.search = ToolSearch(partial(open_index, env.data_dir), catalog, current, bus, skipped, store)

        self._tracing, self._metrics = tracing_for(env.environ), Metrics(pool, self._gauges())
        resolver, large_results = Resolver(current, catalog, refresher), LargeResults(current, vault)
        gateway_tools = GatewayTools(current, resolver, self.search, broker, large_results)
        steps = self._steps(resolver, gateway_tools, large_results)
        pipeline = Pipeline(steps, partial(forward, current, pool))
        lists = ListCache(current, gateway_tools.definitions)

        servers = Servers(current, catalog, refresher, pool, broker)
        prober, history = Prober(servers, pool, outbound), History(current, bus)
        self.reports = Reports(current, store, self.audit, catalog, lists, servers, prober, history)

        methods, key = Methods(catalog, refresher, lists, pipeline), self._key("endpoint")
        self._streams = streams = Streams(current, catalog, lists, bus)
        self._in_flight = in_flight = InFlightCalls(current)
        self._legacy = legacy = Legacy(key, current, methods, pipeline, pool, streams, in_flight, bus)
        modern = Modern(key, current, methods, pipeline, streams, in_flight, bus.replica)
        authenticator = RequestAuthenticator(current, urls, self.authenticator, catalog, self._record)
        pages, forwarder = self._pages(outbound), ReplicaForwarder(bus)
        self._buffers = buffers = Buffers(lambda: current.config.limits.max_buffered_bytes)
        endpoint = Endpoint(
            pages, current, authenticator, legacy, modern, forwarder, connector.instance, in_flight, buffers
        )
        self._forwarded = ForwardedRequests(bus, endpoint)
        self.asgi = with_request_ids(under_prefix(HostGuard(endpoint, current), urls.prefix))

    def _steps(self, resolver: Resolver, gateway_tools: GatewayTools, large: LargeResults) -> list[Step]:
        """The steps of every call, in order. The result comes back through them from last to first."""
        shares = ServerShares(self.current, self.catalog)
        return [
            *([partial(trace, self._tracing)] if self._tracing else []),
            partial(record, self.current, self._record),
            partial(limit_rate, self.current, RateLimiter()),
            partial(prompt_to_connect, self.broker),
            partial(relist_on_header_mismatch, self.refresher),
            parse,
            gateway_tools.answer,
            shares.by_name,
            resolver.resolve,
            partial(authorize, self.current),
            shares.by_destination,
            validate_arguments,
            drop_bound_domain,
            partial(truncate, large),
            partial(learn, self.search),
            partial(confine_browser, self.current),
            partial(subscribe, self.current, self.pool, self._subscriptions),
        ]

    @property
    def registry(self) -> ServerRegistry:
        return self.current.registry

    def _registry_for(self, config: Config) -> ServerRegistry:
        return build_registry(config, self._env.environ, self._env.in_process, self._env.data_dir)

    @cached_property
    def _dashboard(self) -> SdkServer:
        return dashboard_server(self.reports)

    def _in_process_server(self, name: str) -> SdkServer:
        return self._env.in_process.get(name) or self._dashboard

    def _record(self, record: AuditRecord) -> None:
        self.audit.record(record)
        self._metrics.count(record)
        log_record(record)

    def _gauges(self) -> Gauges:
        return {
            "calls_in_flight": ("Requests that are being answered.", lambda: self._in_flight.count),
            "open_streams": ("Streams on which clients hear of changes.", lambda: len(self._streams)),
            "buffered_bytes": ("Bytes held for large messages.", lambda: self._buffers.total),
            "audit_backlog": ("Audit records that wait to be written.", lambda: self.audit.backlog),
            "search_uses_model": ("0 while keywords answer alone.", lambda: self.search.mode == "hybrid"),
        }

    def _pages(self, outbound: Outbound) -> FastAPI:
        """Every route that is not MCP."""
        current, urls, store = self.current, self.urls, self.store
        note, auth = self._record, self.authenticator
        pages = FastAPI(openapi_url=None, redirect_slashes=False)  # its redirects would go by the Host header
        pages.include_router(health_routes(lambda: self.search.mode, lambda: self._in_flight.draining))
        pages.include_router(
            metrics_route(self._metrics, auth, self._env.environ.get(METRICS_TOKEN, "").strip())
        )

        browsers = Browsers(current, urls, store, auth, self._key("forms"))
        clients = Clients(current, store, outbound)
        authorization = Authorization(current, urls, store, clients, auth, browsers, outbound, note)
        if current.config.auth.enabled:
            tokens = TokenEndpoint(current, urls, store, auth, note)
            pages.include_router(oauth_routes(current, urls, browsers, clients, authorization, tokens))

        site = Site(current, urls, browsers, authorization.begin_for_page)
        lower = (self.broker, self.pool, self.catalog, self.refresher, self.search, self.reports)
        linking = AccountLinking(self.broker, note)
        parts = Parts(current, urls, store, auth, *lower, note, linking, self._env.launch)
        pages.include_router(console_routes(site, parts))
        return pages

    def _configured_secrets(self) -> set[str]:
        return self.current.config.auth.secrets().union(*(t.secrets for t in self.registry.specs.values()))

    async def start(self, stack: AsyncExitStack) -> None:
        """Start the parts, without waiting for any upstream. `stack` stops callers before what they call."""
        chores = Tasks()
        if self._tracing:
            stack.push_async_callback(asyncio.to_thread, self._tracing.close)
        if self._bridge:
            stack.push_async_callback(self._bridge.close)
            await self._bridge.start()
        for part in (self.audit, self.pool, self.search, self.refresher, self._subscriptions):
            stack.push_async_callback(part.close)
        stack.callback(self.store.begin_closing)
        for close in (self._in_flight.close, self._forwarded.close, chores.cancel):
            stack.push_async_callback(close)
        self.audit.start()
        await self.broker.accounts.catch_up(quietly=True)
        self.catalog.reconcile()
        await self.refresher.start()
        self.search.start()
        if self.current.config.auth.enabled:
            await self.authenticator.catch_up()
            chores.spawn(self.authenticator.follow_revocations())
        chores.spawn(self.broker.accounts.follow())
        chores.spawn(self._keep_house_regularly())
        chores.spawn(self._tidy_store_regularly())

    async def _keep_house_regularly(self) -> None:
        while True:
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)
            self.keep_house()

    def keep_house(self) -> None:
        """Stop idle connections, and forget the legacy sessions that have long been silent."""
        self.pool.stop_idle_connections()
        self._legacy.states.expire()

    async def _tidy_store_regularly(self) -> None:
        while True:
            try:
                await self.tidy_store()
            except StoreError as error:
                logger.warning("Expired rows were not deleted. %s", error)
            await asyncio.sleep(_TIDYING_SECONDS)

    async def tidy_store(self) -> None:
        await self.store.writing.run(self.store.delete_expired)
        await self.audit.expire()

    def _shut_out(self, revoked: Revoked) -> None:
        """End all that was opened with a revoked credential."""
        self._in_flight.end_those_of(revoked.hits)
        self._streams.end_revoked(revoked)
        self._legacy.states.forget_those_of(revoked.hits)
        # Before the connections stop, or a subscription would start a new one.
        self._subscriptions.remove_those_of(revoked.hits)
        if not is_browsers(revoked.credential):
            self.pool.stop_connections_of(revoked.user)

    def _account_changed(self, event: AccountChanged) -> None:
        # In this order, or the listing would be read with the former credentials.
        self.pool.stop_connections_with_account(event.server, event.holder)
        self.refresher.account_changed(event)

    def reload(self, config: Config) -> None:
        """Build the new registry, swap it in, and only then retire what the old one had running.

        If building raises, nothing has changed. There is no await, so no request sees half of a reload.
        """
        before, after = self.registry, self._registry_for(config)
        self.current.swap(after)
        for follow in (
            self.catalog.reconcile,
            self.authenticator.reconcile,
            self.pool.reconcile,
            partial(self.refresher.reconcile, before),
            self.search.reconcile,
        ):
            try:
                follow()
            except Exception:
                logger.exception("A part of the gateway did not follow the new configuration")
        changed = ", ".join(name for name, value in after.config if value != getattr(before.config, name))
        self._record(AuditRecord("admin", "reload", "ok", detail=f"changed: {changed or 'nothing'}"))

    async def drain(self) -> None:
        """Refuse new work, let the calls in flight finish, and end the streams."""
        try:
            await self._in_flight.drain()
        finally:
            self._streams.end_all()
            await self._in_flight.close()


@asynccontextmanager
async def running(config: Config, env: Environment, urls: Urls) -> AsyncIterator[Gateway]:
    async with AsyncExitStack() as stack:
        secret = secret_keys(env.data_dir, env.environ)[0]
        store = await asyncio.to_thread(open_store, env.data_dir, env.environ.get("TOOLBOOTH_DATABASE_URL"))
        stack.callback(store.close)
        gateway = Gateway(config, env, urls, store, secret)
        await gateway.start(stack)
        yield gateway
