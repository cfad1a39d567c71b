"""The only wiring: how the parts are put together, started, reloaded and stopped."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from fastapi import FastAPI

from adapters.tasks import Tasks
from adapters.transports.inprocess import SdkServer
from gateway.access.audit import Record, Trail
from gateway.access.browser_sessions import Browsers, is_browsers
from gateway.access.identity import GATEWAY, LOCAL_USER, Authenticator, Revoked
from gateway.access.oauth_server import Authorization, Clients, TokenExchange, oauth_routes
from gateway.catalog.catalog import Catalog
from gateway.catalog.lists.lists import Menus
from gateway.catalog.refresh.cache import ListingCache
from gateway.catalog.refresh.refresher import Refresher
from gateway.catalog.search.search import ToolSearch, open_index
from gateway.catalog.search.skipped_servers import Absences
from gateway.config import Config
from gateway.config.built_in import with_dashboard
from gateway.config.current import Live
from gateway.console.dashboard import dashboard_server
from gateway.console.health import METRICS_TOKEN, health_routes, metrics_route
from gateway.console.pages.api import Api
from gateway.console.pages.audit import add_audit
from gateway.console.pages.connect import ConnectPages
from gateway.console.pages.connections import add_connections
from gateway.console.pages.home import add_home
from gateway.console.pages.keys import add_keys
from gateway.console.pages.layout import Frame
from gateway.console.pages.people import add_people
from gateway.console.pages.servers import add_servers
from gateway.console.pages.session import add_sign_out
from gateway.console.pages.site import Site
from gateway.console.pages.tools import add_tools
from gateway.console.pages.usage import add_usage
from gateway.console.reports import History, Insights, Prober, Servers
from gateway.endpoint.asgi import Endpoint
from gateway.endpoint.authenticate import Gate
from gateway.endpoint.hosts import HostGuard, under_prefix
from gateway.endpoint.in_flight import Traffic
from gateway.endpoint.legacy.handler import Legacy
from gateway.endpoint.legacy.input_requests import Questions
from gateway.endpoint.methods import Methods
from gateway.endpoint.modern.handler import Modern
from gateway.endpoint.modern.replica_forwarding import Tunnel
from gateway.endpoint.streams import Streams
from gateway.infra.events.bus import Bus
from gateway.infra.events.notify import Channel
from gateway.infra.events.postgres import Relay
from gateway.infra.web.safe_fetch import Outbound, Resolve, resolve_with_system
from gateway.infra.web.urls import Urls
from gateway.pipeline.large_results import Overflow
from gateway.pipeline.pipeline import Pipeline
from gateway.pipeline.telemetry.logs import log_record
from gateway.pipeline.telemetry.metrics import Gauges, Metrics
from gateway.pipeline.telemetry.request_ids import with_request_ids
from gateway.pipeline.telemetry.tracing import tracing_for
from gateway.store import Store, StoreError, Vault, derive_key, open_store, secret_keys
from gateway.store.postgresql import PostgresDatabase
from gateway.upstream.credentials import Broker, Connecting, Roster
from gateway.upstream.pool import Dialer, Pool, Watches

logger = logging.getLogger(__name__)

_HOUSEKEEPING_SECONDS = 1.0
_TIDYING_SECONDS = 300.0


@dataclass(frozen=True)
class Surroundings:
    """What the gateway is given apart from its configuration. None of it changes while it runs."""

    data_dir: Path
    environ: Mapping[str, str] = field(repr=False)
    in_process: Mapping[str, SdkServer] = field(default_factory=dict)
    """Servers that run inside the gateway, in the place of the configured entries of the same names."""
    resolve: Resolve = resolve_with_system


class Gateway:
    def __init__(self, config: Config, around: Surroundings, urls: Urls, store: Store, secret: bytes) -> None:
        self.live, self.urls, self.store = Live(with_dashboard(config)), urls, store
        self.bus = bus = Bus()
        live = self.live
        self.trail = Trail(live, store, self._configured_secrets)
        record = self._record
        self.authenticator = Authenticator(live, urls, store, bus)
        bus.subscribe(Revoked, self._shut_out)

        outbound = Outbound(lambda: live.config.auth.private_networks, around.resolve)
        keys = partial(secret_keys, around.data_dir, around.environ)
        vault, self._tracing = Vault(store.database, keys), tracing_for(around.environ)
        database = store.database
        self._relay = Relay(bus, Channel(database), keys) if isinstance(database, PostgresDatabase) else None
        self.broker = broker = Broker(
            live,
            around.environ,
            urls,
            vault,
            Roster(store, bus),
            outbound,
            derive_key(secret, "connect links"),
        )

        # With one user, listing over that user's connections saves a process per server.
        lister = GATEWAY if config.auth.enabled else LOCAL_USER.id
        dialer = Dialer(around.environ, around.in_process, broker)
        self.pool = pool = Pool(live, dialer, bus, lister)
        self.catalog = catalog = Catalog(live, bus, lister)
        cache = ListingCache(store, derive_key(secret, "catalog"), lister)
        self.refresher = refresher = Refresher(catalog, pool, cache, broker, bus)
        absences = Absences(refresher, broker)
        self.search = ToolSearch(partial(open_index, around.data_dir), catalog, live, bus, absences, store)
        self._watches = Watches(pool, bus)
        pipeline = Pipeline(
            live,
            catalog,
            refresher,
            pool,
            self._watches,
            self.search,
            broker,
            Overflow(live, vault),
            record,
            self._tracing,
        )

        servers = Servers(live, catalog, refresher, pool, broker)
        prober = Prober(servers, pool, outbound)
        self.insights = Insights(live, store, self.trail, catalog, servers, prober, History(live, bus))
        dialer.dashboard = dashboard_server(self.insights)

        menus, key = Menus(live), derive_key(secret, "endpoint")
        methods = Methods(live, catalog, refresher, menus, pipeline)
        self._streams = streams = Streams(live, catalog, menus, bus)
        self._traffic = traffic = Traffic(live)
        self._legacy = Legacy(key, methods, pipeline, pool, streams, traffic, Questions(live), bus)
        modern = Modern(key, live, methods, pipeline, streams, traffic, bus.replica)
        gate = Gate(live, urls, self.authenticator, catalog, record)

        pages = self._pages(outbound, derive_key(secret, "forms"))
        self._metrics = Metrics(pool, self._gauges())
        pages.include_router(
            metrics_route(self._metrics, self.authenticator, around.environ.get(METRICS_TOKEN, "").strip())
        )
        self._tunnel = Tunnel(bus)
        endpoint = Endpoint(pages, live, gate, self._legacy, modern, self._tunnel, dialer.instance)
        self.asgi = with_request_ids(under_prefix(HostGuard(endpoint, live), urls.prefix))

    def _record(self, record: Record) -> None:
        self.trail.record(record)
        self._metrics.count(record)
        log_record(record)

    def _gauges(self) -> Gauges:
        return {
            "calls_in_flight": ("Requests that are being answered.", lambda: self._traffic.in_flight),
            "open_streams": ("Streams on which clients hear of changes.", lambda: len(self._streams)),
            "audit_backlog": ("Audit records that wait to be written.", lambda: self.trail.backlog),
            "search_uses_model": ("0 while keywords answer alone.", lambda: self.search.mode == "hybrid"),
        }

    def _pages(self, outbound: Outbound, form_key: bytes) -> FastAPI:
        live, urls, store, record = self.live, self.urls, self.store, self._record
        authenticator, broker = self.authenticator, self.broker
        pages = FastAPI(openapi_url=None, redirect_slashes=False)  # its redirects would go by the Host header
        pages.include_router(health_routes(lambda: self.search.mode, lambda: self._traffic.draining))

        browsers, clients = (
            Browsers(live, urls, store, authenticator, form_key),
            Clients(live, store, outbound),
        )
        authorization = Authorization(live, urls, store, clients, authenticator, browsers, outbound, record)
        site, connecting = (
            Site(live, urls, browsers, authorization.begin_for_page),
            Connecting(broker, record),
        )
        self._add_console(site, connecting)
        if live.config.auth.enabled:
            exchange = TokenExchange(live, urls, store, authenticator, record)
            pages.include_router(oauth_routes(live, urls, browsers, clients, authorization, exchange))
            add_sign_out(site, browsers, urls.to("/"))
        pages.include_router(site.router)
        pages.include_router(
            Api(live, authenticator, broker, connecting, self.insights.servers, self.search).router
        )
        return pages

    def _add_console(self, site: Site, connecting: Connecting) -> None:
        live, urls, store, record = self.live, self.urls, self.store, self._record
        frame, insights = Frame(live, urls), self.insights
        ConnectPages(live, urls, self.broker, connecting, self.catalog, self.refresher).add_to(site)
        add_home(site, frame, live, urls, insights.servers)
        add_connections(site, frame, live, self.broker, connecting, insights.servers)
        add_keys(site, frame, store, self.authenticator, record)
        add_tools(site, frame, insights, self.search)
        add_usage(site, frame, insights)
        add_servers(site, frame, insights, self.pool, record)
        add_people(site, frame, live, store, insights)
        add_audit(site, frame, insights)

    def _configured_secrets(self) -> set[str]:
        return self.live.config.auth.secrets().union(*(t.secrets for t in self.pool.targets.values()))

    async def start(self, stack: AsyncExitStack) -> None:
        """Waits for no upstream. `stack` stops the parts, callers before what they call."""
        chores = Tasks()
        if self._tracing:
            stack.push_async_callback(asyncio.to_thread, self._tracing.close)
        if self._relay:
            stack.push_async_callback(self._relay.close)
            await self._relay.start()
        for part in (
            self.trail,
            self.pool,
            self.search,
            self.refresher,
            self._watches,
            self._traffic,
            self._tunnel,
        ):
            stack.push_async_callback(part.close)
        stack.push_async_callback(chores.cancel)
        self.trail.start()
        self.broker.reconcile()
        await self.broker.roster.catch_up(quietly=True)
        self.pool.reconcile()
        self.catalog.reconcile()
        await self.refresher.start()
        self.search.start()
        if self.live.config.auth.enabled:
            await self.authenticator.catch_up()
            chores.spawn(self.authenticator.follow_revocations())
        chores.spawn(self.broker.roster.follow())
        chores.spawn(self._keep_house_regularly())
        chores.spawn(self._tidy_store_regularly())

    async def _keep_house_regularly(self) -> None:
        while True:
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)
            self.keep_house()

    def keep_house(self) -> None:
        """Let go of what is idle, forgotten or expired."""
        self.pool.stop_idle_links()
        self._legacy.states.expire()
        self._streams.end_those_of(lambda user: user.credential.expires <= time.time())

    async def _tidy_store_regularly(self) -> None:
        while True:
            try:
                await self.tidy_store()
            except StoreError as error:
                logger.warning("Expired rows were not deleted. %s", error)
            await asyncio.sleep(_TIDYING_SECONDS)

    async def tidy_store(self) -> None:
        await asyncio.to_thread(self.store.delete_expired)
        await self.trail.expire()

    def _shut_out(self, revoked: Revoked) -> None:
        self._traffic.end_those_of(revoked.hits)
        self._streams.end_those_of(revoked.hits)
        self._legacy.states.forget_those_of(revoked.hits)
        # Before the links stop, or a subscription would start a new one.
        self._watches.remove_those_of(revoked.hits)
        if not is_browsers(revoked.credential):
            self.pool.stop_links_of(revoked.user)

    def reload(self, config: Config) -> None:
        """Swap the configuration. There is no await in here, so no request sees half of the change."""
        before, config = self.live.config, with_dashboard(config)
        self.live.config = config
        for part in (self.authenticator, self.broker, self.pool, self.catalog, self.refresher, self.search):
            part.reconcile()
        changed = [name for name, section in config if section != getattr(before, name)]
        self._record(Record("admin", "reload", "ok", detail=f"changed: {', '.join(changed) or 'nothing'}"))

    async def drain(self) -> None:
        """Refuse new work, let the calls in flight finish, and end the streams."""
        try:
            await self._traffic.drain()
        finally:
            self._streams.end_those_of(lambda user: True)
            await self._traffic.close()


@asynccontextmanager
async def running(config: Config, around: Surroundings, urls: Urls) -> AsyncIterator[Gateway]:
    async with AsyncExitStack() as stack:
        secret = secret_keys(around.data_dir, around.environ)[0]
        store = await asyncio.to_thread(
            open_store, around.data_dir, around.environ.get("TOOLBOOTH_DATABASE_URL")
        )
        stack.callback(store.close)
        gateway = Gateway(config, around, urls, store, secret)
        await gateway.start(stack)
        yield gateway
